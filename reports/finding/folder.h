// The files in a finding's folder.
#pragma once

#include <filesystem>
#include <string>

#include "backends/core/toolchain.h"
#include "kernel/targets/target.h"
#include "reports/finding/failing_case.h"
#include "reports/store/store.h"

namespace tridiff {

struct FindingReport {
  FailingCase failing;  // of a case with one input set
  Finding finding;      // without a blame if it was not triaged
  Toolchain toolchain;
  std::string device;  // empty without one
  Arch arch;
  std::string limitation = {};  // where Triton documents it, if it does
  std::string sanitizer_log = {};
};

// repro.py, a script that needs nothing of tridiff. It exits 1 while the bug is there, 0 when it is gone, and
// 125 when it cannot tell.
std::string reproducer(const FindingReport& report);

// case.json and evidence.json, which every stored failure has.
Files failure_files(const FailingCase& failing);

// Those two, repro.py, issue.md, the logs, and the IR that the compiler left below `dumps`, which may be empty.
Files finding_files(const FindingReport& report, const std::filesystem::path& dumps);

// Whether the folder's case.json or original.json is a captured case, or a variation of one. A file that is there but
// cannot be read counts as one.
bool holds_captured_kernel(const std::filesystem::path& folder);

}  // namespace tridiff
