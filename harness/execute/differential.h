// Judging one toolchain's backend against another's, so that a failure which both have does not count.
#pragma once

#include <memory>

#include "harness/execute/trial.h"

namespace tridiff {

// The memory that a launch left, with all put right that is also wrong in the control's launch of the same input set.
std::string without_shared_errors(const Case& c, std::size_t set, const Expectation& expected, std::string image,
                                  const std::string& control);

// `own`, but it fails only where `control` does better: where that passes, or has an element right that `own` has
// wrong. So reducing on it keeps a regression. Its jobs have one input set, which they may launch many times.
std::unique_ptr<Backend> make_differential(Backend& own, Backend& control);

}  // namespace tridiff
