#include "fuzzers/generator/choices.h"

#include <numeric>

namespace tridiff {

std::uint64_t Choices::below(std::uint64_t bound, CallSite site) {
  if (bound <= 1) return 0;
  if (seed_) return mix(*seed_, drawn_++) % bound;
  if (bytes_.empty()) return 0;
  const std::uint64_t key = mix(site.line(), site.column());
  const std::uint64_t place = mix(key, passes_[key]++);
  const std::uint64_t word = bytes_[place % bytes_.size()] * 256U + bytes_[(place + 1) % bytes_.size()];
  // Scaled, so that a slightly different bound gives about the same choice.
  return word == 0 ? 0 : static_cast<std::uint64_t>((__uint128_t{mix(place, word)} * bound) >> 64);
}

std::size_t Choices::weighted(std::span<const int> weights, CallSite site) {
  std::int64_t left = between(0, std::accumulate(weights.begin(), weights.end(), 0) - 1, site);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    left -= weights[i];
    if (left < 0) return i;
  }
  return 0;
}

}  // namespace tridiff
