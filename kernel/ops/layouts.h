#pragma once

#include "kernel/program/program.h"

namespace tridiff {

// Whether the layout that these attributes of convert_layout describe may be too large for a tile of this shape, so
// that one thread holds an element in several registers.
bool repeats_in_registers(const Attrs& attrs, Shape shape);

}  // namespace tridiff
