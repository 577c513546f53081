#include "fuzzers/choices.h"

#include <numeric>

namespace tridiff {

std::uint64_t Choices::below(std::uint64_t bound) {
  if (bound <= 1) return 0;
  if (seed_) return mix(*seed_, drawn_++) % bound;
  std::uint64_t value = 0;
  for (std::uint64_t range = bound - 1; range != 0 && !bytes_.empty(); range >>= 8) {
    value = (value << 8) | bytes_.front();
    bytes_ = bytes_.subspan(1);
  }
  return value % bound;
}

std::size_t Choices::weighted(std::span<const int> weights) {
  std::int64_t left = between(0, std::accumulate(weights.begin(), weights.end(), 0) - 1);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    left -= weights[i];
    if (left < 0) return i;
  }
  return 0;
}

}  // namespace tridiff
