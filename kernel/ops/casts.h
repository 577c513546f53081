// The meaning of x.to(...), for those who need it without a program.
#pragma once

#include "kernel/numbers/allowed.h"
#include "kernel/program/program.h"

namespace tridiff {

// The attributes of a cast or a bitcast.
Attrs cast_to(DType type);

// The rounding that a cast's attributes ask for.
Rounding rounding_of(const Attrs& attrs);

// Whether Triton's language has this conversion. A target may still not offer it.
bool is_conversion(DType from, DType to, Rounding rounding);

// Integers wrap, floats round once, and anything becomes an int1 by comparing with zero. A float
// becomes an integer by truncation, and is undefined if that does not fit.
Allowed convert(DType from, Bits bits, DType to, Rounding rounding = Rounding::NearestEven);

}  // namespace tridiff
