// One cause of failures, as it is stored and reported, and the counts of the work that found it.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "oracles/failure.h"
#include "reports/store/waivers.h"

namespace tridiff {

struct Blame {
  // The first at which the case is wrong. It is Unknown unless that was proved.
  enum class Stage : std::uint8_t { Unknown, FrontEnd, Pass, Lowering, Llvm, Ptxas, Launcher, Interpreter };

  // With a stage: "interpreter", "front end", "pass NAME", "lowering of OP", "LLVM's PASS", "ptxas" and the like.
  // Without one: "front end (suspected)", "goes away without X", one of Ascend's programs, or "unknown".
  std::string culprit;
  std::string evidence;
  Stage stage = Stage::Unknown;

  bool operator==(const Blame&) const = default;
};

inline constexpr std::array<std::string_view, 8> kStageNames{"unknown", "front-end", "pass",     "lowering",
                                                             "llvm",    "ptxas",     "launcher", "interpreter"};
inline std::string_view name_of(Blame::Stage stage) { return kStageNames.at(static_cast<std::size_t>(stage)); }

// How often a case failed when it was repeated. Each try is a compilation and its launches.
struct Tally {
  int failed = 0;
  int tries = 0;

  bool operator==(const Tally&) const = default;
};

// The two sides of a gate.
inline constexpr std::size_t kBaseline = 0;
inline constexpr std::size_t kCandidate = 1;
inline constexpr std::array<std::string_view, 2> kSideNames{"baseline", "candidate"};
template <typename T>
using BySide = std::array<T, 2>;

enum class Change : std::uint8_t {
  Regression,
  Fixed,
  Both,
  // The candidate failed, but too seldom to tell it from chance, or the baseline cannot run the case.
  Undecided,
};
inline constexpr std::array<std::string_view, 4> kChangeNames{"regression", "fixed", "both", "undecided"};
inline std::string_view name_of(Change change) { return kChangeNames.at(static_cast<std::size_t>(change)); }

// What a gate says of a finding.
struct Difference {
  Change change = Change::Regression;
  BySide<Tally> tallies = {};
  std::string remark = {};
  std::string detail = {};           // the explanation of its case, for people
  bool rejected = false;             // a side refused the case, so the finding's kind does not apply
  bool has_changed_symptom = false;  // the baseline fails on the case too, but in another way
  std::optional<Waiver> waiver = {};
  std::string kernel = {};               // if it is about one of the user's own kernels
  std::optional<double> slower_by = {};  // a percentage, if it is about speed; the finding's kind then does not apply

  bool is_waived() const { return waiver && !waiver->expired; }
  bool operator==(const Difference&) const = default;
};

struct Finding {
  std::string id;  // the same for the same cause, in any run and on any machine
  std::string title;
  FailureKind kind = FailureKind::WrongResult;
  std::string backend;
  bool known = false;
  std::int64_t count = 1;  // of cases that failed this way
  std::filesystem::path dir = {};

  // After triage.
  std::optional<Blame> blame = {};
  int statements = 0;
  double failure_rate = 1;  // over repeated runs; below 1 it is flaky
  double reduce_seconds = 0;
  bool limitation = false;  // Triton documents it, so it is no bug to report
  std::string upstream = {};

  // Times are as 2026-01-31T22:00:00Z.
  double found_after = 0;       // seconds of its campaign
  std::string found_at = {};    // the time of its first case
  std::string last_at = {};     // and of its last
  std::string first_seen = {};  // when an earlier campaign first met it, if one did

  std::string signature = {};           // of its failure, as in Failure
  bool is_raw = false;                  // its id stands for a case, since no cause has been named for it
  bool is_partly_reduced = false;       // its reduction met the time limit
  bool withheld = false;                // its case comes from a captured kernel, and must not be stored or shown
  std::vector<std::string> cases = {};  // the names of its cases, where cases have names
  std::optional<Difference> difference = {};
  // The ids that its failures get from their source alone, as they did in tridiff 0.1.0. Waivers and histories may
  // have them.
  std::set<std::string> former_ids = {};

  // Unique in a campaign. A gate may have one id as a regression and as fixed, and for several of the user's kernels.
  std::string key() const { return key_of(id); }
  // The key that it would have with that id.
  std::string key_of(std::string_view other_id) const;
  bool is(Change change) const { return difference && difference->change == change; }
  void add_former_ids(const Finding& other) { former_ids.insert(other.former_ids.begin(), other.former_ids.end()); }
  // Marks it as withheld, and takes out the text that could name or quote the kernel.
  void withhold();
  // The name of its kind, "rejected" or "slower".
  std::string_view kind_name() const;
  bool operator==(const Finding&) const = default;
};

// What a command did.
struct Summary {
  struct BackendCounts {
    std::int64_t judged = 0;
    std::int64_t skipped = 0;
  };

  std::uint64_t seed = 0;
  std::string triton;          // its version
  std::string device;          // empty if nothing ran on one
  std::string simulated = {};  // the architecture whose PTX ran in the simulator, if any did
  std::vector<std::string> backends;
  std::int64_t cases = 0;
  std::int64_t judged = 0;       // of those, the ones that failed or whose output was checked
  std::int64_t executions = 0;   // launches that were judged, on all backends
  std::int64_t invalid = 0;      // cases that the generator got wrong
  std::int64_t undefined = 0;    // the user's kernels that have undefined behaviour
  std::int64_t trapped = 0;      // cases that trapped on the device
  std::int64_t unconfirmed = 0;  // crashes, faults and hangs that happened once and did not recur
  std::int64_t not_kept = 0;     // failures that are counted, but whose cases there was no room to store
  std::int64_t compiled = 0;     // kernels whose compilation gave features
  std::int64_t written = 0;      // elements, of the kernels that ran
  std::int64_t tight = 0;        // of those, the ones held to one bit pattern or to NaN
  // Kernels in which the compiler's axis facts were checked, and by the reason those in which that could not be done.
  std::int64_t facts_checked = 0;
  std::map<std::string, std::int64_t> facts_not_checked = {};
  double seconds = 0;
  std::map<std::string, BackendCounts> by_backend;
  std::map<std::string, std::int64_t> skips;         // by "backend: " and Skip::key()
  std::map<std::string, std::int64_t> skip_reasons;  // the same skips, by "backend: " and Skip::text()
  std::vector<std::string> fixed;                    // known issues that no longer fail
  std::vector<Finding> findings;
  std::map<std::string, std::int64_t> features;  // how many kernels had each
  std::optional<std::int64_t> corpus;            // its inputs, in a guided campaign
  std::vector<std::string> now_fixed = {};       // findings of earlier campaigns whose cases now pass
  std::vector<std::string> obstacles = {};       // sentences on why finding nothing would prove nothing

  double exact_share() const { return written == 0 ? 0 : static_cast<double>(tight) / static_cast<double>(written); }
  std::int64_t new_findings() const;
  // A device's before the interpreter's, the triaged first, and then the most frequent.
  void sort_findings();
  // Adds the other's counts and obstacles, but not its time or findings.
  void add_counts(const Summary& other);
};

// The counts that are added up and stored, by their stored names.
inline constexpr std::array<std::pair<const char*, std::int64_t Summary::*>, 12> kSummaryCounts{{
    {"cases", &Summary::cases},
    {"judged", &Summary::judged},
    {"executions", &Summary::executions},
    {"invalid", &Summary::invalid},
    {"undefined", &Summary::undefined},
    {"trapped", &Summary::trapped},
    {"unconfirmed", &Summary::unconfirmed},
    {"not_kept", &Summary::not_kept},
    {"compiled", &Summary::compiled},
    {"written", &Summary::written},
    {"tight", &Summary::tight},
    {"facts_checked", &Summary::facts_checked},
}};

}  // namespace tridiff
