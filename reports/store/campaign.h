// A campaign is what one command tested, as the store keeps it. Only a campaign of `fuzz` can be continued.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reports/store/own_launch.h"

namespace tridiff {

// Sixteen hex digits that no other run has.
std::string random_name();
// As 2026-01-31T22:00:00Z.
std::string utc_now();
// Of such a time, since 1970; 0 if it is none.
std::int64_t seconds_of(const std::string& time);

// How far a campaign had come after some of its own time, which leaves out pauses between runs.
struct Checkpoint {
  double seconds = 0;
  std::int64_t cases = 0;
  std::int64_t executions = 0;
  std::int64_t findings = 0;  // distinct ones that are known or triaged
};

Checkpoint checkpoint_of(const Summary& summary);

// What a gate reports without failing, unless the user asks for that.
enum class Topic : std::uint8_t { Results, Features, Skips, CompileTime, SharedMemory, Spills, Undecided };
inline constexpr std::array<std::string_view, 7> kTopicNames{"results",       "features", "skips",    "compile-time",
                                                             "shared-memory", "spills",   "undecided"};
inline std::string_view name_of(Topic topic) { return kTopicNames.at(static_cast<std::size_t>(topic)); }

struct Notice {
  Topic topic;
  std::string subject;  // a case, a feature or a finding
  std::string text;
};

// What a gate stores beside its summary, which is the candidate's.
struct GateRecord {
  struct Side {
    std::string python;
    std::string triton;
    std::string fingerprint;
    std::string environment;
    std::map<std::string, std::int64_t> skips = {};  // as in Summary
    double compile_seconds = 0;                      // for the kernels that both compiled
  };
  struct Progress {
    std::string name;
    std::int64_t done = 0;
    std::optional<std::int64_t> of = {};
  };

  BySide<Side> sides;
  std::string bundle;               // its path, if the kernels came from one
  std::vector<Progress> suites;     // cases run, of those that there are
  std::vector<Progress> compared;   // by backend: cases compared, of those run
  std::int64_t kernels = 0;         // that both sides compiled
  std::int64_t kernels_differ = 0;  // of those, with other machine code
  std::vector<Notice> notices;
  std::vector<Topic> fail_on;
  std::vector<std::string> unused_waivers;
  std::vector<std::string> untested;  // sentences
  std::vector<OwnLaunch> own_launches;
  std::vector<Exposure> exposures;
  std::uint64_t slower_by = 10;  // the percentage above which a launch's slowdown is a regression

  std::vector<const Notice*> about(Topic topic) const;
  bool fails_on(Topic topic) const;
};

enum class CommandName : std::uint8_t { Fuzz, Sweep, Run, Gate };
inline constexpr std::array<std::string_view, 4> kCommandNames{"fuzz", "sweep", "run", "gate"};
inline std::string_view name_of(CommandName command) { return kCommandNames.at(static_cast<std::size_t>(command)); }

// What the case of an earlier finding did when a campaign ran it again.
enum class Replay : std::uint8_t {
  Fails,
  Passes,
  Known,           // it fails, and a known issue now accounts for that
  ChangedSymptom,  // it fails in another way, which is a failure of its own
};

// All that a campaign's cases depend on, and what they ran on.
struct Setup {
  CommandName command = CommandName::Fuzz;
  std::string fingerprint = {};           // of the toolchain; empty if the campaign did not get as far as starting that
  std::string target = {};                // what it compiled for
  std::vector<std::string> missing = {};  // features of the language
  // For generated cases.
  std::string profile = {};
  bool guided = false;
  int generator = 0;  // its version
  std::size_t input_sets = 0;
  std::vector<std::vector<std::string>> avoided = {};  // the clauses of each pattern
  std::string source = {};                             // a hash of the cases that were varied, if any were
};

struct StoredCampaign {
  std::int64_t id = 0;
  Setup setup = {};
  Summary summary = {};
  std::optional<GateRecord> gate = {};
  std::string table = {};  // a sweep's, as JSON

  std::string started = {};  // by the clock of its machine, as are the next three
  std::string resumed = {};  // when its latest run started
  std::string renewed = {};  // when it was last given more to do after it had finished
  std::string updated = {};  // when it last wrote
  // Added to those times, it puts them after all that the folder held when the latest run started.
  std::int64_t clock_shift = 0;
  bool finished = true;    // false if it is running, or was stopped
  bool tonight = false;    // it is the latest of its command, or ran at the same time as that
  std::string night = {};  // if not empty, the night_name() of the campaigns with which a merge summed it

  std::vector<std::uint64_t> shards = {1};  // those that it holds, from 1 to `shard_count`
  std::uint64_t shard_count = 1;
  std::vector<Checkpoint> samples = {};        // a few hundred at most, in order
  std::map<std::string, Replay> replays = {};  // by the id of the earlier finding
  // With the seed and the shards, it tells which runs are of one campaign. Empty if it cannot be continued.
  std::string identity = {};
  std::string state = {};  // what it needs to be continued, or else a name that tells it from similar runs

  // One of its times, as a number that can be compared with those of other campaigns in the folder.
  std::int64_t order(const std::string& time) const { return seconds_of(time) + clock_shift; }
  std::string night_name() const;
};

}  // namespace tridiff
