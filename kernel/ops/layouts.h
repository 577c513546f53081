#pragma once

#include "kernel/program/program.h"

namespace tridiff {

// Whether it is a convert_layout whose layout may be too large for its tile, so that one thread holds an element in
// several registers.
bool repeats_in_registers(const Program& program, const Statement& statement);

// The attributes of a blocked layout with one element in each thread.
Attrs plain_layout(std::size_t rank, std::int64_t num_warps);

}  // namespace tridiff
