// Searches for an order of a cell's atomic updates, where only some of their old values are known.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "kernel/model/memory.h"

namespace tridiff {

struct SeenUpdate {
  AtomicUpdate update;
  std::optional<Bits> old;  // what it found in the cell, if the kernel stored that
};

enum class OrderSearch : std::uint8_t { Found, Impossible, GaveUp };

// Whether some order leads from `initial` to `last` and gives the known old values. The problem is as hard as subset
// sum, so the search gives up after a fixed number of steps; those suffice for any 9 updates, and for many more if they
// are alike. It also gives up where only an order through a NaN or a flushed fp32 subnormal might do.
OrderSearch search_order(DType type, Bits initial, Bits last, std::span<const SeenUpdate> updates);

// Where the hardware is free: a NaN's bits and order, and the flushing of an fp32 subnormal.
bool has_unspecified_arithmetic(DType type, Bits bits);

}  // namespace tridiff
