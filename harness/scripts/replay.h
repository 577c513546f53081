// Has a script's process launch both sides' machine code on the GPU, on the inputs of the launch that it has just made.
// backends/workers/capturing/tridiff_replay.py is the other end.
#pragma once

#include "harness/check/judge_launch.h"
#include "reports/store/own_launch.h"

namespace tridiff {

// The headers of the two messages that describe a launch, as ScriptKernel and ScriptLaunch read them.
struct Described {
  std::string kernel;
  std::string launch;
};

// The baseline's launch as it would be on the tensors of the candidate's, and with its floats. Both must have the same
// pairing_key(). `launch` is the candidate's.
Described on_tensors_of(const ScriptLaunch& launch, const Described& candidate, const Described& baseline);

// The same for launches that can stand in for each other: their tensors have the same names, types, layouts and
// aliasing, and their integers the same values. Tile sizes and grids may differ, as they do after autotuning.
std::string pairing_key(const ScriptLaunch& launch);

struct Replayed {
  BitsChange bits;
  Timing timing;
};

// Without `slower_by`, nothing is timed.
Replayed replay_sides(const BySide<Described>& sides, const ScriptLaunch& candidate, Script& script,
                      std::optional<double> slower_by);

}  // namespace tridiff
