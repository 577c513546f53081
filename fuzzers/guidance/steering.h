// Chooses which of several generated kernels to compile. Generating one costs a hundredth of compiling it.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "fuzzers/generator/policy.h"

namespace tridiff {

// The pairs and triples of op, type, layout, attribute, enclosing control flow and launch option that the kernel has.
// They are hashes, sorted and distinct, and mean nothing to another build.
std::vector<std::uint64_t> combinations_in(const Case& c);

// Whether the kernel that these choices give aims at the facts that the compiler infers about integers.
bool aims_at_facts(const GeneratorSettings& settings, Choices choices);

// The number of the candidate that has the rarest combinations for its size. `random` decides how many are made.
// Only the default profile is steered, since the others have a subject of their own.
std::uint64_t choose_candidate(const GeneratorSettings& settings, std::uint64_t random,
                               const std::function<Choices(std::uint64_t number)>& candidate);

// The case with this index in the campaign with this seed.
Case campaign_case(const GeneratorSettings& settings, std::uint64_t seed, std::uint64_t index);

}  // namespace tridiff
