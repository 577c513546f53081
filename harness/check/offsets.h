// Offsets that are computed in int32, and wrap before they are added to a pointer.
#pragma once

#include "kernel/model/frame.h"

namespace tridiff {

// By value: whether it reaches an address through nothing but sums, products and moves. A hash, which is meant to wrap,
// does so only through a remainder, a mask or a shift.
std::vector<bool> find_offsets(const Program& program);

// Whether some element of a statement that has just run has wrapped in int32. With `spoils`, those become undefined.
bool offset_wraps(Frame& frame, const Statement& statement, bool spoils);

}  // namespace tridiff
