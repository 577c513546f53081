// A finding's title: the op, what comes of it, and for which input.
#pragma once

#include "harness/triage/cause.h"

namespace tridiff {

// For a reduced case that fails at run time: "-x on fp32 gives 0.0 instead of -0.0, for in0 = 0.0". It may quote
// inputs.
std::string title_of(const Case& reduced, const Failure& failure, const Optimizer* cure);

}  // namespace tridiff
