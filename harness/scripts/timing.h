// Decides from measured times whether a launch has become slower. docs/gate.md has the method.
#pragma once

#include <functional>

#include "reports/store/own_launch.h"

namespace tridiff {

// The seconds that each side took, one right after the other.
using Round = BySide<double>;

// Measures more and more rounds until it can tell whether the candidate takes over `slower_by` percent more time.
Timing time_sides(const std::function<std::vector<Round>(int rounds)>& measure, double slower_by);

}  // namespace tridiff
