// Running one case on both sides of a gate, and deciding what has changed.
#pragma once

#include "harness/triage/match.h"
#include "reports/summary/gate.h"

namespace tridiff {

struct Difference {
  Change change;
  FailingCase failing;  // the baseline's failure if it is fixed, and otherwise the candidate's
  BySide<Tally> tallies = {};
  std::string remark = {};
};

// The two sides' backends of one name.
class Comparison {
 public:
  // `hangs` is for a case that is known to, and so gets shorter time limits.
  Comparison(BySide<const Testbed*> testbeds, std::size_t backend, bool hangs = false)
      : testbeds_(testbeds), backend_(backend), hangs_(hangs) {}

  Backend& backend(std::size_t side) const { return *testbeds_.at(side)->backends()[backend_]; }

  // A side that alone runs out of time gets a second try with more.
  BySide<Trial> run(const Case& c, const std::vector<std::size_t>& sets,
                    const std::vector<Expectation>& expected) const;

  // At most one of each change, since input sets may differ in that. A failure of one side alone is
  // repeated on both until chance is ruled out.
  std::vector<Difference> differences(const Case& c, const std::vector<Expectation>& expected,
                                      const BySide<Trial>& trials) const;

 private:
  TimeLimit time_limit(bool confirming) const;
  std::optional<Difference> repeat(std::size_t side, FailingCase failing, const Expectation& expected) const;

  BySide<const Testbed*> testbeds_;
  std::size_t backend_;
  bool hangs_;
};

// `own`, but that it fails only where `other` passes, so that reducing on it keeps a regression.
// With no `other` it is just `own`.
std::unique_ptr<Backend> make_differential(Backend& own, Backend* other);

inline bool is_skipped(const Trial& trial) { return !trial.failure && !trial.passed(); }

}  // namespace tridiff
