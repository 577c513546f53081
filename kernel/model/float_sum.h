// A float sum whose order is left to the compiler or the hardware.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "kernel/model/tile.h"

namespace tridiff {

// The value of the lowest set bit of a finite number other than zero.
inline double lowest_bit(double value) {
  const Bits raw = magnitude(DType::F64, std::bit_cast<Bits>(value));
  const bool power_of_two = (raw << 12) == 0;
  return std::abs(value) - (power_of_two ? 0 : std::bit_cast<double>(raw & (raw - 1)));
}

class FloatSum {
 public:
  explicit FloatSum(DType type) : type_(type) {}

  // A term that is itself a sum brings its own terms along.
  void add(const Element& term);

  // One pattern if every partial sum, in any order, is representable; else a range by the
  // standard bound for n roundings.
  Allowed result() const;
  Origin origin() const { return {magnitude_, quantum_, terms_, Origin::Kind::Sum, dot_bits_}; }

 private:
  DType type_;
  double lo_ = 0;
  double hi_ = 0;
  double magnitude_ = 0;       // of the finite terms, added up
  double positive_ = 0;        // the same for what may be above zero
  double negative_ = 0;        // and below
  double quantum_ = HUGE_VAL;  // a power of two that divides every term; 0 if a term is inexact
  std::uint32_t terms_ = 0;
  std::uint8_t dot_bits_ = 0;  // the fewest of any term
  bool all_negative_zero_ = true;
  bool nan_ = false;
  bool unknown_ = false;
};

}  // namespace tridiff
