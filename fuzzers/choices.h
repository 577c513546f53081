// The generator's only source of randomness.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

namespace tridiff {

// A well-mixed function of two numbers, the same on every machine.
constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  for (int round = 0; round < 2; ++round) {
    a += 0x9E3779B97F4A7C15;
    a = (a ^ (a >> 30)) * 0xBF58476D1CE4E5B9;
    a = (a ^ (a >> 27)) * 0x94D049BB133111EB;
    a ^= (a >> 31) ^ (round == 0 ? b : 0);
  }
  return a;
}

// Callers never draw twice in one expression, whose order of evaluation C++ leaves open.
class Choices {
 public:
  explicit Choices(std::uint64_t seed) : seed_(seed) {}
  // Reads a fuzzer's bytes, which must outlive it, and then zeros.
  explicit Choices(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  std::uint64_t bits() { return below(~std::uint64_t{0}); }
  std::uint64_t below(std::uint64_t bound);
  // Both ends included.
  std::int64_t between(std::int64_t lo, std::int64_t hi) {
    return lo + static_cast<std::int64_t>(below(static_cast<std::uint64_t>(hi - lo) + 1));
  }
  // False once the bytes have run out.
  bool percent(int chance) { return between(0, 99) >= 100 - chance; }
  // An index, with a chance in proportion to its weight.
  std::size_t weighted(std::span<const int> weights);
  std::size_t weighted(std::initializer_list<int> weights) {
    return weighted(std::span(weights.begin(), weights.size()));
  }

  template <typename Item>
  Item pick(const std::vector<Item>& items) {
    return items[below(items.size())];
  }
  template <typename Item>
  Item pick(std::initializer_list<Item> items) {
    return std::data(items)[below(items.size())];
  }
  template <typename Item>
  void shuffle(std::vector<Item>& items) {
    for (std::size_t i = 0; i + 1 < items.size(); ++i) std::swap(items[i], items[i + below(items.size() - i)]);
  }

 private:
  std::optional<std::uint64_t> seed_;
  std::uint64_t drawn_ = 0;
  std::span<const std::uint8_t> bytes_;
};

}  // namespace tridiff
