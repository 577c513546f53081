// Judges what a backend did with one input set against what the model allows.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backends/core/backend.h"
#include "kernel/model/model.h"
#include "oracles/failure.h"
#include "support/error.h"

namespace tridiff {

// The oracles could show neither that an outcome is allowed nor that it is not.
struct Undecided : CannotTest {
  using CannotTest::CannotTest;
};

// What the results of the backend with this name are held to.
const Accuracy& accuracy_of(std::string_view backend, const Options& options);

// Judges an outcome of that backend, given the device's expectation. The interpreter is held to its own math bounds. An
// outcome that is Undecided is replaced by a skip that says why.
std::optional<Failure> judge_on(std::string_view backend, const Case& c, std::size_t set, const Expectation& expected,
                                Outcome& outcome);

// Judges by `expected` alone. Nothing if the outcome is allowed, or tells nothing, as a skip does. Throws Undecided.
std::optional<Failure> judge(const Case& c, std::size_t set, const Expectation& expected, const Outcome& outcome);

// The oracles that judge() asks, in this order. `image` is the memory after the launch.
std::optional<Failure> judge_traps(const Traps& expected, const Outcome& outcome);
std::optional<Failure> judge_memory(const Case& c, std::size_t set, const Expectation& expected,
                                    const std::string& image);
std::optional<Failure> judge_atomics(const Case& c, std::size_t set, const Expectation& expected,
                                     const std::string& image);
// Both of those.
std::optional<Failure> judge_image(const Case& c, std::size_t set, const Expectation& expected,
                                   const std::string& image);
// For memory that passes those, from a kernel that was compiled for sm_90.
std::optional<Failure> judge_dots(const Case& c, std::size_t set, const Expectation& expected,
                                  const std::string& image);
// Adds what only a simulator sees to `failure`, which is the verdict on the outcome's own image.
std::optional<Failure> judge_simulation(const Case& c, std::size_t set, const Expectation& expected,
                                        const Outcome& outcome, std::optional<Failure> failure);

Failure race_in(std::string_view place);

}  // namespace tridiff
