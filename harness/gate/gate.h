// A gate: the same work on a baseline and a candidate, and what has changed between them.
#pragma once

#include <filesystem>
#include <functional>

#include "harness/gate/work.h"
#include "reports/summary/gate.h"

namespace tridiff {

struct GateSettings {
  std::filesystem::path folder;  // for the findings
  std::vector<KnownIssue> known = {};
  double seconds = std::numeric_limits<double>::infinity();  // for handing out work
  double reduce_seconds = 120;                               // after that; 0 without the toolchains
  std::uint64_t least_cases = 50;                            // to be compared on each backend
  bool allow_same = false;
  // Called about once a second.
  std::function<void(const std::string&)> progress = [](const std::string&) {};
  std::function<bool()> interrupted = [] { return false; };
};

// Throws CannotTest if nothing tells them apart.
void require_different(const Toolchain& baseline, const Toolchain& candidate);

// The testbeds have the same backends. `plan` gets what both offer, less their known issues.
// What goes wrong once cases run is an obstacle in the report, which keeps all that was found.
GateReport run_gate(BySide<const Testbed*> testbeds, const std::function<std::unique_ptr<Agenda>(Target)>& plan,
                    const GateSettings& settings);

}  // namespace tridiff
