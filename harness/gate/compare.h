// The gate's judge: it runs one case on both sides, and decides what has changed.
#pragma once

#include "harness/gate/work.h"
#include "harness/triage/probe.h"

namespace tridiff {

// What a gate knows of one of its sides.
struct GateSide {
  const Testbed* testbed;
  ActiveIssues known = {};
};

// One piece of work on the two sides' backends of one name.
class Comparison {
 public:
  // `issue` is the known issue whose own case the work is, if it is one.
  Comparison(const BySide<GateSide>& sides, std::size_t backend, const Work& work, const KnownIssue* issue = nullptr)
      : sides_(sides), backend_(backend), work_(work), issue_(issue) {}

  Backend& backend(std::size_t side) const { return *sides_.at(side).testbed->backends()[backend_]; }

  // A side that alone runs out of time gets more.
  BySide<Trial> run(const Case& c, const std::vector<std::size_t>& sets,
                    const std::vector<Expectation>& expected) const;

  // Records how the trials differ: at most once for each kind of change, since input sets may differ in that.
  void compare(const Case& c, const std::vector<Expectation>& expected, const BySide<Trial>& trials);
  // Records that one side skips a case which the other runs.
  void compare_skips(const BySide<Trial>& trials);

  // Each has a `difference`.
  std::vector<FailureRecord>& records() { return records_; }
  bool has(Change change) const;
  // Both sides failed before they had any output, or with most of it wrong, so the case shows little of the candidate.
  bool lacks_output() const { return lacks_output_; }

 private:
  // Repeats a failure of that side on both, until chance is ruled out. Nothing if the baseline's does not recur.
  std::optional<Difference> repeat(std::size_t side, FailingCase& failing);
  void compare_one_sided(std::size_t side, FailingCase failing, std::string remark = {});
  void compare_shared(const FailingCase& failing, const Failure& before, const std::optional<Failure>& excess);
  // For a case in which both sides are wrong, and the candidate was also wrong where the baseline is right.
  void compare_excess(FailingCase failing);

  // `backend` is that side's, or stands for it.
  KnownMatch match(Backend& backend, const FailingCase& failing, std::size_t whose_issues,
                   std::size_t side = kCandidate);
  void record(FailureRecord record, Difference difference);

  const BySide<GateSide>& sides_;
  std::size_t backend_;
  const Work& work_;
  const KnownIssue* issue_;
  std::vector<FailureRecord> records_;
  std::vector<FailingCase> met_on_the_way_;  // other failures of the candidate, while one was repeated or matched
  bool lacks_output_ = false;
};

}  // namespace tridiff
