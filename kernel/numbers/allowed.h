// The results that the model allows for one element.
#pragma once

#include <cstdint>
#include <string>

#include "kernel/numbers/number.h"

namespace tridiff {

struct Allowed {
  enum class Kind : std::uint8_t {
    Exact,  // the pattern `lo`
    Nan,    // any NaN
    Pair,   // the pattern `lo` or `hi`
    Range,  // any float from `lo` to `hi`
    Any,    // anything: undefined, which matters only once it steers the program
    Old,    // what atomic event number `lo` found in memory, judged by the atomics oracle
  };

  Bits lo = 0;
  Bits hi = 0;
  Kind kind = Kind::Exact;
  bool or_nan = false;  // widens a Pair or Range

  static constexpr Allowed exact(Bits bits) { return {bits, bits, Kind::Exact}; }
  static constexpr Allowed nan() { return {0, 0, Kind::Nan, true}; }
  static constexpr Allowed any() { return {0, 0, Kind::Any}; }
  static constexpr Allowed old(Bits event) { return {event, event, Kind::Old}; }
  static constexpr Allowed range(Bits lo, Bits hi, bool or_nan = false) {
    if (lo != hi) return {lo, hi, Kind::Range, or_nan};
    return {lo, hi, or_nan ? Kind::Pair : Kind::Exact, or_nan};
  }
  // The result of arithmetic: if it is a NaN, its bits are unknown.
  static constexpr Allowed computed(DType type, Bits bits) {
    if (!is_nan(type, bits)) return exact(bits);
    return format_of(type).encoding == Encoding::Finite ? any() : nan();
  }

  constexpr bool is_exact() const { return kind == Kind::Exact; }
  // Held to one bit pattern or to NaN.
  constexpr bool is_tight() const { return kind == Kind::Exact || kind == Kind::Nan; }
  constexpr bool is_unknown() const { return kind == Kind::Any || kind == Kind::Old; }
  bool operator==(const Allowed&) const = default;
};

bool allows(DType type, const Allowed& allowed, Bits bits);

// Whether some pattern is allowed by both.
bool overlap(DType type, const Allowed& a, const Allowed& b);

// The least that allows all of both.
Allowed join(DType type, const Allowed& a, const Allowed& b);

// Also allows every float between the results of `allowed`, and `steps` more on each side.
Allowed widen(DType type, const Allowed& allowed, std::int64_t steps = 0);

// One of the allowed patterns.
Bits example_of(DType type, const Allowed& allowed);

// "0x3f800000 (1.0)".
std::string describe(DType type, Bits bits);
std::string describe(DType type, const Allowed& allowed);

}  // namespace tridiff
