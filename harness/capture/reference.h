// A kernel that the model cannot judge is compared with itself: under other launch options, or another toolchain.
#pragma once

#include "harness/execute/trial.h"

namespace tridiff {

// The unjudged case, held to the integers that it computes on this backend. It stays as it is if it takes floats, or
// does not run to its end there.
Case with_reference(Backend& backend, Case c);

// What a message says next of such a case.
inline constexpr std::string_view kTryCheck =
    "Run the script that launches it under `tridiff check`, which can judge more kernels.";

// Runs an unjudged case with its own options and with others. That can show a failure, but never a pass, except of a
// backend that only compiles.
CaseTrials compare_options(const Testbed& testbed, const Case& c);

}  // namespace tridiff
