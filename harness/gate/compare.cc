#include "harness/gate/compare.h"

#include <algorithm>

#include "oracles/judge.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

// A round compiles anew and launches, on each side. Were both sides equally flaky, the odds that one
// fails in all of the first rounds and the other in none would be 1 in 64 at worst; so they are for
// six failures on one side before any on the other.
constexpr int kUnanimousRounds = 3;
constexpr int kConvincingFailures = 6;
constexpr int kMostRounds = 40;
constexpr std::size_t kLaunches = 32;

bool ran_out_of_time(const Trial& trial) {
  const Outcome& last = trial.outcomes.back();
  return last.status == Status::Hang || last.status == Status::CompileHang ||
         (last.status == Status::Skipped && last.log == "out of time");
}

bool have_same_code(const BySide<Trial>& trials) {
  const std::optional<Code>& baseline = trials[kBaseline].outcomes.front().code;
  const std::optional<Code>& candidate = trials[kCandidate].outcomes.front().code;
  return baseline && candidate && baseline->digest == candidate->digest;
}

std::string symptom(const Failure& failure) {
  return failure.signature.empty() ? std::string(name_of(failure.kind)) : fmt::format("{:.100}", failure.signature);
}

class Differential final : public Backend {
 public:
  Differential(Backend& own, Backend* other) : own_(own), other_(other) {}

  std::string_view name() const override { return own_.name(); }
  std::optional<Device> device() override { return own_.device(); }
  std::vector<std::string> passes() override { return own_.passes(); }
  bool can_sanitize() const override { return own_.can_sanitize(); }

  std::vector<Outcome> run(const Job& job) override {
    // Experiments and dumps are about this side alone.
    if (other_ == nullptr || job.sanitize || !job.keep_ir.empty() || !job.switches.environment.empty() ||
        !job.switches.skipped_passes.empty())
      return own_.run(job);
    const std::vector<Expectation> expected = expect_all(job.c);
    Trial trial = try_case(own_, job, expected);
    if (!trial.failure) return std::move(trial.outcomes);
    Trial control = try_case(*other_, job, expected);
    if (control.passed()) return std::move(trial.outcomes);
    // If both fail, nothing is left that is this side's own.
    return {control.failure ? Outcome{Status::Compiled} : std::move(control.outcomes.back())};
  }

 private:
  Backend& own_;
  Backend* other_;
};

}  // namespace

std::unique_ptr<Backend> make_differential(Backend& own, Backend* other) {
  return std::make_unique<Differential>(own, other);
}

TimeLimit Comparison::time_limit(bool confirming) const {
  if (hangs_) return confirming ? TimeLimit::Usual : TimeLimit::Short;
  return confirming ? TimeLimit::Long : TimeLimit::Usual;
}

BySide<Trial> Comparison::run(const Case& c, const std::vector<std::size_t>& sets,
                              const std::vector<Expectation>& expected) const {
  const auto attempt = [&](std::size_t side, bool confirming) {
    if (std::optional<Skip> skip = testbeds_.at(side)->why_not(backend(side), c))
      return Trial{&backend(side), sets, {Outcome::skipped(std::move(*skip))}};
    return try_case(backend(side), {c, sets, {}, time_limit(confirming)}, expected);
  };
  BySide<Trial> trials{attempt(kBaseline, false), attempt(kCandidate, false)};
  // A user's kernel may take both sides long to compile.
  if (!c.source && ran_out_of_time(trials[kBaseline]) == ran_out_of_time(trials[kCandidate])) return trials;
  for (const std::size_t side : {kBaseline, kCandidate}) {
    if (ran_out_of_time(trials.at(side))) trials.at(side) = attempt(side, true);
  }
  return trials;
}

std::optional<Difference> Comparison::repeat(std::size_t side, FailingCase failing, const Expectation& expected) const {
  const std::size_t other = 1 - side;
  Difference difference{Change::Undecided, std::move(failing)};
  const auto& [c, failure, on, results] = difference.failing;
  const bool ends_process = failure.needs_confirming() || c.options.debug;
  const std::vector<std::size_t> sets(backend(side).device() && !ends_process ? kLaunches : 1, 0);
  const auto attempt = [&](std::size_t which, bool confirming) {
    return try_case(backend(which), {c, sets, {}, time_limit(confirming)}, {expected});
  };
  // A hang has been confirmed already, and is slow to repeat.
  const bool hang = failure.kind == FailureKind::Hang;
  Tally& own = difference.tallies.at(side);
  Tally& others = difference.tallies.at(other);
  while (own.rounds < kMostRounds) {
    Trial control = attempt(other, false);
    // Neither a busy machine nor an earlier case may hide a regression.
    if (ran_out_of_time(control) || (control.failure && control.failure->needs_confirming()))
      control = attempt(other, true);
    if (is_skipped(control)) {
      difference.remark = fmt::format("the {} skips it: {}", kSideNames.at(other), control.outcomes.back().log);
      break;
    }
    own.failed += attempt(side, own.rounds == 0 && failure.needs_confirming() && !hang).failure ? 1 : 0;
    others.rounds = ++own.rounds;
    if (control.failure) {
      others.failed = 1;
      difference.change = Change::Both;
      if (side == kBaseline) difference.failing.failure = *control.failure;
      return difference;
    }
    if (own.failed == kConvincingFailures || (own.failed == own.rounds && (hang || own.rounds == kUnanimousRounds))) {
      difference.change = side == kCandidate ? Change::Regression : Change::Fixed;
      return difference;
    }
  }
  if (side == kBaseline) return {};
  if (difference.remark.empty()) {
    difference.remark =
        fmt::format("it recurred in {} of {} repeats, and never on the baseline", own.failed, own.rounds);
  }
  return difference;
}

std::vector<Difference> Comparison::differences(const Case& c, const std::vector<Expectation>& expected,
                                                const BySide<Trial>& trials) const {
  std::vector<Difference> found;
  const auto has = [&](Change change) { return std::ranges::count(found, change, &Difference::change) != 0; };
  const auto add = [&](std::optional<Difference> difference) {
    if (difference && !has(difference->change)) found.push_back(std::move(*difference));
  };
  const std::vector<std::size_t>& sets = trials[kBaseline].sets;
  for (std::size_t i = 0; i < sets.size() && (trials[kBaseline].failure || trials[kCandidate].failure); ++i) {
    BySide<std::optional<Failure>> failures;
    for (const std::size_t side : {kBaseline, kCandidate}) {
      const std::vector<Outcome>& outcomes = trials.at(side).outcomes;
      const std::optional<Failure>& first = trials.at(side).failure;
      const Trial& other = trials.at(1 - side);
      if (i < outcomes.size()) {
        failures.at(side) = judge(c, sets[i], expected[sets[i]], outcomes[i]);
      } else if (first && other.failure && i < other.outcomes.size()) {
        // It stopped early, perhaps at the one set that the other side gets wrong too.
        failures.at(side) = first->is_in_compiler()
                                ? judge(c, sets[i], expected[sets[i]], outcomes.back())
                                : try_case(backend(side), {c, {sets[i]}, {}, time_limit(false)}, expected).failure;
      }
    }
    const auto& [before, now] = failures;
    if (!before && !now) continue;
    const std::size_t side = now ? kCandidate : kBaseline;
    FailingCase failing = FailingCase::of(c, failures.at(side).value());
    const Trial& other = trials.at(1 - side);
    if (is_skipped(other) && i + 1 >= other.outcomes.size()) {
      if (now) add(Difference{Change::Undecided, failing, {}, "the baseline skips it: " + other.outcomes.back().log});
    } else if (before && now && before->looks_like(*now)) {
      add(Difference{Change::Both, failing});
    } else if (have_same_code(trials)) {
      add(Difference{Change::Both, failing, {}, "flaky: the sides differed, though their code is the same"});
    } else if (before && now) {
      std::optional<Difference> difference = Difference{Change::Both, failing};
      if (before->needs_confirming() && before->kind != FailureKind::Hang)
        difference = repeat(side, failing, expected[sets[i]]);
      if (difference->change == Change::Both)
        difference->remark = "the baseline fails in another way: " + symptom(*before);
      add(std::move(difference));
    } else if (!has(now ? Change::Regression : Change::Fixed)) {
      add(repeat(side, std::move(failing), expected[sets[i]]));
    }
  }
  return found;
}

}  // namespace tridiff
