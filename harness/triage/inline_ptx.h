// Lets the model run a module's inline PTX, by handing it to the simulator.
#pragma once

#include "kernel/model/frame.h"

namespace tridiff {

// For a statement with the attributes "text", "constraints" and "pack". Throws BadInput unless each of its results
// depends only on its operands, and is the same on any GPU.
void run_inline_ptx(Frame& frame, const Statement& s);

// Makes each ttir::kInlinePtx of the program run in that way.
void simulate_inline_ptx(Program& program);

}  // namespace tridiff
