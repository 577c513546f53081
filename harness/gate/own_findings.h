// What a gate's verdict says of the user's kernels.
#pragma once

#include "harness/gate/own_launches.h"
#include "harness/gate/scripts.h"

namespace tridiff {

// Adds a row for each pair, a finding for each kernel and each way in which it has changed, and the known issues that
// the kernels are exposed to. A fault of the candidate's compiler is reduced and blamed.
void add_own_kernels(std::span<const LaunchPair> pairs, BySide<const Testbed*> testbeds, const GateSettings& settings,
                     ScriptResults& results);

}  // namespace tridiff
