// The user's own scripts in a gate. An upgrade may break their launchers, which no case runs.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "reports/summary/gate.h"

namespace tridiff {

struct ScriptSettings {
  std::vector<std::string> scripts;
  double seconds = 1800;  // for each run
};

// Runs each on both of the report's toolchains, and adds what changed to it. Logs go below `folder`.
void gate_scripts(const ScriptSettings& settings, const std::filesystem::path& folder,
                  const std::function<bool()>& interrupted, GateReport& report);

}  // namespace tridiff
