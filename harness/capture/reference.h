// A kernel that the model cannot judge is compared with itself: under other launch options, or another toolchain.
#pragma once

#include "harness/execute/trial.h"

namespace tridiff {

// The unjudged case, held to what it does on this backend. It stays as it is if it does not run to its end there.
Case with_reference(Backend& backend, Case c);

// False if the model, or the case's reference, holds none of the elements that the kernel writes.
bool holds_output(const Case& c);

// Runs an unjudged case with its own options and with others. That can show a failure, but never a pass, except of a
// backend that only compiles.
CaseTrials compare_options(const Testbed& testbed, const Case& c);

}  // namespace tridiff
