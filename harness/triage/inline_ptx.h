// Lets the model run a module's inline PTX, by handing it to the simulator.
#pragma once

#include "kernel/program/program.h"

namespace tridiff {

// Makes each ttir::kInlinePtx of the program runnable. Running one throws BadInput unless each of its results depends
// only on its operands, and is the same on any GPU.
void simulate_inline_ptx(Program& program);

}  // namespace tridiff
