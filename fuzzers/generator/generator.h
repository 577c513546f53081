// The generator. Any choices give a valid case without undefined behaviour.
#pragma once

#include <cstdint>

#include "fuzzers/generator/policy.h"

namespace tridiff {

// Changes whenever the same choices may give another case.
inline constexpr int kGeneratorVersion = 8;

Case generate(const GeneratorSettings& settings, Choices& choices);

// Those of one candidate for this index in the campaign with this seed. campaign_case() chooses among the candidates.
Choices choices_for(std::uint64_t seed, std::uint64_t index, std::uint64_t candidate);

Case generate(const GeneratorSettings& settings, std::uint64_t seed, std::uint64_t index, std::uint64_t candidate = 0);

}  // namespace tridiff
