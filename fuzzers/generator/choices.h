// The generator's only source of randomness.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <source_location>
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
  // Where in the generator a choice is made.
  using CallSite = std::source_location;

  explicit Choices(std::uint64_t seed) : seed_(seed) {}
  // Reads a fuzzer's bytes, which must outlive it. Each choice has its own place in them, which depends on
  // its site and on how often that was passed, and not on the other choices. So a changed byte changes a few
  // choices and leaves the rest of the case alone. Zeros, or no bytes, choose the first of everything.
  explicit Choices(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  std::uint64_t bits(CallSite site = CallSite::current()) { return below(~std::uint64_t{0}, site); }
  std::uint64_t below(std::uint64_t bound, CallSite site = CallSite::current());
  // Both ends included.
  std::int64_t between(std::int64_t lo, std::int64_t hi, CallSite site = CallSite::current()) {
    return lo + static_cast<std::int64_t>(below(static_cast<std::uint64_t>(hi - lo) + 1, site));
  }
  // False for zeros.
  bool percent(int chance, CallSite site = CallSite::current()) { return between(0, 99, site) >= 100 - chance; }
  // An index, with a chance in proportion to its weight.
  std::size_t weighted(std::span<const int> weights, CallSite site = CallSite::current());
  std::size_t weighted(std::initializer_list<int> weights, CallSite site = CallSite::current()) {
    return weighted(std::span(weights.begin(), weights.size()), site);
  }

  template <typename Item>
  Item pick(const std::vector<Item>& items, CallSite site = CallSite::current()) {
    return items[below(items.size(), site)];
  }
  template <typename Item>
  Item pick(std::initializer_list<Item> items, CallSite site = CallSite::current()) {
    return std::data(items)[below(items.size(), site)];
  }
  template <typename Item>
  void shuffle(std::vector<Item>& items, CallSite site = CallSite::current()) {
    for (std::size_t i = 0; i + 1 < items.size(); ++i) std::swap(items[i], items[i + below(items.size() - i, site)]);
  }

 private:
  std::optional<std::uint64_t> seed_;
  std::uint64_t drawn_ = 0;
  std::span<const std::uint8_t> bytes_;
  std::map<std::uint64_t, std::uint64_t> passes_;  // by site
};

}  // namespace tridiff
