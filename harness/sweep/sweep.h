// A sweep: single ops and conversions over whole input ranges, on every backend.
#pragma once

#include <string>
#include <vector>

#include "harness/pipeline/pipeline.h"
#include "harness/sweep/sweep_cells.h"

namespace tridiff {

// The operations with one of these ops or families, and one of these types as an operand's or the
// result's. An empty list takes all. Throws BadInput for an unknown name, or if nothing is left.
std::vector<Operation> select_operations(const std::vector<std::string>& ops, const std::vector<std::string>& types);

struct SweepSettings {
  std::vector<Operation> operations;
  std::vector<Backend*> backends;  // of the testbed
  bool exhaustive = false;
  std::vector<KnownIssue> known = {};
  Console console = {};
};

struct SweepResults {
  StoredCampaign campaign;
  SweepTable table;  // complete if the campaign is finished
};

// Each cell that fails is a finding. Throws BadInput or CannotTest.
SweepResults run_sweep(const Testbed& testbed, Store& store, const SweepSettings& settings);

}  // namespace tridiff
