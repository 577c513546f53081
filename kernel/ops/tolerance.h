// Where Ascend's documentation promises less than the model otherwise asks. It holds for a case
// whose options say `tolerant`. docs/ascend.md gives the sources.
#pragma once

#include "kernel/ops/elementwise.h"

namespace tridiff {

// Whether a tolerant case allows this op more results on operands of this type.
bool is_tolerated(const Elementwise& op, DType type);

// All that such an op may give in a tolerant case, where any other allows `strict`.
Allowed tolerate(const Lane& x, const Allowed& strict);

}  // namespace tridiff
