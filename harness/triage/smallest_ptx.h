// Reduces the PTX of a case that ptxas gets wrong, for a report to NVIDIA.
#pragma once

#include <string>

#include "backends/core/compiler.h"
#include "reports/finding/failing_case.h"

namespace tridiff {

inline constexpr double kPtxReductionSeconds = 10;

// The smallest PTX that was found in that time on which the device disagrees with the simulator, after a comment on how
// they disagree. The simulator runs it cleanly, and it leaves the device no freedom. If the case is right without
// ptxas's optimizer, so is this PTX. Empty if there is none, as where the kernel's own PTX leaves some freedom.
std::string smallest_ptx(CompilingBackend& device, const FailingCase& failing, std::size_t threads,
                         double seconds = kPtxReductionSeconds);

}  // namespace tridiff
