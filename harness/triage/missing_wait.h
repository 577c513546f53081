// Checks that a module waits for its asynchronous ops before it uses their shared memory in another way.
#pragma once

#include "harness/triage/module_check.h"
#include "kernel/ttir/events.h"

namespace tridiff {

// The unit for which a simulated launch did not wait, if it ended in such a race in shared memory. None also for what
// check_waits() does not follow: mbarriers and fences.
ttir::AsyncUnit unit_in_race(const Outcome& simulated);

// The module is wrong if it lacks a wait for that unit.
ModuleVerdict check_waits(const Case& c, ttir::AsyncUnit unit, const std::string& generic,
                          const std::vector<std::size_t>& passed);

}  // namespace tridiff
