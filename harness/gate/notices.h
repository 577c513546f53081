// What a gate reports about a case that is right on both sides.
#pragma once

#include <vector>

#include "harness/gate/compare.h"
#include "harness/gate/work.h"
#include "reports/summary/gate.h"

namespace tridiff {

// Grown costs, new skips and changed results. `c` is the work's case as it ran.
std::vector<Notice> notices_for(const Comparison& comparison, const Work& work, const Case& c,
                                const std::vector<Expectation>& expected, const BySide<Trial>& trials, bool is_private);

// The same for a launch of one of the user's kernels.
std::vector<Notice> notices_for(const OwnLaunch& launch, const std::string& subject);

}  // namespace tridiff
