// Running a case on backends, and judging what they did.
#pragma once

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
  bool passed() const { return !failure && skip() == nullptr; }
  bool is_skipped() const { return !failure && !passed(); }
  bool ran_out_of_time() const { return outcomes.back().ran_out_of_time(); }
  // Null unless one of its launches was skipped.
  const Skip* skip() const;
  std::string skip_text() const { return skip()->text(backend->name()); }
  // Adds its executions and its skip.
  void count_in(Summary& summary) const;
};

// With this limit, the case of a failure and its variants have the time to finish.
inline TimeLimit time_limit_to_finish(const Failure& failure) {
  return failure.needs_long_limit ? TimeLimit::Long : TimeLimit::Usual;
}

// Runs a case with one input set, which is the failure's own or a variant of it.
inline Job rerun_of(const Case& c, const Failure& failure, Switches switches = {}) {
  return {c, {0}, std::move(switches), time_limit_to_finish(failure)};
}

// Whether it is a hang that may take the whole time limit to show.
inline bool is_time_out(const Failure& failure) {
  return failure.kind == FailureKind::Hang && !failure.needs_long_limit;
}

// For a case that is expected to fail in this way.
inline TimeLimit time_limit_for(const Failure& failure) {
  return is_time_out(failure) ? TimeLimit::Short : time_limit_to_finish(failure);
}

// `expected` is by input set.
Trial try_case(Backend& backend, const Job& job, const std::vector<Expectation>& expected);

// The same, but it is a skip if the toolchain or its target does not offer what the case needs.
Trial try_offered(const Testbed& testbed, Backend& backend, const Job& job, const std::vector<Expectation>& expected);

// Which of a case's input sets to run. The interpreter is slow, and a trap costs the device's process.
enum class Sets : std::uint8_t {
  All,
  FewInterpreted,  // the interpreter takes only the first, and one that may trap
  FewTrapping,     // likewise, and the other backends too take only one that may trap
};

// Those that may trap come last.
std::vector<std::size_t> choose_sets(const Backend& backend, const std::vector<Expectation>& expected, Sets which);

// One case on several backends.
struct CaseTrials {
  std::vector<Expectation> expected;
  std::vector<Trial> trials;

  // The first failed trial on each implementation.
  std::vector<const Trial*> distinct_failures() const;
  // With what each backend left in the wrong element.
  FailingCase failing_case(const Case& c, const Trial& failed) const;
  // Of the case's compilation; none if no compiler finished it.
  std::vector<std::string> features() const;
  // It failed, or its output was checked. That it compiles is enough only if none of the backends runs kernels.
  bool is_judged() const;
  // Adds to everything but the findings.
  void count_in(Summary& summary) const;
};

// On all of the testbed's backends. The interpreter also takes any input set that fails on another.
CaseTrials examine(const Testbed& testbed, const Case& c, std::vector<Expectation> expected,
                   Sets which = Sets::FewInterpreted);

}  // namespace tridiff
