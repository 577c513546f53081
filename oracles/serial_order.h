// Whether some order of a cell's atomic updates explains the old values that they returned.
#pragma once

#include <span>

#include "kernel/numbers/dtype.h"

namespace tridiff {

// An update that found `before` in the cell, and so left `after`.
struct Transition {
  Bits before;
  Bits after;
};

// Such an order is a trail from `initial` to `last` that takes every transition once. By Euler's
// theorem one exists if the transitions are connected and their counts balance at every value, so
// this takes close to linear time.
bool has_serial_order(Bits initial, Bits last, std::span<const Transition> transitions);

}  // namespace tridiff
