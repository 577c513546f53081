// Says which part of the toolchain is behind a failure, and how that is known.
#pragma once

#include "harness/execute/confirm.h"
#include "harness/triage/cause.h"

namespace tridiff {

// `confirmation` says how often the failure must be tried for to show. One that is too rare gets no experiments.

// The last optimizer without which the case passes, or null.
const Optimizer* find_curing_optimizer(const Testbed& testbed, const FailingCase& failing,
                                       const Confirmation& confirmation);

Blame blame(const Testbed& testbed, const FailingCase& failing, const Confirmation& confirmation, std::size_t threads);

}  // namespace tridiff
