// The user's own scripts in a gate: do they still run, and are their launches still right and as fast?
#pragma once

#include "harness/gate/gate.h"

namespace tridiff {

struct ScriptResults {
  std::int64_t done = 0;  // scripts that ran on both sides
  std::vector<OwnLaunch> launches;
  std::vector<Exposure> exposures;
  std::vector<Finding> findings;
  std::map<std::string, Files> folders;  // as in Changes
  std::vector<Notice> notices;
  std::vector<std::string> untested;
  std::vector<std::string> obstacles;

  void add_to(StoredCampaign& campaign, Changes& changes) const;
};

// Runs each on both sides. Nothing else may use the GPU meanwhile.
ScriptResults gate_scripts(BySide<const Testbed*> testbeds, const GateSettings& settings);

}  // namespace tridiff
