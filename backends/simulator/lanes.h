// The values that the 32 threads of a warp have in one register.
#pragma once

#include <array>
#include <bit>
#include <type_traits>

#include "backends/simulator/simulator.h"

namespace tridiff::ptx {

inline constexpr Word kLanes = 32;

using Mask = Word;  // a bit for each lane
inline constexpr Mask kAllLanes = ~Mask{0};

template <typename T>
using Lanes = std::array<T, kLanes>;

// A register of up to 32 bits is a row, and one of 64 bits is a row of low halves and a row of high halves. The bits
// of a row beyond the register's size mean nothing, so a predicate is the lowest bit.
using Row = Lanes<Word>;
using Rows = std::array<Row, 2>;

// Literals, symbols' addresses and special registers have rows too.
struct Register {
  Word row = 0;
  Word rows = 1;
};

template <typename T>
constexpr T lane_of(const Row* rows, Word lane) {
  if constexpr (std::is_same_v<T, bool>) {
    return (rows[0][lane] & 1) != 0;
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(Bits{rows[1][lane]} << 32 | rows[0][lane]);
  } else if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(rows[0][lane]);
  } else {
    return static_cast<T>(rows[0][lane]);
  }
}

template <typename T>
constexpr void set_lane(Row* rows, Word lane, T value) {
  if constexpr (sizeof(T) == 8) {
    rows[0][lane] = static_cast<Word>(std::bit_cast<Bits>(value));
    rows[1][lane] = static_cast<Word>(std::bit_cast<Bits>(value) >> 32);
  } else if constexpr (sizeof(T) == 4) {
    rows[0][lane] = std::bit_cast<Word>(value);
  } else {
    rows[0][lane] = static_cast<Word>(+value);
  }
}

inline constexpr Row kLaneBits = [] {
  Row bits{};
  for (Word lane = 0; lane < kLanes; ++lane) bits[lane] = Word{1} << lane;
  return bits;
}();

// The lanes in which a predicate holds.
inline Mask mask_of(const Row& predicate) {
  Mask mask = 0;
  for (Word lane = 0; lane < kLanes; ++lane) mask |= (0 - (predicate[lane] & 1)) & kLaneBits[lane];
  return mask;
}

constexpr Word first_lane(Mask mask) { return static_cast<Word>(std::countr_zero(mask)); }

// for (const Word lane : EachLane(mask))
class EachLane {
 public:
  explicit EachLane(Mask mask) : mask_(mask) {}
  EachLane begin() const { return *this; }
  static EachLane end() { return EachLane(0); }
  Word operator*() const { return first_lane(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const EachLane&) const = default;

 private:
  Mask mask_;
};

}  // namespace tridiff::ptx
