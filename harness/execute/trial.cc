#include "harness/execute/trial.h"

#include <algorithm>

#include "backends/core/image.h"
#include "oracles/judge.h"

namespace tridiff {

Trial try_case(Backend& backend, const Job& job, const std::vector<Expectation>& expected) {
  Trial trial{&backend, job.sets, backend.run(job)};
  for (std::size_t i = 0; i < trial.outcomes.size(); ++i) {
    std::optional<Failure> failure =
        judge_on(backend.name(), job.c, job.sets[i], expected[job.sets[i]], trial.outcomes[i]);
    if (failure && trial.failures++ == 0) trial.failure = std::move(failure);
  }
  return trial;
}

CaseTrials examine(const Testbed& testbed, const Case& c, bool interpret_all) {
  CaseTrials verdict{expect_all(c), {}};
  const auto is_quiet = [&](std::size_t set) { return verdict.expected[set].traps.possible.empty(); };
  // A trap costs the device's process, so those sets come last.
  std::vector<std::size_t> all = c.all_sets();
  std::ranges::sort(all, {}, [&](std::size_t set) { return std::pair(!is_quiet(set), set); });
  std::vector<std::size_t> few{all.front()};
  const auto also = [&](std::size_t set) {
    if (std::ranges::count(few, set) == 0) few.push_back(set);
  };
  if (!is_quiet(all.back())) also(all.back());
  for (const auto& backend : testbed.backends()) {
    if (std::optional<Skip> skip = testbed.why_not(*backend, c)) {
      verdict.trials.push_back({backend.get(), all, {Outcome::skipped(std::move(*skip))}});
      continue;
    }
    const bool config = backend->is_interpreter() && !interpret_all;
    verdict.trials.push_back(try_case(*backend, {c, config ? few : all}, verdict.expected));
    if (const std::optional<Failure>& failure = verdict.trials.back().failure) also(failure->set);
  }
  return verdict;
}

std::vector<const Trial*> CaseTrials::distinct_failures() const {
  std::vector<const Trial*> failed;
  for (const Trial& trial : trials) {
    const bool seen = !failed.empty() &&
                      implementation_of(failed.back()->backend->name()) == implementation_of(trial.backend->name());
    if (trial.failure && !seen) failed.push_back(&trial);
  }
  return failed;
}

FailingCase CaseTrials::evidence(const Case& c, const Trial& failed) const {
  FailingCase evidence{c, failed.failure.value(), std::string(failed.backend->name())};
  if (!evidence.failure.mismatch) return evidence;
  const Mismatch& mismatch = *evidence.failure.mismatch;
  for (const Trial& trial : trials) {
    const auto i = static_cast<std::size_t>(std::ranges::find(trial.sets, evidence.failure.set) - trial.sets.begin());
    if (&trial == &failed) {
      evidence.results.emplace_back(trial.backend->name(), mismatch.actual);
    } else if (i < trial.outcomes.size() && trial.outcomes[i].status == Outcome::Status::Ran) {
      evidence.results.emplace_back(
          trial.backend->name(),
          ImageLayout(c).read(trial.outcomes[i].image, mismatch.buffer, static_cast<std::size_t>(mismatch.index)));
    }
  }
  return evidence;
}

std::vector<std::string> CaseTrials::features() const {
  for (const Trial& trial : trials) {
    if (!trial.outcomes.empty() && !trial.outcomes.front().features.empty()) return trial.outcomes.front().features;
  }
  return {};
}

void CaseTrials::count_in(Summary& summary) const {
  using Status = Outcome::Status;
  ++summary.cases;
  for (const Expectation& expectation : expected) {
    summary.written += expectation.written;
    summary.tight += expectation.tight;
  }
  bool trapped = false;
  for (const Trial& trial : trials) {
    for (const Outcome& outcome : trial.outcomes) {
      if (outcome.status == Status::Ran || outcome.status == Status::Trapped) ++summary.executions;
      if (outcome.status == Status::Skipped) ++summary.skips[fmt::format("{}: {}", trial.backend->name(), outcome.log)];
      trapped |= outcome.status == Status::Trapped && !trial.backend->is_interpreter();
    }
  }
  if (trapped) ++summary.trapped;
  const std::vector<std::string> reached = features();
  if (!reached.empty()) ++summary.compiled;
  for (const std::string& feature : reached) ++summary.features[feature];
}

Summary start_summary(const Testbed& testbed) {
  Summary summary;
  summary.triton = testbed.toolchain().triton_version;
  summary.backends = testbed.backend_names();
  if (const std::optional<Device>& device = testbed.device()) {
    summary.device = fmt::format("{} ({}, {})", device->name, device->arch().name(), device->driver);
  }
  return summary;
}

}  // namespace tridiff
