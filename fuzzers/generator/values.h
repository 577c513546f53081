// The numbers that inputs and literals are made of.
#pragma once

#include <cstdint>

#include "kernel/numbers/number.h"

namespace tridiff {

enum class Fill : std::uint8_t {
  Small,     // integers of a few bits, so that sums are exact and nothing overflows
  Ordinary,  // of moderate size, with all their digits
  Edges,     // the ends of each range, zeros, subnormals, infinities, NaNs, and ties of narrower formats
  Random,    // any bit pattern
};

// A function of `random` alone.
Bits draw_value(DType type, Fill fill, std::uint64_t random);

// A small integer as a value of any type.
Bits value_of(DType type, std::int64_t value);

}  // namespace tridiff
