// Reading a results folder, which a campaign may be writing meanwhile. docs/results.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/store/finding.h"

namespace tridiff {

// How far a campaign had come after some of its own time, which leaves out pauses between runs.
struct Checkpoint {
  double seconds = 0;
  std::int64_t cases = 0;
  std::int64_t executions = 0;
  std::int64_t findings = 0;  // distinct ones that are known or triaged
};

Checkpoint checkpoint_of(const Summary& summary);

struct StoredCampaign {
  std::int64_t id = 0;
  std::string command;      // "fuzz" or "sweep"
  std::string started;      // as 2026-01-31T22:00:00Z
  std::string updated;      // when it last wrote
  bool finished = true;     // false if it is running, or was stopped and can be continued
  bool tonight = false;     // it is the latest of its command, or ran at the same time as that
  std::string setup;        // JSON: all that its cases depend on
  std::string fingerprint;  // of the toolchain; empty for a sweep
  std::string profile;      // likewise
  bool guided = false;
  std::vector<std::uint64_t> shards = {};  // those that it holds, from 1 to `shard_count`
  std::uint64_t shard_count = 1;
  // With its findings. A campaign of format 1 kept no skips, features or fixed known issues, and of
  // `written` and `tight` only their ratio.
  Summary summary = {};
  std::vector<Checkpoint> samples = {};      // a few hundred at most, in order; the last is the summary's
  std::string target = {};                   // what it compiled for
  std::string renewed = {};                  // when it was last given more to do after it had finished
  std::map<std::string, bool> replays = {};  // whether the cases of earlier findings passed, by id
  // With the seed and the shards, it tells which runs are of one campaign. Empty if it cannot be continued.
  std::string identity = {};
  std::string night = {};  // if not empty, the same in campaigns that one merge summed
  std::string state = {};  // what it needs to be continued
};

struct Sighting {
  std::int64_t campaign = 0;
  std::string time;
  std::string triton;
  std::string fingerprint;
};

enum class Standing : std::uint8_t {
  New,        // seen tonight, and never before
  Returned,   // seen or replayed as failing tonight, after it was fixed
  Recurring,  // seen tonight and before
  Unseen,     // not met tonight, and nothing shows that it is gone
  Fixed,      // its case was replayed after it was last seen, and passed
};

// "new", "returned", "recurring", "unseen" or "fixed".
std::string_view name_of(Standing standing);

struct FindingHistory {
  // As the latest campaign that triaged it has it, else the latest that met it. `count` is
  // tonight's, which may be 0. `known` says whether it is a known issue, whatever its standing.
  Finding finding;
  Standing standing = Standing::New;
  Sighting first;
  Sighting last;                       // in a campaign's own cases, or in a replay
  std::int64_t total = 0;              // of cases, in all campaigns
  std::optional<Sighting> fixed = {};  // if Fixed: where its case first passed
  bool fixed_tonight = false;
};

// One for each id. Known issues come last; before that by standing, with the triaged and the frequent first.
std::vector<FindingHistory> history_of(const std::vector<StoredCampaign>& campaigns);

struct StoredResults {
  std::vector<StoredCampaign> campaigns;  // the oldest first
  std::vector<FindingHistory> findings;   // as from history_of()
};

// Reads every format, and changes nothing. Each finding's `dir` begins with `dir`. Throws BadInput
// if the folder has no results, or damaged ones, or ones of a later format.
StoredResults read_results(const std::filesystem::path& dir);

// A failure that awaits triage, or that may have to be grouped again. Triage gives the texts their meaning.
struct KeptFailure {
  std::string key;
  std::string state;
  std::string body = {};  // large
};

// One campaign, and its failures at that same moment, with their bodies. Throws BadInput.
StoredCampaign read_campaign(const std::filesystem::path& dir, std::int64_t id, std::vector<KeptFailure>& failures);

}  // namespace tridiff
