// Fills in one row of a sweep's table.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuzzers/sweep/sweep_digest.h"
#include "harness/triage/executor.h"
#include "reports/summary/sweep.h"

namespace tridiff {

struct SweptRow {
  SweepRow row;
  // By backend: the smallest case that shows the cell's failure, with a finding that is yet to get the cell's name.
  std::vector<std::optional<FailureRecord>> failures = {};
  CaseResult result = {};  // the counts, and any other failure that happened on the way
};

// Any number of threads may use one at once.
class Sweeper {
 public:
  // The backends are the testbed's, or stand for them. It learns which of the operations' types an interpreter takes.
  Sweeper(const Testbed& testbed, std::vector<Backend*> backends, const ActiveIssues& known,
          const std::vector<Operation>& operations);

  // What went wrong while it learned that.
  const std::vector<FailureRecord>& probe_failures() const { return probe_failures_; }

  SweptRow sweep(const Operation& operation) const;
  // For an operation that has a digest. The cells of backends without a device are skipped, unless `on_any_backend`.
  SweptRow exhaust(const Operation& operation, Blocks blocks, bool on_any_backend = false) const;

 private:
  class Row;
  struct Limits {
    DTypeSet refused;
    DTypeSet read_as_scalars;  // of those
  };

  Limits probe(Backend& backend, const std::vector<Operation>& operations);

  const Testbed& testbed_;
  std::vector<Backend*> backends_;
  const ActiveIssues& known_;
  std::map<const Backend*, Limits> limits_;
  std::vector<FailureRecord> probe_failures_;
};

}  // namespace tridiff
