// The ways in which Hopper may sum a dot. Each gives one result for any operands; docs/semantics.md explains them.
#pragma once

#include <unordered_map>
#include <vector>

#include "kernel/model/tile.h"
#include "kernel/program/program.h"

namespace tridiff {

struct DotOrder {
  // Of the instruction's operands, to which narrower ones are converted; 0 for a chain of fused multiply-adds.
  int operand_bits = 0;
  // Four threads each hold this many neighbours along K, which is Triton's kWidth; 0 if K is taken in order.
  std::size_t neighbours = 0;
  // An instruction takes two registers from each thread: one from each of two runs of neighbours, or both from one run.
  bool takes_two_runs = false;
  bool rounds_to_tf32 = false;  // and does not just drop the low bits
};

using DotOrders = std::unordered_map<const Statement*, DotOrder>;

// Each combination of orders for the program's first two dots, the likeliest first. The other dots, and those whose
// order is not known, are left to the general bound. Empty if all are.
std::vector<DotOrders> hopper_order_choices(const Program& program);

// Narrows each element of the dot's `result` to its value in this order, where all that it depends on is exact.
// `start` is the accumulator, or null.
void sum_in_order(const DotOrder& order, const Type& a_type, const Tile& a, const Type& b_type, const Tile& b,
                  const Tile* start, Tile& result);

}  // namespace tridiff
