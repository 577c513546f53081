// A gate: the same work on a baseline and a candidate, and what has changed between them.
#pragma once

#include <functional>

#include "harness/gate/work.h"
#include "harness/pipeline/pipeline.h"
#include "harness/scripts/run.h"

namespace tridiff {

struct GateScript {
  UserScript script;
  bool must_launch = true;  // a Triton kernel that is judged
};

struct GateSettings {
  std::vector<KnownIssue> known = {};
  double seconds = kForever;       // for handing out work
  double reduce_seconds = 120;     // after that; 0 without the toolchains
  std::uint64_t least_cases = 50;  // to be compared on each backend
  bool allow_same = false;
  bool share_captured = false;
  std::vector<GateScript> scripts = {};
  double script_seconds = 1800;             // for each run
  double budget = 0.25;                     // seconds for the model, in each launch of a script
  bool has_cases = true;                    // or else it has only scripts
  std::vector<std::string> obstacles = {};  // that the command line knows of
  std::vector<Waiver> waivers = {};
  GateRecord record = {};  // as far as the command line fills it in: `bundle`, `fail_on`, `slower_by` and `untested`
  Console console = {};
};

// Throws CannotTest if nothing tells them apart.
void require_different(const Toolchain& baseline, const Toolchain& candidate);

// Gets what both sides offer, less their known issues.
using Planner = std::function<std::unique_ptr<Agenda>(Target)>;

// The testbeds have the same backends. What goes wrong once cases run is an obstacle of the campaign, which keeps all
// that was found.
StoredCampaign run_gate(BySide<const Testbed*> testbeds, Store& store, const Planner& plan,
                        const GateSettings& settings);

}  // namespace tridiff
