#include "harness/gate/gate.h"

#include <algorithm>
#include <future>
#include <numeric>

#include "harness/capture/reference.h"
#include "harness/gate/coverage.h"
#include "harness/gate/ledger.h"
#include "harness/gate/notices.h"
#include "kernel/program/own_source.h"
#include "kernel/program/verify.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using namespace std::chrono_literals;
using Status = Outcome::Status;

// For blaming the regression in hand, once the time for reducing is over.
constexpr double kGraceSeconds = 30;

// A trap costs the device's process and the interpreter is slow, so only the user's own cases run
// all their input sets everywhere.
std::vector<std::size_t> sets_for(const Work& work, const Backend& backend, const std::vector<Expectation>& expected) {
  std::vector<std::size_t> quiet;
  std::vector<std::size_t> trapping;
  for (std::size_t set = 0; set < expected.size(); ++set)
    (expected[set].traps.possible.empty() ? quiet : trapping).push_back(set);
  if (work.suite != Suite::User && trapping.size() > 1) trapping.resize(1);
  if (work.suite != Suite::User && backend.is_interpreter() && quiet.size() > 1) quiet.resize(1);
  quiet.insert(quiet.end(), trapping.begin(), trapping.end());
  return quiet;
}

BySide<std::optional<KnownIssues>> probe_known(BySide<const Testbed*> testbeds, const std::vector<KnownIssue>& issues) {
  BySide<std::optional<KnownIssues>> known;
  for (const std::size_t side : {kBaseline, kCandidate}) known.at(side).emplace(*testbeds.at(side), issues);
  return known;
}

class Gate {
 public:
  Gate(BySide<const Testbed*> testbeds, const std::function<std::unique_ptr<Agenda>(Target)>& plan,
       const GateSettings& settings)
      : testbeds_(testbeds),
        settings_(settings),
        known_(probe_known(testbeds, settings.known)),
        ledger_(testbeds, {&*known_[kBaseline], &*known_[kCandidate]}, settings.known, settings.folder) {
    Target target = common_target(testbeds);
    for (const std::optional<KnownIssues>& known : known_) {
      for (const Pattern& pattern : known->to_avoid()) {
        if (std::ranges::count(target.avoid, pattern) == 0) target.avoid.push_back(pattern);
      }
    }
    agenda_ = plan(target);
    report_.summary = start_summary(*testbeds[kCandidate]);
    report_.summary.seed = agenda_->seed;
    report_.arch = target.name;
    for (const std::size_t side : {kBaseline, kCandidate})
      report_.sides.at(side).toolchain = testbeds.at(side)->toolchain();
    for (const std::string& name : report_.summary.backends) report_.backends.push_back({name, 0, 0});
  }

  GateReport run() {
    const Testbed& testbed = *testbeds_[kCandidate];
    const Stopwatch clock;
    const auto compare = [&] {
      parallel_for(testbed.lanes(), testbed.lanes(), [&](std::size_t) {
        guarded([&] {
          while (!must_stop() && clock.seconds() < settings_.seconds) {
            const std::optional<Work> work = agenda_->next();
            if (!work) break;
            examine(*work);
          }
        });
      });
    };
    watch(compare, std::numeric_limits<double>::infinity(), [&] {
      const std::scoped_lock lock(mutex_);
      return fmt::format("{:.0f} s: {} on both sides, {} with a regression", clock.seconds(),
                         counted(report_.summary.cases, "case"), regressed_.size());
    });

    const Stopwatch reducing;
    const auto stop = [&] { return must_stop() || reducing.seconds() >= settings_.reduce_seconds; };
    watch([&] { guarded([&] { ledger_.triage(stop); }); }, settings_.reduce_seconds + kGraceSeconds,
          [&] { return fmt::format("{:.0f} s: reducing the regressions", clock.seconds()); });
    report_.findings = ledger_.finish();
    report_.summary.seconds = clock.seconds();
    state_coverage(report_, testbeds_, *agenda_, coverage_);
    const bool interrupted = settings_.interrupted();
    if (interrupted) report_.obstacles.emplace_back("It was interrupted.");
    if (!failed_ && !interrupted) state_obstacles(report_, testbeds_, *agenda_, coverage_, settings_);
    return std::move(report_);
  }

 private:
  bool must_stop() const { return failed_ || settings_.interrupted(); }

  // An error in one thread ends all, and the verdict says so.
  void guarded(const std::function<void()>& work) {
    try {
      work();
    } catch (const Cancelled&) {
      return;
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      if (!failed_.exchange(true)) report_.obstacles.push_back(fmt::format("It ended early: {}", error.what()));
    }
  }

  void watch(const std::function<void()>& work, double seconds, const std::function<std::string()>& status) const {
    const Stopwatch clock;
    std::future<void> done = std::async(std::launch::async, work);
    for (int tick = 1; done.wait_for(100ms) != std::future_status::ready; ++tick) {
      for (const Testbed* testbed : testbeds_) testbed->set_cancelled(must_stop() || clock.seconds() > seconds);
      if (tick % 10 == 0) settings_.progress(status());
    }
    for (const Testbed* testbed : testbeds_) testbed->set_cancelled(false);
    done.get();
  }

  void examine(const Work& work) {
    std::optional<SweepWork> sweep;
    const bool runs = !std::ranges::all_of(testbeds_[kCandidate]->backends(), &Backend::only_compiles);
    if (work.suite == Suite::Sweeps && runs) sweep.emplace(work);
    std::vector<Expectation> expected;
    try {
      verify(work.c);
      expected = expect_all(sweep ? sweep->whole(false) : work.c);
    } catch (const BadInput&) {
      if (work.suite != Suite::Fresh) throw;
      const std::scoped_lock lock(mutex_);
      ++report_.summary.invalid;
      return;
    }
    bool tested = false;
    bool holds = !work.c.source || holds_output(work.c);
    for (std::size_t b = 0; b < report_.backends.size(); ++b) {
      if (is_unjudged(work.c)) {
        const Work held{work.suite, work.name, with_reference(*testbeds_[kBaseline]->backends()[b], work.c)};
        tested |= examine_on(b, held, nullptr, expect_all(held.c));
        holds &= holds_output(held.c);
      } else {
        tested |= examine_on(b, work, sweep ? &*sweep : nullptr, expected);
      }
    }
    const std::scoped_lock lock(mutex_);
    ++report_.summary.cases;
    ++coverage_.done[work.suite];
    for (const Expectation& expectation : expected) {
      report_.summary.written += expectation.written;
      report_.summary.tight += expectation.tight;
    }
    if (!tested && work.suite == Suite::User)
      report_.obstacles.push_back(fmt::format("Neither side can run {}.", work.name));
    if (tested && !holds)
      report_.obstacles.push_back(fmt::format("Nothing that {} writes can be compared.", work.name));
  }

  // Returns whether either side took the case.
  bool examine_on(std::size_t b, const Work& work, const SweepWork* sweep, const std::vector<Expectation>& expected) {
    const Comparison comparison(testbeds_, b, work.hangs);
    const Case c = sweep != nullptr ? sweep->whole(comparison.backend(kCandidate).is_interpreter()) : work.c;
    const BySide<Trial> trials = comparison.run(c, sets_for(work, comparison.backend(kCandidate), expected), expected);
    const auto& [baseline, candidate] = trials;
    const bool images =
        baseline.outcomes.front().status == Status::Ran && candidate.outcomes.front().status == Status::Ran;
    // A sweep that fails on both sides is still compared in the elements that the baseline gets right.
    const bool mostly_right = sweep != nullptr && images && baseline.failure &&
                              baseline.failure->kind == FailureKind::WrongResult &&
                              2 * baseline.failure->mismatch.value().count < c.buffers.back().size;
    bool hides = false;
    std::vector<Difference> differences;
    if (sweep != nullptr && (baseline.failure || candidate.failure)) {
      differences = sweep_differences(
          comparison,
          images ? sweep->narrowed(expected.front(), baseline.outcomes.front().image, candidate.outcomes.front().image)
                 : std::vector{work.c});
    }
    // The smaller cases stand in for a sweep only if they show what it shows.
    const Change shown = !baseline.failure ? Change::Regression : !candidate.failure ? Change::Fixed : Change::Both;
    if (std::ranges::count(differences, shown, &Difference::change) == 0)
      std::ranges::move(comparison.differences(c, expected, trials), std::back_inserter(differences));
    for (const Difference& difference : differences) {
      const bool explained = ledger_.record(work, b, difference);
      hides |= difference.change == Change::Both && !explained && !mostly_right;
      const std::scoped_lock lock(mutex_);
      if (difference.change == Change::Regression) regressed_.insert(work.label());
    }
    const bool stored = work.suite == Suite::User || work.suite == Suite::Corpus;
    for (const std::size_t side : {kBaseline, kCandidate}) {
      const Trial& other = trials.at(1 - side);
      if (stored && is_skipped(trials.at(side)) && !is_skipped(other) && other.failures < std::ssize(other.outcomes))
        ledger_.record_refusal(work, b, side, trials.at(side).outcomes.back().log);
    }
    count(b, work, trials, hides, notices_for(comparison, work, c, expected, trials));
    return !is_skipped(baseline) || !is_skipped(candidate);
  }

  static std::vector<Difference> sweep_differences(const Comparison& comparison, const std::vector<Case>& cases) {
    std::vector<Difference> all;
    for (const Case& c : cases) {
      const std::vector<Expectation> expected = expect_all(c);
      std::ranges::move(comparison.differences(c, expected, comparison.run(c, {0}, expected)), std::back_inserter(all));
    }
    return all;
  }

  void count(std::size_t b, const Work& work, const BySide<Trial>& trials, bool hides,
             const std::vector<Notice>& notices) {
    const std::scoped_lock lock(mutex_);
    report_.notices.insert(report_.notices.end(), notices.begin(), notices.end());
    GateReport::Progress& progress = report_.backends[b];
    // The known issues' cases are there to fail, and say little about anything else.
    if (work.suite != Suite::Known || agenda_->suites.size() == 1) {
      progress.of = progress.of.value() + 1;
      progress.done += hides || std::ranges::any_of(trials, is_skipped) ? 0 : 1;
    }
    coverage_.hiding += hides ? 1 : 0;
    const bool compiled =
        std::ranges::all_of(trials, [](const Trial& trial) { return trial.outcomes.front().code.has_value(); });
    for (const std::size_t side : {kBaseline, kCandidate}) {
      const Trial& trial = trials.at(side);
      if (is_skipped(trial))
        ++report_.sides.at(side).skips[fmt::format("{}: {}", progress.name, trial.outcomes.back().log)];
      if (compiled) report_.sides.at(side).compile_seconds += trial.outcomes.front().code->seconds;
      report_.summary.executions += std::ranges::count_if(trial.outcomes, [](const Outcome& outcome) {
        return outcome.status == Status::Ran || outcome.status == Status::Trapped;
      });
    }
    if (!compiled) return;
    ++report_.kernels;
    if (trials[kBaseline].outcomes.front().code->digest == trials[kCandidate].outcomes.front().code->digest) return;
    ++report_.kernels_differ;
    // With several CTAs, one Triton may give other code each time.
    coverage_.code_changed |= work.c.options.num_ctas == 1;
  }

  BySide<const Testbed*> testbeds_;
  const GateSettings& settings_;
  BySide<std::optional<KnownIssues>> known_;
  Ledger ledger_;
  std::unique_ptr<Agenda> agenda_;
  std::atomic<bool> failed_ = false;
  std::mutex mutex_;  // for the rest
  GateReport report_;
  Coverage coverage_;
  std::set<std::string> regressed_;
};

}  // namespace

void require_different(const Toolchain& baseline, const Toolchain& candidate) {
  if (baseline.fingerprint != candidate.fingerprint) return;
  throw CannotTest(
      "the baseline and the candidate are the same toolchain (Triton {}, fingerprint {}); add --allow-same if that is "
      "meant",
      baseline.triton_version, baseline.fingerprint);
}

GateReport run_gate(BySide<const Testbed*> testbeds, const std::function<std::unique_ptr<Agenda>(Target)>& plan,
                    const GateSettings& settings) {
  return Gate(testbeds, plan, settings).run();
}

}  // namespace tridiff
