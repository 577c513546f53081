// What a gate reports about a case that is right on both sides.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/trial.h"
#include "reports/gate.h"

namespace tridiff {

// The first element whose bits differ between the sides. Those that may differ from launch to launch
// do not count.
std::optional<std::string> changed_result(const Case& c, const std::vector<Expectation>& expected,
                                          const BySide<Trial>& trials);

// The costs of a kernel that grew both by a factor and by an amount that matters.
std::vector<Notice> grown_costs(const std::string& subject, const Code& before, const Code& now);

}  // namespace tridiff
