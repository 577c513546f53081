#include "harness/triage/probe.h"

#include <algorithm>

#include "harness/execute/confirm.h"
#include "harness/triage/cause_json.h"
#include "harness/triage/match.h"
#include "harness/triage/probe_cache.h"
#include "kernel/case_file/case_file.h"
#include "support/lists.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

// One issue's case on one backend.
struct Probe {
  KnownIssue* issue;
  Backend* backend;
  Probed result = Probed::Other;
  std::optional<Failure> failure = {};  // if it is not the issue's
  bool is_cached = false;

  // It changes whenever the probe does.
  std::string text() const { return case_text(issue->c) + json_text(cause_json(issue->cause)); }
};

// The backend that can show the issue on this implementation, if the testbed has one.
Backend* backend_for(const Testbed& testbed, const KnownIssue& issue, std::string_view implementation) {
  // Only the fork's interpreter can have an issue that was found with the fork.
  if (issue.c.options.ascend_tolerance && !testbed.arch().is_ascend()) return nullptr;
  const Failure failure = symptom_of(issue.cause);
  for (const auto& backend : testbed.backends()) {
    // A device may get away with a race.
    if (failure.kind == FailureKind::Race && !backend->info().simulates()) continue;
    if (backend->info().implementation == implementation && (!backend->only_compiles() || failure.is_in_compiler()))
      return testbed.why_not(*backend, issue.c) ? nullptr : backend.get();
  }
  return nullptr;
}

void run_probe(Probe& probe, ProbeCache& cache) {
  const std::optional<Probed> cached = cache.find(*probe.backend, probe.text());
  probe.is_cached = cached.has_value();
  probe.result = cached.value_or(Probed::Other);
  if (cached) return;
  const Case& c = probe.issue->c;
  const Cause& cause = probe.issue->cause;
  const std::vector<Expectation> expected = expect_all(c);
  const Job job{c, {0}, {}, time_limit_for(symptom_of(cause))};
  // Many launches, so that an issue that fails only now and then is not taken for fixed.
  Trial trial = try_repeatedly(*probe.backend, job, expected, {cheap_launches(*probe.backend, c, cause.kind)});
  if (trial.failure && !cause.can_show_as(*trial.failure)) allow_more_time(trial, job, expected);
  const bool shows = trial.failure && cause.can_show_as(*trial.failure);
  probe.result = shows ? Probed::Shows : trial.passed() ? Probed::Passes : Probed::Other;
  if (!shows) probe.failure = trial.failure;
}

}  // namespace

Failure symptom_of(const Cause& cause) {
  return {cause.kind, cause.signature.empty() ? cause.symptom : cause.signature};
}

FailureRecord FailureRecord::unexplained(FailingCase failing) {
  Finding finding = raw_finding(failing.c, failing.backend, failing.failure);
  finding.signature = failing.failure.signature;
  finding.is_raw = !has_specific_signature(failing.failure);
  return {std::move(failing), std::move(finding)};
}

std::vector<Cause> ActiveIssues::causes(std::string_view backend) const {
  const std::string implementation = implementation_of(backend);
  std::vector<Cause> active;
  for (const Issue& issue : issues) {
    if (issue.implementation == implementation) active.push_back(issue.cause);
  }
  return active;
}

std::optional<Finding> ActiveIssues::finding(std::string_view backend, std::string_view cause) const {
  for (const Issue& issue : issues) {
    if (issue.cause.id != cause || issue.implementation != implementation_of(backend)) continue;
    Finding found = issue.finding;
    found.backend = backend;
    return found;
  }
  return {};
}

ActiveIssues probe_known_issues(const Testbed& testbed, std::vector<KnownIssue> issues) {
  std::vector<Probe> probes;
  for (KnownIssue& issue : issues) {
    // From here on the list has only those on which the issue is active.
    for (const std::string& implementation : std::exchange(issue.sides, {})) {
      if (Backend* const backend = backend_for(testbed, issue, implementation)) probes.push_back({&issue, backend});
    }
  }
  ProbeCache cache(testbed);
  parallel_for(probes.size(), testbed.jobs(), [&](std::size_t i) { run_probe(probes[i], cache); });
  for (const Probe& probe : probes) {
    if (probe.result == Probed::Shows) probe.issue->sides.emplace_back(probe.backend->info().implementation);
  }

  ActiveIssues active;
  for (const Probe& probe : probes) {
    const KnownIssue& issue = *probe.issue;
    const BackendInfo& backend = probe.backend->info();
    // The simulator leaves out only what comes after the compiler.
    const bool would_show = !backend.skips_stages || (backend.simulates() && symptom_of(issue.cause).is_in_compiler());
    if (probe.result == Probed::Passes && issue.sides.empty() && would_show) add_once(active.fixed, issue.cause.id);
    if (probe.result != Probed::Shows) continue;
    active.issues.push_back({std::string(backend.implementation), issue.cause, finding_of(issue, backend.name)});
    if (!backend.interprets()) active.avoid.insert(active.avoid.end(), issue.avoid.begin(), issue.avoid.end());
  }

  // What the machine may have done is not cached, and neither is a failure that is still to be explained.
  for (const auto& backend : testbed.backends()) {
    if (std::ranges::any_of(probes,
                            [&](const Probe& each) { return each.backend == backend.get() && !each.is_cached; }))
      testbed.check_machine(*backend);
  }
  std::vector<std::vector<FailureRecord>> changed(probes.size());
  parallel_for(probes.size(), testbed.jobs(), [&](std::size_t i) {
    const Probe& probe = probes[i];
    if (probe.failure) {
      const FailingCase failing = FailingCase::of(probe.issue->c, *probe.failure, probe.backend->name());
      changed[i] = match_known(testbed, *probe.backend, failing, active).records;
      std::erase_if(changed[i], [](const FailureRecord& record) { return record.finding.known; });
    }
    if (!probe.is_cached && changed[i].empty()) cache.add(*probe.backend, probe.text(), probe.result);
  });
  cache.save();
  for (std::vector<FailureRecord>& records : changed) std::ranges::move(records, std::back_inserter(active.changed));
  return active;
}

Finding finding_of(const KnownIssue& issue, std::string_view backend) {
  return {
      .id = issue.sides.size() > 1 ? fmt::format("{}-{}", issue.cause.id, implementation_of(backend)) : issue.cause.id,
      .title = issue.cause.title,
      .kind = issue.cause.kind,
      .backend = std::string(backend),
      .known = true,
      .limitation = issue.limitation,
      .upstream = issue.upstream};
}

KnownMatch match_known(const Testbed& testbed, Backend& backend, const FailingCase& failing,
                       const ActiveIssues& known) {
  std::vector<Cause> causes = known.causes(backend.name());
  Match match = match_cause(backend, testbed.target(), failing, causes);
  if (match.rest || match.other) testbed.check_machine(*testbed.find(backend.name()));
  KnownMatch result;
  if (match.cause) {
    result.cause = std::move(causes[*match.cause]);
    result.records.push_back(
        {failing, known.finding(backend.name(), result.cause->id).value(), FailureRecord::Next::Count});
  } else {
    result.records.push_back(FailureRecord::unexplained(std::move(match.rest.value())));
  }
  if (match.other) result.records.push_back(FailureRecord::unexplained(std::move(*match.other)));
  return result;
}

KnownMatch match_known(const Testbed& testbed, const Case& c, const Trial& trial, const ActiveIssues& known) {
  return match_known(testbed, *trial.backend, FailingCase::of(c, trial.failure.value(), trial.backend->name()), known);
}

ActiveIssues LazyIssues::get_for(const Case& c) {
  constexpr int kMostPartial = 3;  // a failure for each backend
  if (++asked_ > kMostPartial) return get();
  std::vector<KnownIssue> some;
  std::ranges::copy_if(issues_, std::back_inserter(some), bears_on(c), &KnownIssue::cause);
  return probe_known_issues(testbed_, std::move(some));
}

const ActiveIssues& LazyIssues::get() {
  const std::scoped_lock lock(mutex_);
  if (!active_) active_ = probe_known_issues(testbed_, issues_);
  return *active_;
}

}  // namespace tridiff
