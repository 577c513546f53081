// Known issues: data that is probed on each run, not listed by version. docs/known-issues.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/triage/match.h"

namespace tridiff {

inline constexpr int kKnownIssueFormat = 2;
inline constexpr std::string_view kKnownIssueFile = "known-issue.json";

// A folder with case.json and known-issue.json. The folder's name is the cause's id.
struct KnownIssue {
  Cause cause;
  std::vector<std::string> sides;   // as from implementation_of()
  std::vector<Pattern> avoid = {};  // what the generator steers around while it is active on a device
  std::string description = {};
  std::string upstream = {};
  bool limitation = false;  // Triton documents it
  Case c = {};

  // Throws BadInput.
  static KnownIssue load(const std::filesystem::path& folder);
  void save(const std::filesystem::path& folder) const;
};

// The issue that `tridiff adopt` takes from a finding. It claims only kernels and symptoms like the reduced case's.
// `reduced` has one input set, and its backend filled in.
KnownIssue adoptable_issue(const Cause& cause, const FailingCase& reduced);

// `places` is what --known was given: folders, "shipped" or "none". Empty means the shipped ones.
std::vector<KnownIssue> load_known_issues(const Installation& installation, const std::vector<std::string>& places);

class KnownIssues {
 public:
  // Replays the issues. One that still fails is active on that side; one that passes suppresses nothing.
  KnownIssues(const Testbed& testbed, std::vector<KnownIssue> issues);
  KnownIssues(const Testbed& testbed, const std::vector<std::string>& places)
      : KnownIssues(testbed, load_known_issues(testbed.toolchain().installation, places)) {}

  // Those that are active on the backend's side.
  std::vector<Cause> causes(std::string_view backend) const;
  // Null if none has this id.
  const KnownIssue* find(std::string_view id) const;
  // The active issue that accounts for a failed trial, or null.
  const KnownIssue* explain(const Case& c, const Trial& trial) const;
  // What the generator should steer around. The interpreter's issues are not, since a device must
  // still be tested on those ops.
  std::vector<Pattern> to_avoid() const;
  // The ids of those that were tried, and pass everywhere.
  const std::vector<std::string>& fixed() const { return fixed_; }

 private:
  std::vector<KnownIssue> issues_;  // `sides` holds the active ones
  std::vector<std::string> fixed_;
};

// A known issue's entry in a summary.
Finding finding_of(const KnownIssue& issue, std::string_view backend);

}  // namespace tridiff
