// Looks in a module for the race that the simulator found in its PTX: two accesses that the IR's own waits, mbarriers
// and partitions leave unordered.
#pragma once

#include <optional>

#include "harness/triage/module_check.h"
#include "kernel/ttir/events.h"

namespace tridiff {

// The kind of race to look for.
struct RaceKind {
  ttir::AsyncUnit unit = ttir::AsyncUnit::None;  // that makes one of the accesses; None for two partitions' own threads
  bool is_in_global_memory = false;
};

// Of a simulated launch. Nothing if it ended in no race, or in one that the IR does not speak of, such as for lack of a
// fence.
std::optional<RaceKind> race_kind_of(const Outcome& simulated);

// The module is wrong if it has such a race.
ModuleVerdict check_races(const Case& c, RaceKind kind, const std::string& generic,
                          const std::vector<std::size_t>& passed);

}  // namespace tridiff
