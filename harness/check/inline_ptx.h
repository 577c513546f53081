// Gives the model the results of tl.inline_asm_elementwise, by running its PTX in the simulator.
#pragma once

#include <map>
#include <optional>

#include "backends/simulator/simulator.h"
#include "kernel/model/frame.h"

namespace tridiff {

class InlinePtx {
 public:
  // For an opaque statement that has just run. It sets those results whose operands are exact, unless the PTX is
  // approximate, or depends on the thread that runs it.
  void run(Frame& frame, const Statement& statement, int capability);

 private:
  std::map<const Statement*, std::optional<ptx::Kernel>> kernels_;
};

}  // namespace tridiff
