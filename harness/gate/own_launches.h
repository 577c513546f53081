// Pairs the launches that a script has made on the two sides, and decides what has changed for each.
#pragma once

#include "harness/scripts/recorder.h"

namespace tridiff {

struct LaunchPair {
  OwnLaunch row;
  BySide<const RecordedLaunch*> sides;  // one may be null
};

// The candidate's in their order, and then those that only the baseline has made. An autotuner's trial is among them
// only if it fails.
std::vector<LaunchPair> pair_launches(const std::string& script, BySide<std::span<const RecordedLaunch>> launches);

}  // namespace tridiff
