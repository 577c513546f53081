// What a gate reports about a case that is right on both sides.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/gate/compare.h"
#include "harness/gate/work.h"
#include "reports/gate.h"

namespace tridiff {

// The first element whose bits differ between the sides. Those that may differ from launch to launch
// do not count.
std::optional<std::string> changed_result(const Case& c, const std::vector<Expectation>& expected,
                                          const BySide<Trial>& trials);

// The costs of a kernel that grew both by a factor and by an amount that matters.
std::vector<Notice> grown_costs(const std::string& subject, const Code& before, const Code& now);

// All that there is to say of `c`, which is the work's case as it ran.
std::vector<Notice> notices_for(const Comparison& comparison, const Work& work, const Case& c,
                                const std::vector<Expectation>& expected, const BySide<Trial>& trials);

}  // namespace tridiff
