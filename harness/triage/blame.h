// Says which part of the toolchain is behind a failure, and how that is known.
#pragma once

#include <array>

#include "harness/execute/trial.h"

namespace tridiff {

struct Optimizer {
  std::string_view name;
  std::string_view off;  // the environment variable that switches it off
};

// From the last one backwards.
inline constexpr std::array<Optimizer, 2> kOptimizers{
    {{"ptxas's optimizer", "DISABLE_PTXAS_OPT"}, {"LLVM's optimizer", "DISABLE_LLVM_OPT"}}};

// The last optimizer without which the job passes, or null.
const Optimizer* find_curing_optimizer(Backend& backend, Job job);

// `launches` of the case's one input set, in each experiment, are enough for it to show.
Blame blame(const Testbed& testbed, const FailingCase& evidence, std::size_t launches, std::size_t threads);

}  // namespace tridiff
