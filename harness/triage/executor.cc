#include "harness/triage/executor.h"

#include <algorithm>
#include <cmath>

#include "fuzzers/generator/generator.h"
#include "fuzzers/guidance/steering.h"
#include "harness/execute/confirm.h"
#include "harness/execute/differential.h"
#include "harness/triage/fact_use.h"
#include "kernel/case_file/case_file.h"
#include "kernel/program/verify.h"
#include "reports/finding/folder.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

constexpr double kSecondsPerReduction = 120;

// Enough that a flaky failure shows 999 times in 1000. It may be the compilation that varies.
Repeats replay_repeats(Backend& backend, const Finding& finding, const Case& c) {
  constexpr std::size_t kMostCompilesOnDevice = 21;
  const auto needed =
      static_cast<std::size_t>(finding.failure_rate < 1 ? std::ceil(7 / std::max(finding.failure_rate, 0.005)) : 1);
  const std::size_t launches = cheap_launches(backend, c, finding.kind);
  if (launches == 1) return {1, needed};
  return {std::max(launches, needed), std::min(needed, kMostCompilesOnDevice)};
}

// Of the kernels that aim at inferred facts, one in 16. A check costs three times as much as its case.
bool has_facts_checked(const GeneratorSettings& settings, std::uint64_t seed, std::uint64_t index) {
  return mix(seed, index) % 16 == 0 && aims_at_facts(settings, choices_for(seed, index, 0));
}

// The false facts of a kernel that a backend has compiled and run. The check, or its obstacle, is added to `counts`.
std::vector<FalseFact> false_facts_in(const Case& c, const CaseTrials& trials, Summary& counts) {
  for (const Trial& trial : trials.trials) {
    auto* const compiling = dynamic_cast<CompilingBackend*>(trial.backend);
    if (compiling == nullptr) continue;
    FactCheck check = trial.passed() ? check_facts(compiling->compiler(), c)
                                     : FactCheck{.obstacle = "the case failed or was skipped"};
    ++(check.obstacle.empty() ? counts.facts_checked : counts.facts_not_checked[std::string(check.obstacle)]);
    return std::move(check.false_facts);
  }
  return {};
}

}  // namespace

bool Platform::is_like(const Platform& other) const {
  return fingerprint == other.fingerprint && target == other.target && backends == other.backends;
}

StoredCampaign Platform::new_campaign(CommandName command) const {
  StoredCampaign campaign{.setup = {command, fingerprint, target, missing}, .started = utc_now(), .finished = false};
  campaign.updated = campaign.started;
  campaign.state = random_name();
  campaign.summary.triton = triton;
  campaign.summary.device = device;
  campaign.summary.backends = backends;
  if (std::ranges::any_of(backends, [](const std::string& name) { return backend_info(name).simulates(); }))
    campaign.summary.simulated = target;
  return campaign;
}

LocalExecutor::LocalExecutor(const Testbed& testbed, const Testbed* baseline) : testbed_(testbed), baseline_(baseline) {
  const Target target = testbed.target();
  platform_ = {testbed.toolchain().triton_version,
               testbed.toolchain().fingerprint,
               target.name,
               {target.missing.begin(), target.missing.end()},
               testbed.backend_names(),
               testbed.device_text(),
               testbed.no_device_reason()};
}

GeneratorSettings LocalExecutor::generator(const CampaignConfig& config) const {
  GeneratorSettings settings{testbed_.target(), config.profile, config.input_sets};
  settings.target.avoid = config.known.avoid;
  return settings;
}

// A gate reduces after its last case, when it has all cores for that.
std::size_t LocalExecutor::reduction_threads() const {
  return baseline_ != nullptr ? jobs() : std::max<std::size_t>(1, jobs() / 8);
}

void LocalExecutor::set_cancelled(bool cancelled) {
  cancelled_ = cancelled;
  testbed_.set_cancelled(cancelled);
  if (baseline_ != nullptr) baseline_->set_cancelled(cancelled);
}

void LocalExecutor::check_toolchain() const {
  testbed_.check_toolchain();
  if (baseline_ != nullptr) baseline_->check_toolchain();
}

CaseResult LocalExecutor::test(const CampaignConfig& config, std::uint64_t index, const std::optional<Case>& given) {
  const Case c = given ? *given : campaign_case(generator(config), config.seed, index);
  CaseResult result;
  std::optional<std::vector<Expectation>> expected = check_generated(c, result);
  if (!expected) return result;
  const CaseTrials trials = examine(testbed_, c, std::move(*expected));
  const auto add_failures = [&](const Case& tried, const CaseTrials& all) {
    for (const Trial* trial : all.distinct_failures())
      result.add(match_known(testbed_, tried, *trial, config.known).records);
  };
  trials.count_in(result.counts);
  if (given) result.features = trials.features();
  add_failures(c, trials);
  if (given || !has_facts_checked(generator(config), config.seed, index)) return result;
  for (const FalseFact& fact : false_facts_in(c, trials, result.counts)) {
    if (const std::optional<Case> relying = with_use_of(fact, c))
      add_failures(*relying, examine(testbed_, *relying, expect_all(*relying)));
  }
  return result;
}

TriageResult LocalExecutor::triage(const ActiveIssues& known, const TriageRequest& request) {
  const FailureRecord& record = request.record;
  Backend* const own = testbed_.find(record.failing.backend);
  if (own == nullptr)
    throw BadInput("a stored failure is on the backend {}, which is not in use", record.failing.backend);
  const bool is_regression = record.finding.is(Change::Regression) && !record.finding.difference->has_changed_symptom;
  const std::unique_ptr<Backend> differential =
      is_regression ? make_differential(*own, *baseline_->find(own->name())) : nullptr;
  const Stopwatch stopwatch;
  std::optional<Case> best;
  const auto stop = [&] {
    if (cancelled_) throw Cancelled("cancelled");
    return stopwatch.seconds() > kSecondsPerReduction;
  };
  try {
    return investigate(testbed_, differential ? *differential : *own, known, request,
                       {reduction_threads(), stop, [&](const Case& c) { best = c; }});
  } catch (const Cancelled&) {
    if (!best || record.finding.withheld) throw;
    Files files = record.files.empty() ? failure_files(record.failing) : record.files;
    files["original.json"] = std::exchange(files["case.json"], case_text(*best));
    return {.kind = TriageResult::Kind::CutShort, .files = std::move(files)};
  }
}

ReplayResult LocalExecutor::replay(const ActiveIssues& known, const Finding& finding, const Case& c) {
  Backend* backend = testbed_.find(finding.backend);
  for (const auto& other : testbed_.backends()) {
    const bool shares_compiler = other->info().implementation == implementation_of(finding.backend);
    if (backend == nullptr && shares_compiler && finding.kind == FailureKind::CompileCrash) backend = other.get();
  }
  if (backend == nullptr || testbed_.why_not(*backend, c)) return {};
  Job job{c, c.all_sets()};
  const std::vector<Expectation> expected = expect_all(c);
  const Repeats repeats = replay_repeats(*backend, finding, c);
  Trial trial = try_repeatedly(*backend, job, expected, repeats);
  if (finding.kind != FailureKind::Hang && trial.ran_out_of_time()) {
    allow_more_time(trial, job, expected);
    // One pass of a slow kernel does not show that a rare failure is gone.
    job.time_limit = TimeLimit::Long;
    if (trial.passed() && finding.failure_rate < 1) trial = try_repeatedly(*backend, job, expected, repeats);
  }
  if (!trial.failure) return {trial.passed() ? std::optional(Replay::Passes) : std::nullopt};
  KnownMatch match = match_known(testbed_, c, trial, known);
  if (match.cause) return {Replay::Known, {match.records.begin() + 1, match.records.end()}};
  const Failure& failure = *trial.failure;
  const bool is_same = finding.signature.empty() ? symptom_class(failure.kind) == symptom_class(finding.kind)
                                                 : is_same_symptom({finding.kind, finding.signature}, failure);
  // A known issue's case is not reduced, and may fail for another cause.
  if (finding.known || !is_same) return {Replay::ChangedSymptom, std::move(match.records)};
  return {Replay::Fails};
}

std::optional<std::vector<Expectation>> check_generated(const Case& c, CaseResult& result) {
  try {
    verify(c);
    return expect_all(c);
  } catch (const BadInput&) {
    result.counts.cases = result.counts.invalid = 1;
    result.invalid = case_text(c);
    return {};
  }
}

}  // namespace tridiff
