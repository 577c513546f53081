// Known issues: data that is probed on each run, not listed by version. docs/known-issues.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/core/toolchain.h"
#include "harness/triage/cause.h"
#include "reports/finding/failing_case.h"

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

  // These two throw BadInput. `text` is that of known-issue.json.
  static KnownIssue parse(std::string id, std::string_view text, Case c);
  static KnownIssue load(const std::filesystem::path& folder);
  std::string text() const;
  void save(const std::filesystem::path& folder) const;
};

// The issue that `tridiff adopt` takes from a finding. It claims only kernels and symptoms like the reduced case's.
// `reduced` has one input set, and its backend filled in.
KnownIssue adoptable_issue(const Cause& cause, const FailingCase& reduced);

// `places` is what --known was given: folders, "shipped" or "none". Empty means the shipped ones.
std::vector<KnownIssue> load_known_issues(const Installation& installation, const std::vector<std::string>& places);

}  // namespace tridiff
