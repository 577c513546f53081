// Triton's faults in a script's launches, on their way to findings.
#pragma once

#include <span>

#include "harness/check/verdict.h"
#include "harness/run/run.h"

namespace tridiff {

// Compiles the verdict's module again, since a script that dies while it compiles may have been killed for another
// reason. Afterwards it has a module only if that fails, and the module has none of the user's names.
void confirm_crash(const Testbed& testbed, LaunchVerdict& verdict);

struct ReducedFaults {
  std::vector<Finding> findings;
  std::map<const LaunchVerdict*, std::size_t> numbers;  // of the finding that each verdict has led to
};

// Reduces and blames up to eight of them, into the results folder. Of the settings, `next` is not used.
ReducedFaults reduce_faults(const Testbed& testbed, std::span<const LaunchVerdict* const> verdicts,
                            const std::filesystem::path& out, RunSettings settings);

}  // namespace tridiff
