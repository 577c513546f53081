// Fills in one row of a sweep's table.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fuzzers/sweep/sweep_digest.h"
#include "harness/execute/trial.h"
#include "reports/summary/sweep.h"

namespace tridiff {

// The id of the known issue that accounts for a failed trial, if there is one.
using Explainer = std::function<std::optional<std::string>(const Case&, const Trial&)>;

// The smallest case that shows a cell's failure.
struct Reproducer {
  Case c;
  FailureKind kind;
};

struct SweptRow {
  SweepRow row;
  std::vector<std::optional<Reproducer>> reproducers = {};  // by backend
};

// Any number of threads may use one at once.
class Sweeper {
 public:
  // `target` says what the compiling backends offer. The interpreter is probed instead.
  Sweeper(std::vector<Backend*> backends, Target target, Explainer explain = {});

  SweptRow sweep(const Operation& operation);
  // For an operation that has a digest, on these backends; the others' cells are skipped.
  SweptRow exhaust(const Operation& operation, Blocks blocks, const std::vector<Backend*>& chosen);

  // Adds the counts so far.
  void count_in(Summary& summary) const;

 private:
  struct Batch;
  struct Result {
    SweepCell cell;
    std::optional<Reproducer> reproducer = {};
  };
  struct Shown {
    Case c;
    Trial trial;
  };
  struct Limits {
    DTypeSet refused;
    DTypeSet read_as_scalars;  // of those
  };

  Limits probe(Backend& backend);
  std::optional<std::string> refusal(const Backend& backend, const Case& c) const;
  Trial attempt(Backend& backend, const Case& c, const std::vector<Expectation>& expected);
  Result sweep_cell(Backend& backend, const Batch& batch);
  Result run_cell(Backend& backend, const Batch& batch);
  Result exhaust_cell(Backend& backend, const Operation& operation, Blocks blocks, std::int64_t& inputs);
  Shown shrink(const Batch& batch, std::size_t position, std::size_t tile, const Trial& failed);
  Shown shrink_crash(const Batch& batch, std::size_t tile, const Trial& failed);
  Result conclude(SweepCell cell, const std::vector<Shown>& examples) const;

  std::vector<Backend*> backends_;
  Target target_;
  Explainer explain_;
  std::map<const Backend*, Limits> limits_;

  mutable std::mutex mutex_;  // for the rest
  std::set<std::pair<const Backend*, std::string>> confirmed_;
  Summary counts_;
};

}  // namespace tridiff
