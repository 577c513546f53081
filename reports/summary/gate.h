// What a gate found, its verdict, and the four forms in which that is written.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/core/toolchain.h"
#include "reports/store/finding.h"
#include "reports/store/waivers.h"

namespace tridiff {

inline constexpr int kGateFormat = 1;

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
std::string_view name_of(Change change);

// Of the repeats of a case, each a compilation and some launches.
struct Tally {
  int failed = 0;
  int rounds = 0;
};

struct GateFinding {
  Change change;
  Finding finding;
  bool rejected = false;  // a side refused the case, so the finding's kind does not apply
  bool named = false;     // by its cause, and not by a case that shows it
  std::vector<std::string> cases = {};
  // Of the example in its folder.
  BySide<Tally> tallies = {};
  std::string detail = {};
  std::string remark = {};
  std::optional<Waiver> waiver = {};

  bool is_waived() const { return waiver && !waiver->expired; }
  bool fails() const { return change == Change::Regression && !is_waived(); }
};

// What is reported without failing the gate, unless the user asks for that.
enum class Topic : std::uint8_t { Results, Features, Skips, CompileTime, SharedMemory, Spills, Undecided };
inline constexpr std::array<std::string_view, 7> kTopicNames{"results",       "features", "skips",    "compile-time",
                                                             "shared-memory", "spills",   "undecided"};

struct Notice {
  Topic topic;
  std::string subject;  // a case, a feature or a finding
  std::string text;
};

struct GateReport {
  struct Side {
    Toolchain toolchain = {};
    std::map<std::string, std::int64_t> skips = {};  // by "backend: reason"
    double compile_seconds = 0;                      // for the kernels that both compiled
  };
  struct Progress {
    std::string name;
    std::int64_t done = 0;
    std::optional<std::int64_t> of = {};
  };

  Summary summary;  // without findings
  BySide<Side> sides;
  std::string arch;
  std::string bundle;               // its path, if the kernels came from one
  std::vector<Progress> suites;     // cases run, of those that there are
  std::vector<Progress> backends;   // cases compared, of those run
  std::int64_t kernels = 0;         // that both sides compiled
  std::int64_t kernels_differ = 0;  // of those, with other machine code
  std::vector<GateFinding> findings;
  std::vector<Notice> notices;
  std::vector<Topic> fail_on;
  std::vector<std::string> unused_waivers;
  std::vector<std::string> untested;   // sentences
  std::vector<std::string> obstacles;  // why a pass would mean nothing

  enum class Verdict : std::uint8_t { Pass, Fail, CouldNotTest };
  Verdict verdict() const;
  // The verdict and its reason, in a line.
  std::string headline() const;
  std::vector<const GateFinding*> with(Change change) const;
  std::vector<const Notice*> about(Topic topic) const;
  bool fails_on(Topic topic) const;

  // Gives each regression its waiver, and notes those that are left over.
  void apply(const std::vector<Waiver>& waivers);
};

std::string gate_text(const GateReport& report);
std::string gate_markdown(const GateReport& report);
std::string gate_junit(const GateReport& report);
std::string gate_json(const GateReport& report);

// For those four: "wrong-result on cuda, 3 cases, ...".
std::string facts_of(const GateFinding& entry);
std::string_view kind_of(const GateFinding& entry);

}  // namespace tridiff
