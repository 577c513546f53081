// Running a case on backends, and judging what they did.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "harness/execute/testbed.h"
#include "kernel/model/model.h"
#include "reports/finding/failing_case.h"
#include "reports/store/finding.h"

namespace tridiff {

// One job on one backend.
struct Trial {
  Backend* backend;
  std::vector<std::size_t> sets;
  std::vector<Outcome> outcomes;        // for the first of `sets`
  std::optional<Failure> failure = {};  // the first
  int failures = 0;

  // It ran or compiled to the end, and nothing was wrong.
  bool passed() const {
    return !failure && std::ranges::count(outcomes, Outcome::Status::Skipped, &Outcome::status) == 0;
  }
};

// For a case that is expected to fail in this way.
inline TimeLimit time_limit_for(FailureKind kind) {
  return kind == FailureKind::Hang ? TimeLimit::Short : TimeLimit::Usual;
}

// `expected` is by input set.
Trial try_case(Backend& backend, const Job& job, const std::vector<Expectation>& expected);

// One case on all of a testbed's backends.
struct CaseTrials {
  std::vector<Expectation> expected;
  std::vector<Trial> trials;

  // The first failed trial on each side.
  std::vector<const Trial*> distinct_failures() const;
  FailingCase evidence(const Case& c, const Trial& failed) const;
  // Of the case's compilation; none if no compiler finished it.
  std::vector<std::string> features() const;
  // Adds to everything but the findings.
  void count_in(Summary& summary) const;
};

// The interpreter is slow, so unless `interpret_all` it takes only the first input set, one that may
// trap, and any that fails on a device. Throws UndefinedBehaviour if the case is not valid.
CaseTrials examine(const Testbed& testbed, const Case& c, bool interpret_all = false);

// With the testbed's toolchain, backends and device filled in.
Summary start_summary(const Testbed& testbed);

}  // namespace tridiff
