// The generator. Any choices give a valid case without undefined behaviour.
#pragma once

#include <cstdint>

#include "fuzzers/generator/policy.h"

namespace tridiff {

// Changes whenever the same choices may give another case.
inline constexpr int kGeneratorVersion = 3;

Case generate(const GeneratorSettings& settings, Choices& choices);

// The case with this index in the campaign with this seed.
Case generate(const GeneratorSettings& settings, std::uint64_t seed, std::uint64_t index);

}  // namespace tridiff
