// A sweep: single ops and conversions over whole input ranges, on every backend.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "harness/sweep/sweep_cells.h"

namespace tridiff {

// The operations with one of these ops or families, and one of these types as an operand's or the
// result's. An empty list takes all. Throws BadInput for an unknown name, or if nothing is left.
std::vector<Operation> select_operations(const std::vector<std::string>& ops, const std::vector<std::string>& types);

struct SweepSettings {
  std::vector<Operation> operations;
  std::vector<Backend*> backends;  // of the testbed
  std::filesystem::path out;
  bool exhaustive = false;
  Explainer explain = {};
  // Called after each row, by one thread at a time. It may throw to end the sweep.
  std::function<void(std::size_t done, std::size_t all)> progress = {};
};

// Stores a finding for each cell that fails. Throws CannotTest.
SweepReport run_sweep(const Testbed& testbed, const SweepSettings& settings);

}  // namespace tridiff
