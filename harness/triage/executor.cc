#include "harness/triage/executor.h"

#include <algorithm>
#include <cmath>

#include "fuzzers/generator/generator.h"
#include "harness/triage/investigate.h"
#include "kernel/case_file/case_file.h"
#include "kernel/program/verify.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

constexpr double kSecondsPerReduction = 120;

// The known issues on the backend's side, and then those that were learned.
std::vector<Cause> causes_on(std::string_view backend, const CampaignConfig& brief,
                             const std::vector<Cause>& learned = {}) {
  std::vector<Cause> causes;
  for (const ActiveIssues::Issue& issue : brief.known.issues) {
    if (issue.side == implementation_of(backend)) causes.push_back(issue.cause);
  }
  causes.insert(causes.end(), learned.begin(), learned.end());
  return causes;
}

std::optional<Finding> known_finding(std::string_view backend, const CampaignConfig& brief, const Cause& cause) {
  for (const ActiveIssues::Issue& issue : brief.known.issues) {
    if (issue.side != implementation_of(backend) || issue.cause.id != cause.id) continue;
    Finding finding = issue.finding;
    finding.backend = backend;
    return finding;
  }
  return {};
}

Backend& backend_of(const Testbed& testbed, const Lead& lead) {
  Backend* const backend = testbed.find(lead.backend);
  if (backend == nullptr) throw BadInput("a stored failure is on the backend {}, which is not in use", lead.backend);
  return *backend;
}

}  // namespace

bool Platform::is_like(const Platform& other) const {
  return fingerprint == other.fingerprint && target == other.target && backends == other.backends;
}

void learn(std::vector<Cause>& causes, const Cause& lesson) {
  const auto same = std::ranges::lower_bound(causes, lesson.id, {}, &Cause::id);
  if (same == causes.end() || same->id != lesson.id) {
    causes.insert(same, lesson);
    return;
  }
  if (same->symptom != lesson.symptom) same->symptom.clear();
  for (const Pattern& pattern : lesson.patterns) {
    if (std::ranges::count(same->patterns, pattern) == 0) same->patterns.push_back(pattern);
  }
}

GeneratorSettings generator_for(const Testbed& testbed, const CampaignConfig& brief) {
  GeneratorSettings generator{testbed.target(), brief.profile, brief.input_sets};
  generator.target.avoid = brief.known.avoid;
  return generator;
}

LocalExecutor::LocalExecutor(const Testbed& testbed) : testbed_(testbed) {
  const Target target = testbed.target();
  platform_ = {testbed.toolchain().triton_version,
               testbed.toolchain().fingerprint,
               target.name,
               {target.missing.begin(), target.missing.end()},
               testbed.backend_names(),
               start_summary(testbed).device,
               testbed.no_device_reason()};
}

void LocalExecutor::set_cancelled(bool cancelled) {
  cancelled_ = cancelled;
  testbed_.set_cancelled(cancelled);
}

void LocalExecutor::check_machine(Backend& backend) const { testbed_.check_machine(backend); }

ActiveIssues LocalExecutor::probe(const std::vector<KnownIssue>& issues) {
  const KnownIssues known(testbed_, issues);
  ActiveIssues active{{}, known.to_avoid(), known.fixed()};
  std::set<std::string> sides;
  for (const auto& backend : testbed_.backends()) {
    check_machine(*backend);
    const std::string side = implementation_of(backend->name());
    if (!sides.insert(side).second) continue;
    for (const Cause& cause : known.causes(side))
      active.issues.push_back({side, cause, finding_of(*known.find(cause.id), side)});
  }
  return active;
}

CaseResult LocalExecutor::test(const CampaignConfig& brief, std::uint64_t index, const std::optional<Case>& given) {
  const Case c = given ? *given : generate(generator_for(testbed_, brief), brief.seed, index);
  CaseResult result;
  std::optional<CaseTrials> verdict;
  try {
    verify(c);
    verdict = examine(testbed_, c);
  } catch (const BadInput&) {
    result.counts.cases = result.counts.invalid = 1;
    result.invalid = case_text(c);
    return result;
  }
  verdict->count_in(result.counts);
  if (given) result.features = verdict->features();
  for (const Trial* trial : verdict->distinct_failures()) {
    const std::string backend(trial->backend->name());
    FailingCase specimen = FailingCase::of(c, trial->failure.value());
    const std::vector<Cause> causes = causes_on(backend, brief);
    Match attribution = match_cause(*trial->backend, specimen, causes);
    if (attribution.cause) {
      result.leads.push_back({backend, std::move(specimen), known_finding(backend, brief, causes[*attribution.cause])});
    } else {
      check_machine(*trial->backend);
      result.leads.push_back({backend, std::move(attribution.rest.value())});
    }
  }
  return result;
}

TriageResult LocalExecutor::rule(const CampaignConfig& brief, const TriageRequest& inquiry) {
  const Lead& lead = inquiry.lead;
  Backend& backend = backend_of(testbed_, lead);
  const std::vector<Cause> causes = causes_on(lead.backend, brief, inquiry.learned);
  const Match attribution = match_cause(backend, lead.specimen, causes);
  if (attribution.cause) {
    const Cause& cause = causes[*attribution.cause];
    return {TriageResult::Kind::Duplicate, cause, known_finding(lead.backend, brief, cause)};
  }
  if (!inquiry.reduce) return {};
  TriageResult ruling = investigate(brief, inquiry, attribution.rest.value());
  if (ruling.kind != TriageResult::Kind::CutShort) check_machine(backend);
  return ruling;
}

TriageResult LocalExecutor::investigate(const CampaignConfig& brief, const TriageRequest& inquiry,
                                        const FailingCase& specimen) {
  Backend& backend = backend_of(testbed_, inquiry.lead);
  const ScratchDir folder(testbed_.scratch());
  Investigation investigation(testbed_, backend, specimen, folder.path(), reduction_threads(testbed_.jobs()));
  try {
    if (!investigation.confirm()) return {TriageResult::Kind::Unconfirmed};
    const Stopwatch stopwatch;
    investigation.reduce(causes_on(backend.name(), brief), inquiry.learned,
                         [&] { return cancelled_ || stopwatch.seconds() > kSecondsPerReduction; });
    // A cause named from half a reduction would be a guess.
    if (cancelled_) throw Cancelled("cancelled");
    TriageResult ruling{
        .kind = TriageResult::Kind::Named, .cause = investigation.cause(), .footprint = investigation.footprint()};
    Cause& cause = ruling.cause;
    // An adopted issue has its finding's id. It did not account for this failure, so it must not absorb it.
    if (std::ranges::any_of(brief.known.issues, [&](const auto& issue) { return issue.cause.id == cause.id; }))
      cause.id += "-variant";
    if (std::ranges::count(inquiry.learned, cause.id, &Cause::id) == 0) {
      ruling.finding = investigation.conclude(folder.path());
      ruling.finding->id = cause.id;
      ruling.finding->dir.clear();
      ruling.files = read_files(folder.path());
    }
    // Reduction keeps one bug of a case. The rest is taken up only once, since a cause's patterns may never
    // account for all of it.
    if (inquiry.is_rest) return ruling;
    std::vector<Cause> learned = inquiry.learned;
    learn(learned, cause);
    std::optional<FailingCase> rest = match_cause(backend, specimen, causes_on(backend.name(), brief, learned)).rest;
    if (rest && case_text(rest->c) != case_text(specimen.c)) ruling.rest = std::move(rest);
    return ruling;
  } catch (const Cancelled&) {
    return {.kind = TriageResult::Kind::CutShort, .files = read_files(folder.path())};
  }
}

std::optional<bool> LocalExecutor::replay(const Finding& finding, const Case& c) {
  Backend* backend = testbed_.find(finding.backend);
  for (const auto& other : testbed_.backends()) {
    const bool shares_compiler = implementation_of(other->name()) == implementation_of(finding.backend);
    if (backend == nullptr && shares_compiler && finding.kind == FailureKind::CompileCrash) backend = other.get();
  }
  if (backend == nullptr || testbed_.why_not(*backend, c)) return {};
  // Enough repeats that a flaky failure shows 999 times in 1000. It may be the compilation that varies.
  const auto repeats =
      static_cast<std::size_t>(finding.failure_rate < 1 ? std::ceil(7 / std::max(finding.failure_rate, 0.005)) : 1);
  const bool launches_are_cheap = backend->device() && !c.options.debug;
  std::vector<std::size_t> sets;
  for (std::size_t set = 0; set < c.inputs.size(); ++set)
    sets.insert(sets.end(), launches_are_cheap ? std::max<std::size_t>(repeats, 32) : 1, set);
  const std::vector<Expectation> expected = expect_all(c);
  for (std::size_t n = 0; n < std::min<std::size_t>(repeats, launches_are_cheap ? 21 : repeats); ++n) {
    const Trial trial = try_case(*backend, {c, sets}, expected);
    if (trial.passed()) continue;
    if (!trial.failure || symptom_class(trial.failure->kind) != symptom_class(finding.kind)) return {};
    check_machine(*backend);
    return false;
  }
  return true;
}

}  // namespace tridiff
