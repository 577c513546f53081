// The user's own scripts in a gate. An upgrade may break their launchers, which no case runs.
#pragma once

#include <functional>
#include <vector>

#include "harness/execute/testbed.h"
#include "reports/store/store.h"

namespace tridiff {

struct ScriptSettings {
  std::vector<std::string> scripts;
  double seconds = 1800;  // for each run
};

// Runs each on both sides, and adds what changed to the gate's campaign. `changes` gets the logs.
void gate_scripts(const ScriptSettings& settings, BySide<const Testbed*> testbeds,
                  const std::function<bool()>& interrupted, StoredCampaign& campaign, Changes& changes);

}  // namespace tridiff
