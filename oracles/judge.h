// Judges what a backend did with one input set against what the model allows.
#pragma once

#include <optional>
#include <string>

#include "backends/core/backend.h"
#include "kernel/model/model.h"
#include "oracles/failure.h"

namespace tridiff {

// Nothing if the outcome is allowed, or tells nothing, as a skip does.
std::optional<Failure> judge(const Case& c, std::size_t set, const Expectation& expected, const Outcome& outcome);

// The oracles that it asks, in this order. `image` is the memory after the launch.
std::optional<Failure> judge_traps(const Traps& expected, const Outcome& outcome);
std::optional<Failure> judge_memory(const Case& c, std::size_t set, const Expectation& expected,
                                    const std::string& image);
std::optional<Failure> judge_atomics(const Case& c, std::size_t set, const Expectation& expected,
                                     const std::string& image);

}  // namespace tridiff
