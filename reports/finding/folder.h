// The files of a triaged finding.
#pragma once

#include <filesystem>
#include <string>

#include "backends/core/toolchain.h"
#include "kernel/targets/target.h"
#include "reports/finding/failing_case.h"
#include "reports/store/finding.h"

namespace tridiff {

struct FindingReport {
  FailingCase evidence;  // of a case with one input set
  Finding finding;       // with its blame
  Toolchain toolchain;
  std::string device;  // empty without one
  Arch arch;
  std::string limitation = {};  // where Triton documents it, if it does
  std::string sanitizer_log = {};
};

// A script that needs nothing of tridiff. It exits 1 while the bug is there, 0 when it is gone, and
// 125 when it cannot tell.
std::string reproducer(const FindingReport& report);

// Writes those two, the case, the logs, and the IR that the compiler left below `dumps`.
void write_folder(const FindingReport& report, const std::filesystem::path& dumps);

}  // namespace tridiff
