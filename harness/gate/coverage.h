// What a gate left untested, and whether the rest is enough for a verdict.
#pragma once

#include <cstdint>
#include <map>

#include "harness/gate/gate.h"

namespace tridiff {

struct Coverage {
  std::map<Suite, std::int64_t> done;  // cases
  bool code_changed = false;           // in a kernel that always compiles alike

  std::int64_t done_of(Suite suite) const { return done.contains(suite) ? done.at(suite) : 0; }
};

// Fills in the gate's suites and what is untested, and completes its notices.
void state_coverage(StoredCampaign& campaign, BySide<const Testbed*> testbeds, const Agenda& agenda,
                    const Coverage& coverage);

// For a gate that ran to its end: adds an obstacle if too little ran, or if the sides turned out to be the same.
void state_obstacles(StoredCampaign& campaign, BySide<const Testbed*> testbeds, const Agenda& agenda,
                     const Coverage& coverage, const GateSettings& settings);

}  // namespace tridiff
