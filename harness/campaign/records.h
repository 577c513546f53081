// What a campaign stores in order to be continued, and what it says to other machines.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "harness/triage/executor.h"

namespace tridiff {

// Which of a shard's cases are done. They are numbered from 0 within the shard.
struct ShardProgress {
  std::string run;  // random, and the same in every copy of the folder
  std::uint64_t next = 0;
  std::set<std::uint64_t> open = {};  // those below `next` that are not done
  double seconds = 0;
};

struct CampaignState {
  std::optional<CampaignConfig> brief = {};  // once the known issues have been replayed
  std::map<std::uint64_t, ShardProgress> shards = {};
  std::string limits = {};   // on its cases and its time, as its last run had them
  double renewed_after = 0;  // seconds; its time limit counts from there
  // Its failures are all grouped as if they had been triaged one by one, in the order of their cases.
  bool in_order = false;
  bool to_regroup = false;  // that holds only within each of the shards that it was merged from
  std::string build = {};   // of the tridiff that started it
};

// Of a failure that is kept.
struct FailureState {
  std::string side;
  std::uint64_t index = 0;  // of its case
  bool is_rest = false;     // it is what still fails once the first cause of that case is taken out
  std::string symptom = {};
  bool speaks = false;       // for itself
  std::string finding = {};  // that it is counted under
  bool waiting = true;       // to be reduced
  std::string basis = {};    // a hash of the learned causes that had a bearing on it
  std::optional<Cause> lesson = {};
  bool wrote = false;     // its finding's folder
  std::size_t bytes = 0;  // of its body; 0 if that was given up
};

struct FailureBody {
  Lead lead;
  std::set<Traits> footprint = {};
};

// A step of a Executor, for another machine. Its answer has the one member that the step calls for.
struct Order {
  enum class Step : std::uint8_t { Describe, Probe, Test, Rule, Replay };

  Step step = Step::Describe;
  std::vector<KnownIssue> issues = {};
  std::uint64_t index = 0;
  std::optional<Case> c = {};
  std::optional<TriageRequest> inquiry = {};
  std::optional<Finding> finding = {};
  CampaignConfig brief = {};
  // What the other machine must test with.
  std::string version = {};  // of tridiff
  std::string toolchain = {};
  std::vector<std::string> backends = {};
  std::string arch = {};
  std::optional<Platform> platform = {};
};

struct Answer {
  std::string error = {};
  bool is_bad_input = false;
  Platform platform = {};
  ActiveIssues issues = {};
  CaseResult result = {};
  TriageResult ruling = {};
  std::optional<bool> passed = {};
};

// As JSON, for CampaignState, FailureState, FailureBody and a vector of causes. Throws BadInput.
template <typename Record>
std::string record_text(const Record& record);
template <typename Record>
Record parse_record(std::string_view text);

// As MessagePack, which keeps any bytes, for Order and Answer. Throws CannotTest.
template <typename Record>
std::string pack_record(const Record& record);
template <typename Record>
Record unpack_record(std::string_view bytes);

// As the column `setup` has it: all that the campaign's cases depend on, and what they ran on.
std::string setup_text(const Platform& platform, const CampaignConfig& brief, bool guided, const std::string& source);

// Changes with anything in them that bears on a campaign.
std::string digest_of(const std::vector<KnownIssue>& issues);

}  // namespace tridiff
