#include "harness/execute/trial.h"

#include <algorithm>

#include "backends/core/image.h"
#include "oracles/judge.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

bool is_execution(const Outcome& outcome) {
  return outcome.status == Outcome::Status::Ran || outcome.status == Outcome::Status::Trapped;
}

}  // namespace

const Skip* Trial::skip() const {
  const auto skipped = std::ranges::find(outcomes, Outcome::Status::Skipped, &Outcome::status);
  return skipped == outcomes.end() ? nullptr : &skipped->skip;
}

void Trial::count_in(Summary& summary) const {
  summary.executions += std::ranges::count_if(outcomes, is_execution);
  Summary::BackendCounts& counts = summary.by_backend[std::string(backend->name())];
  ++(is_skipped() ? counts.skipped : counts.judged);
  if (skip() == nullptr) return;
  ++summary.skips[fmt::format("{}: {}", backend->name(), skip()->key())];
  ++summary.skip_reasons[fmt::format("{}: {}", backend->name(), skip_text())];
}

Trial try_case(Backend& backend, const Job& job, const std::vector<Expectation>& expected) {
  Trial trial{&backend, job.sets, backend.run(job)};
  for (std::size_t i = 0; i < trial.outcomes.size(); ++i) {
    std::optional<Failure> failure =
        judge_on(backend.name(), job.c, job.sets[i], expected[job.sets[i]], trial.outcomes[i]);
    if (!failure || trial.failures++ != 0) continue;
    failure->needs_long_limit = job.time_limit == TimeLimit::Long && !trial.outcomes[i].ran_out_of_time();
    trial.failure = std::move(failure);
  }
  return trial;
}

Trial try_offered(const Testbed& testbed, Backend& backend, const Job& job, const std::vector<Expectation>& expected) {
  if (std::optional<Skip> skip = testbed.why_not(backend, job.c))
    return {&backend, job.sets, {Outcome::skipped(*skip)}};
  return try_case(backend, job, expected);
}

std::vector<std::size_t> choose_sets(const Backend& backend, const std::vector<Expectation>& expected, Sets which) {
  std::vector<std::size_t> quiet;
  std::vector<std::size_t> trapping;
  for (std::size_t set = 0; set < expected.size(); ++set)
    (expected[set].traps.possible.empty() ? quiet : trapping).push_back(set);
  const bool takes_few = which != Sets::All && backend.is_interpreter();
  if (takes_few && quiet.empty()) quiet.push_back(trapping.front());
  if (takes_few) quiet.resize(1);
  if ((takes_few || which == Sets::FewTrapping) && !trapping.empty()) trapping = {trapping.back()};
  for (const std::size_t set : trapping) add_once(quiet, set);
  return quiet;
}

CaseTrials examine(const Testbed& testbed, const Case& c, std::vector<Expectation> expected, Sets which) {
  CaseTrials all{std::move(expected), {}};
  for (const auto& backend : testbed.backends()) {
    std::vector<std::size_t> sets = choose_sets(*backend, all.expected, which);
    for (const Trial& earlier : all.trials) {
      if (earlier.failure) add_once(sets, earlier.failure->set);
    }
    Job job{.c = c, .sets = sets, .can_wait = true};
    const auto may_trap = [&](std::size_t set) { return !all.expected[set].traps.possible.empty(); };
    // A case that the user names meets the driver's own traps, and so does one generated case in 16.
    if (which != Sets::All && !stable_hash(c.note).ends_with('0'))
      job.trapping =
          static_cast<std::size_t>(std::ranges::find_if_not(sets.rbegin(), sets.rend(), may_trap) - sets.rbegin());
    all.trials.push_back(try_offered(testbed, *backend, job, all.expected));
  }
  return all;
}

std::vector<const Trial*> CaseTrials::distinct_failures() const {
  std::vector<const Trial*> failed;
  for (const Trial& trial : trials) {
    const bool seen =
        !failed.empty() && failed.back()->backend->info().implementation == trial.backend->info().implementation;
    if (trial.failure && !seen) failed.push_back(&trial);
  }
  return failed;
}

FailingCase CaseTrials::failing_case(const Case& c, const Trial& failed) const {
  FailingCase failing{c, failed.failure.value(), std::string(failed.backend->name())};
  if (!failing.failure.mismatch) return failing;
  const Mismatch& mismatch = *failing.failure.mismatch;
  for (const Trial& trial : trials) {
    const auto i = static_cast<std::size_t>(std::ranges::find(trial.sets, failing.failure.set) - trial.sets.begin());
    if (&trial == &failed) {
      failing.results.emplace_back(trial.backend->name(), mismatch.actual);
    } else if (i < trial.outcomes.size() && trial.outcomes[i].status == Outcome::Status::Ran) {
      failing.results.emplace_back(
          trial.backend->name(),
          ImageLayout(c).read(trial.outcomes[i].image, mismatch.buffer, static_cast<std::size_t>(mismatch.index)));
    }
  }
  return failing;
}

std::vector<std::string> CaseTrials::features() const {
  for (const Trial& trial : trials) {
    if (!trial.outcomes.front().features.empty()) return trial.outcomes.front().features;
  }
  return {};
}

bool CaseTrials::is_judged() const {
  const bool only_compiles =
      std::ranges::all_of(trials, [](const Trial& each) { return each.backend->only_compiles(); });
  return std::ranges::any_of(trials, [&](const Trial& trial) {
    return trial.failure || (trial.passed() && (only_compiles || !trial.backend->only_compiles()));
  });
}

void CaseTrials::count_in(Summary& summary) const {
  ++summary.cases;
  summary.judged += is_judged() ? 1 : 0;
  bool ran = false;
  bool trapped = false;
  for (const Trial& trial : trials) {
    trial.count_in(summary);
    ran |= std::ranges::any_of(trial.outcomes, is_execution);
    trapped |= !trial.backend->is_interpreter() &&
               std::ranges::count(trial.outcomes, Outcome::Status::Trapped, &Outcome::status) != 0;
  }
  for (const Expectation& expectation : expected) {
    summary.written += ran ? expectation.written : 0;
    summary.tight += ran ? expectation.tight : 0;
  }
  summary.trapped += trapped ? 1 : 0;
  const std::vector<std::string> reached = features();
  if (!reached.empty()) ++summary.compiled;
  for (const std::string& feature : reached) ++summary.features[feature];
}

}  // namespace tridiff
