// Float rules that elementwise ops and reductions share.
#pragma once

#include "kernel/allowed.h"

namespace tridiff {

// The smaller or larger of two floats by IEEE 754-2008's minNum and maxNum: a quiet NaN loses to
// a number, a signalling one may win, and either of two zeros may be chosen.
Allowed float_extreme(DType type, Bits a, Bits b, bool larger);

}  // namespace tridiff
