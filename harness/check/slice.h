// One program of a launch as a case, which can be reduced and blamed like any other.
#pragma once

#include "harness/check/model_run.h"

namespace tridiff {

// It counts as captured, so results hold only what is left of it once it is reduced and made anonymous. Null if a case
// cannot hold the program.
std::shared_ptr<const Case> slice_of(LaunchModel& model, PagedMemory& before, std::int64_t program);

}  // namespace tridiff
