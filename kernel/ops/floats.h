// Float rules that several ops share.
#pragma once

#include "kernel/numbers/allowed.h"

namespace tridiff {

struct Lane;

// The smaller or larger of two floats by IEEE 754-2008's minNum and maxNum: a quiet NaN loses to
// a number, a signalling one may win, and either of two zeros may be chosen.
Allowed float_extreme(DType type, Bits a, Bits b, bool larger);

// In fp32 it is PTX's div.full, which is approximate.
Allowed float_quotient(Lane& x);

// For ops that go through libdevice. With the option to flush, that may take any subnormal fp32
// operand or result for a zero of its sign.
Allowed or_flushed(const Lane& x, Allowed (*compute)(const Lane&));

}  // namespace tridiff
