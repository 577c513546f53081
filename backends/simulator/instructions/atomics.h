// What atom and red share with other instructions.
#pragma once

#include "backends/simulator/access.h"

namespace tridiff::ptx {

struct MemoryOrder {
  bool is_atomic;
  Semantics stated;

  // A fence lets relaxed atomics order other accesses too. Its place is not looked at.
  Semantics in(const Warp& warp) const { return warp.grid().program.has_fence ? Semantics{true, true, false} : stated; }
};

// Takes modifiers such as .acquire.gpu.
MemoryOrder memory_order(Decoder& d, bool is_atomic);

enum class Reduction : std::uint8_t { Add, Min, Max, And, Or, Xor, Increment, Decrement, Exchange, CompareAndSwap };

Reduction reduction_of(Decoder& d);

// The new value of an element, or of a packed pair. `other` is what a compare-and-swap stores.
Bits reduce(Reduction reduction, const Type& type, Bits old, Bits operand, Bits other, bool flushes);

}  // namespace tridiff::ptx
