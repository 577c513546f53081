// Finds the first stage of the compiler after which a case is wrong, by running it at each. docs/design.md.
#pragma once

#include "backends/core/compiler.h"
#include "reports/finding/folder.h"

namespace tridiff {

struct LadderResult {
  // Its stage is Unknown unless one was proved, and its evidence then says what stood in the way.
  Blame blame;
  Proof proof = {};
  std::string pass = {};  // for the stage Pass, if it is one pass
  std::string op = {};    // for the stage Lowering, if it is known
  // Nothing is wrong up to and with the PTX. That proves ptxas wrong if a device must give the simulator's bits.
  bool is_ptx_right = false;
  bool is_ptx_determined = false;
  bool has_steps = true;  // the compiler could be watched, as that of a bundle cannot
};

enum class Depth : std::uint8_t {
  Stage,
  Culprit,  // also the op whose lowering is wrong, or LLVM's pass, which takes more compilations
};

// For a failure at run time, of a case with one input set that `compiler` compiles.
LadderResult climb_ladder(Compiler& compiler, const FailingCase& failing, Depth depth = Depth::Culprit);

// For a crash or a hang of the compiler: where it happens when each pass runs by itself. Nothing if it does not.
std::optional<LadderResult> locate_crash(Compiler& compiler, const Job& job, const Failure& crash);

}  // namespace tridiff
