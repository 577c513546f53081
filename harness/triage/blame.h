// Says which part of the toolchain is behind a failure, and how that is known.
#pragma once

#include "harness/execute/trial.h"
#include "harness/triage/cause.h"

namespace tridiff {

// The last optimizer without which the job passes, or null.
const Optimizer* find_curing_optimizer(Backend& backend, Job job);

// `launches` of the case's one input set, in each experiment, are enough for it to show.
Blame blame(const Testbed& testbed, const FailingCase& evidence, std::size_t launches, std::size_t threads);

}  // namespace tridiff
