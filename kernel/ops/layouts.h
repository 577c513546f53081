#pragma once

#include "kernel/program/program.h"

namespace tridiff {

// Whether it is a convert_layout whose layout may be too large for its tile, so that one thread holds an element in
// several registers.
bool repeats_in_registers(const Program& program, const Statement& statement);

}  // namespace tridiff
