// Runs some or all of a launch's programs in the simulator, on a copy of the script's memory.
#pragma once

#include "harness/check/paged_memory.h"

namespace tridiff {

inline constexpr double kSimulatedStepsInSecond = 5e6;  // on one core, roughly

struct SimulatedLaunch {
  // `how` has the settings of the run. `fetch` gives the memory before it. Throws ptx::Refusal.
  SimulatedLaunch(const ScriptLaunch& launch, const PagedMemory::Transfer& fetch, ptx::Launch how);

  bool has_finished() const { return result.end == ptx::Result::End::Finished; }

  PagedMemory memory;
  ptx::Result result;
};

}  // namespace tridiff
