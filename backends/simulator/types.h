// PTX's types, and conversions of its floats for a whole warp at once.
#pragma once

#include <string_view>

#include "backends/simulator/lanes.h"

namespace tridiff::ptx {

struct Type {
  enum class Kind : std::uint8_t { Untyped, Unsigned, Signed, Float, Predicate };

  std::string_view name;
  Kind kind;
  Word element_bits;  // with any padding
  Word count = 1;     // of elements that are packed into one value
  // Of a float. With Encoding::Finite every pattern is a number.
  Format format = {};

  Word bits() const { return element_bits * count; }
  Word bytes() const { return (bits() + 7) / 8; }
  bool is_float() const { return kind == Kind::Float; }
  bool is_signed() const { return kind == Kind::Signed; }
  // The low bits of its 32 that tf32 does not use.
  int shift() const { return element_bits == 32 && is_float() ? 32 - format.width : 0; }
};

// Null if the word is no type.
const Type* find_type(std::string_view name);
const Type& type_named(std::string_view name);

enum class Round : std::uint8_t { NearestEven, TowardZero, Down, Up, NearestAway };

struct Narrowing {
  Round round = Round::NearestEven;
  bool stays_finite = false;
  bool flushes = false;     // subnormal results become zeros
  bool saturates = false;   // to the range from 0 to 1
  bool rectifies = false;   // negative results become 0
  bool keeps_nans = false;  // of fp32; otherwise each NaN becomes the one with all bits but the sign
};

// One element of each lane's value. Only an fp32 or fp64 NaN keeps its bits.
Lanes<double> widen(const Type& type, const Row* rows, Word element, bool flushes = false);

// Rounds once, and sets that element. Element 0 must be set first.
void narrow(const Type& type, const Lanes<double>& values, const Narrowing& how, Row* rows, Word element);

}  // namespace tridiff::ptx
