// Says which part of the toolchain is behind a failure, and how that is known.
#pragma once

#include "harness/execute/confirm.h"
#include "harness/triage/cause.h"
#include "harness/triage/ladder.h"

namespace tridiff {

// What compiles the backend's kernels, if that can be done step by step; otherwise null.
Compiler* compiler_of(const Testbed& testbed, const Backend& failed);

// For a crash or a hang of the job's compilation. `compiler` may be null.
std::optional<LadderResult> blame_crash(Compiler* compiler, const Job& job, const Failure& crash);

// `confirmation` says how often the failure must be tried for to show. One that is too rare gets no experiments.

// The last optimizer without which the case passes, or null.
const Optimizer* find_curing_optimizer(const Testbed& testbed, const FailingCase& failing,
                                       const Confirmation& confirmation);

// Where it proves a stage, it also fills in `proof`.
Blame blame(const Testbed& testbed, const FailingCase& failing, const Confirmation& confirmation, std::size_t threads,
            Proof* proof = nullptr);

}  // namespace tridiff
