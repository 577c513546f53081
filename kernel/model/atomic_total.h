// What an element may hold after atomic updates that come in any order.
#pragma once

#include <vector>

#include "kernel/model/memory.h"

namespace tridiff {

Allowed final_value(DType type, Bits initial, const std::vector<AtomicUpdate>& updates);

// For float additions whose operands need not be exact.
Allowed accumulated(DType type, const Allowed& initial, const std::vector<Allowed>& terms);

}  // namespace tridiff
