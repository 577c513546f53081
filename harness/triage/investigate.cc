#include "harness/triage/investigate.h"

#include <algorithm>

#include "backends/simulator/cuda_sim.h"
#include "harness/reduce/anonymize.h"
#include "harness/reduce/passes.h"
#include "harness/triage/blame.h"
#include "harness/triage/match.h"
#include "harness/triage/match_evidence.h"
#include "harness/triage/title.h"
#include "kernel/case_file/case_file.h"
#include "kernel/edits/edit.h"
#include "kernel/printing/source.h"
#include "kernel/program/op.h"
#include "reports/finding/folder.h"
#include "support/lists.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Kind = TriageResult::Kind;
using Next = FailureRecord::Next;

constexpr std::array<Pass, 7> kStructure{drop_effects, drop_rare_options, expose_values, open_regions,
                                         load_values,  drop_extras,       bypass_values};
constexpr std::array<Pass, 3> kNormalForm{use_ordinary_types, use_ordinary_values, use_simpler_ops};
constexpr std::array<Pass, 10> kEverything{shrink_shapes, drop_effects,  expose_values, open_regions,  load_values,
                                           drop_extras,   bypass_values, use_literals,  reset_options, shrink_inputs};

// For each cause, whether it matches one of the statements.
std::vector<bool> matching(std::span<const Cause> causes, const std::vector<Traits>& traits) {
  std::vector<bool> matches;
  for (const Cause& cause : causes) matches.push_back(cause.signature.empty() && cause.matches_any(traits));
  return matches;
}

std::vector<Cause> joined(std::vector<Cause> causes, const std::vector<Cause>& more) {
  causes.insert(causes.end(), more.begin(), more.end());
  return causes;
}

class Investigation {
 public:
  Investigation(const Testbed& testbed, Backend& backend, const ActiveIssues& known, const TriageRequest& request,
                const InvestigationSettings& settings)
      : testbed_(testbed),
        backend_(backend),
        known_(known),
        request_(request),
        settings_(settings),
        known_causes_(known.causes(backend.name())),
        original_(request.record.failing),
        finding_(request.record.finding) {}

  TriageResult run() {
    // A known issue's case is reduced when the user asks for just that.
    const bool may_be_duplicate = request_.record.next == Next::Name && !finding_.known;
    if (may_be_duplicate && is_duplicate(1)) return result_;
    if (!request_.investigate) return result_;

    confirmation_ = confirm(backend_, original_);
    if (confirmation_.other && !result_.other) result_.other = {original_.c, *confirmation_.other, original_.backend};
    if (confirmation_.was_slow || (!confirmation_.failure && original_.failure.needs_confirming())) {
      result_.kind = confirmation_.was_slow ? Kind::Slow : Kind::Unconfirmed;
      return result_;
    }
    const bool had_long_limit = original_.failure.needs_long_limit;
    if (confirmation_.failure) original_.failure = *confirmation_.failure;
    // The first match had too few tries, or too little time.
    const bool matches_again = confirmation_.rate < 1 || original_.failure.needs_long_limit != had_long_limit;
    if (may_be_duplicate && confirmation_.failure && matches_again && is_duplicate(confirmation_.repeats.compiles))
      return result_;

    best_ = original_;
    // A wrong result that never recurs is kept, but nothing can be learned from it.
    const bool reduces = request_.record.next >= Next::Reduce && confirmation_.failure;
    if (reduces) reduce_fully();
    const bool is_reduced = reduces && !finding_.is_partly_reduced;
    // A cause named from half a reduction would be a guess.
    const bool is_named = request_.record.next == Next::Name && (is_reduced || has_specific_signature(best_.failure));
    result_.kind = is_named ? Kind::Named : Kind::Described;
    if (is_named) name_by_source();
    // Only compiled code that ran has more evidence than its message and its source.
    const bool has_ladder = !best_.failure.is_in_compiler() && !backend_.is_interpreter();
    if (!is_named || has_ladder || !is_learned()) {
      if (is_reduced && finding_.withheld) make_anonymous();
      FindingReport report = examine();
      if (is_named && is_reproduced_) name_by_evidence(report);
      if (!is_named || !is_learned()) describe(std::move(report));
    }
    if (is_named && !request_.is_residual) find_residual();
    if (known_issue_) count_as_known(known_causes_[*known_issue_]);
    return result_;
  }

 private:
  // Otherwise it goes on with what is left of the case once the causes' statements are taken out.
  bool is_duplicate(std::size_t tries) {
    const std::vector<Cause> causes = joined(known_causes_, request_.learned);
    Match match = match_cause(backend_, target_, original_, causes, tries);
    if (match.other) result_.other = std::move(match.other);
    if (!match.cause) {
      // The rest of a rare failure would need confirming anew.
      if (tries == 1) original_ = std::move(match.rest.value());
      return false;
    }
    result_.kind = Kind::Duplicate;
    result_.cause = causes[*match.cause];
    if (*match.cause < known_causes_.size()) result_.finding = known_.finding(backend_.name(), result_.cause.id);
    return true;
  }

  std::optional<Failure> recurs(const Case& c, const std::vector<Expectation>& expected) const {
    const Job job{.c = c,
                  .sets = {0},
                  .time_limit = time_limit_,
                  .through = through_,
                  .may_reuse_code = confirmation_.repeats.compiles == 1,
                  .trapping = softens_traps_ && c.options.debug ? 1U : 0U};
    std::optional<Failure> failure =
        try_repeatedly(stand_in_ ? *stand_in_->backend : backend_, job, expected, confirmation_.repeats).failure;
    return failure && failure->looks_like(stand_in_ ? stand_in_->failure : best_.failure) ? failure : std::nullopt;
  }

  void reduce_with(std::span<const Pass> passes, const std::vector<Cause>& also_avoided) {
    const std::vector<Cause> avoided =
        has_specific_signature(best_.failure) ? std::vector<Cause>() : joined(known_causes_, also_avoided);
    std::mutex mutex;
    const auto note_seen = [&](const std::vector<Traits>& traits) {
      const std::scoped_lock lock(mutex);
      result_.statements_seen.insert(traits.begin(), traits.end());
    };
    const std::vector<Traits> own = traits_of(best_.c);
    note_seen(own);
    const std::vector<bool> before = matching(avoided, own);
    const auto interesting = [&](const Case& c, const std::vector<Expectation>& expected) {
      const std::vector<Traits> traits = traits_of(c);
      const bool drifts = !std::ranges::equal(matching(avoided, traits), before, std::less_equal());
      const bool fails = !drifts && target_.offers(c) && recurs(c, expected);
      if (drifts || fails) note_seen(traits);
      return fails;
    };
    const auto stop = [&] { return finding_.is_partly_reduced |= settings_.stop(); };
    const auto improved = [&](const Case& c) {
      if (!stand_in_) settings_.improved(c);
    };
    best_.c = reduce(best_.c, passes, {interesting, settings_.threads, stop, improved});
  }

  // Some of the smaller cases may hang the compiler, and a few of those would use up the reduction's time.
  void shorten_time_limit() {
    time_limit_ = time_limit_for(best_.failure);
    if (time_limit_ == TimeLimit::Short || backend_.is_interpreter() || confirmation_.rate < 1) return;
    const TimeLimit full = std::exchange(time_limit_, TimeLimit::Short);
    if (!recurs(best_.c, expect_all(best_.c))) time_limit_ = full;
  }

  // Most smaller cases do not crash the compiler, and need not be compiled past the stage in which this one does.
  void stop_at_crash() {
    if (best_.failure.kind != FailureKind::CompileCrash || confirmation_.rate < 1) return;
    for (const Through stage : {Through::Passes, Through::Lowering}) {
      through_ = stage;
      if (recurs(best_.c, expect_all(best_.c))) return;
    }
    through_ = Through::Everything;
  }

  // A failure that comes of ptxas, or of an assertion other than the first, may need the driver's own traps.
  void soften_traps() {
    softens_traps_ = best_.c.options.debug && backend_.device();
    if (softens_traps_ && !recurs(best_.c, expect_all(best_.c))) softens_traps_ = false;
  }

  // Only the normal form may lead into a cause that was learned; then the two are one cause.
  void run_passes() {
    reduce_with(kStructure, request_.learned);
    // Other failures will look like this one, and not like its normal form.
    as_found_ = cause_of(best_.c, backend_.name(), best_.failure);
    reduce_with(kNormalForm, {});
    reduce_with(kEverything, request_.learned);
  }

  // Each fault costs a GPU its context, and each hang its time limit. So if the simulator fails alike, the device runs
  // only the result. Returns whether that fails there too.
  bool reduce_in_simulator() {
    auto* const device = dynamic_cast<CompilingBackend*>(&backend_);
    const bool is_costly = best_.failure.needs_confirming() && !best_.failure.is_in_compiler();
    if (device == nullptr || !device->device() || !is_costly || confirmation_.rate < 1) return false;
    BorrowingSimulator simulator(device->compiler());
    const std::optional<Failure> simulated =
        try_case(simulator, {best_.c, {0}, {}, time_limit_}, expect_all(best_.c)).failure;
    if (!simulated || !is_same_symptom(*simulated, best_.failure)) return false;
    stand_in_ = {&simulator, *simulated};
    run_passes();
    stand_in_.reset();
    if (!recurs(best_.c, expect_all(best_.c))) {
      best_ = original_;
      return false;
    }
    settings_.improved(best_.c);
    return true;
  }

  void reduce_fully() {
    const Stopwatch stopwatch;
    shorten_time_limit();
    stop_at_crash();
    soften_traps();
    if (!reduce_in_simulator()) run_passes();
    finding_.reduce_seconds = stopwatch.seconds();
  }

  bool is_learned() const { return std::ranges::count(request_.learned, result_.cause.id, &Cause::id) != 0; }

  // An adopted issue has its finding's id. It did not account for this failure, so it must not absorb it.
  void avoid_namesake() {
    Cause& cause = result_.cause;
    const auto is_namesake = [&](const ActiveIssues::Issue& issue) { return issue.cause.id == cause.id; };
    if (!finding_.known && std::ranges::any_of(known_.issues, is_namesake)) cause.id += "-variant";
  }

  void name_by_source() {
    result_.cause =
        cause_of(best_.c, backend_.name(), best_.failure, find_curing_optimizer(testbed_, best_, confirmation_));
    result_.cause.also_cover(as_found_);
    avoid_namesake();
  }

  // False if nothing was proved of compiled code that ran.
  bool add_evidence(Cause& cause, const FindingReport& report) const {
    const Blame& found = finding_.blame.value();
    if (found.stage == Blame::Stage::Unknown || backend_.is_interpreter() || best_.failure.is_in_compiler())
      return false;
    cause.rest_on(evidence_of(*testbed_.find(backend_.name()), best_, found, report.proof), best_);
    return true;
  }

  void name_by_evidence(const FindingReport& report) {
    Cause& cause = result_.cause;
    const bool is_described = !best_.failure.is_in_compiler() && cause.limitation.empty() && !finding_.withheld &&
                              !best_.c.source && (best_.failure.mismatch || !backend_.is_interpreter());
    // An optimizer that is not at fault only exposes the bug.
    const Blame::Stage stage = finding_.blame.value().stage;
    const Optimizer* const cure = cause.goes_away_with;
    const bool is_cleared = cure != nullptr && stage != Blame::Stage::Unknown && stage != cure->stage;
    if (is_cleared) cause.title = cause_of(best_.c, backend_.name(), best_.failure).title;
    if (is_described) cause.title = title_of(best_.c, best_.failure, is_cleared ? nullptr : cure);
    if (add_evidence(cause, report)) avoid_namesake();
    if (best_.failure.kind == FailureKind::CompileCrash && !finding_.is_partly_reduced)
      cause.key = key_of({}, best_.c, best_.failure.kind).text;
    if (!finding_.known)
      known_issue_ = match_evidence(*testbed_.find(backend_.name()), original_, cause, known_causes_);
  }

  void count_as_known(const Cause& issue) {
    result_.kind = Kind::Duplicate;
    result_.finding = known_.finding(backend_.name(), issue.id);
    result_.finding.value().former_ids = {result_.cause.former_id.empty() ? result_.cause.id : result_.cause.former_id};
    result_.cause = issue;
  }

  void make_anonymous() {
    const auto fails = [&](const Case& c, const std::vector<Expectation>& expected) {
      return recurs(c, expected).has_value();
    };
    std::optional<Case> anonymous = anonymize(best_.c, fails);
    if (!anonymous) return;
    best_.c = std::move(*anonymous);
    is_anonymous_ = true;
  }

  // The failure of the best case, with what the other backends compute there. A rare failure may not show again, and
  // then the one that was seen stands, with its case.
  FailingCase observe() {
    if (case_text(best_.c) != case_text(original_.c)) {
      const Confirmation again =
          confirm(backend_, best_, {.unanimous = confirmation_.rate < 1 ? 3 : 1, .hang_limit = TimeLimit::Usual});
      if (again.failure) std::tie(confirmation_, best_.failure) = std::tie(again, *again.failure);
      if (!again.failure) std::tie(best_, is_anonymous_, is_reproduced_) = std::tuple(original_, false, false);
    }
    CaseTrials all{expect_all(best_.c), {}};
    std::size_t failed = 0;
    for (const auto& backend : testbed_.backends()) {
      if (backend->name() == backend_.name()) {
        failed = all.trials.size();
        all.trials.push_back({&backend_, {0}, {}, best_.failure});
      } else if (best_.failure.mismatch) {
        all.trials.push_back(try_offered(testbed_, *backend, rerun_of(best_.c, best_.failure), all.expected));
      }
    }
    return all.failing_case(best_.c, all.trials[failed]);
  }

  FindingReport examine() {
    FindingReport report{
        observe(), {}, testbed_.toolchain(), testbed_.device_text(), testbed_.arch(), result_.cause.limitation};
    finding_.blame = blame(testbed_, report.failing, confirmation_, settings_.threads, &report.proof);
    return report;
  }

  void describe(FindingReport report) {
    const Case& c = best_.c;
    Cause cause = result_.cause;
    if (result_.kind == Kind::Named) {
      std::tie(finding_.id, finding_.title) = std::tie(cause.id, cause.title);
      if (!cause.former_id.empty()) finding_.former_ids = {cause.former_id};
      finding_.limitation = !cause.limitation.empty();
      finding_.is_raw = false;
    }
    finding_.kind = best_.failure.kind;
    finding_.signature = best_.failure.signature;
    finding_.statements = count_statements(c.program);
    finding_.failure_rate = confirmation_.rate;
    finding_.withheld &= !is_anonymous_;
    if (finding_.difference && !finding_.withheld)
      finding_.difference->detail = explain(report.failing) + "\n" + kernel_functions(c);
    result_.finding = report.finding = finding_;
    if (finding_.withheld) return;

    Backend& own = *testbed_.find(backend_.name());
    if (finding_.kind == FailureKind::Fault && own.can_sanitize())
      report.sanitizer_log =
          own.run({.c = c, .sets = {0}, .time_limit = TimeLimit::Long, .sanitize = true}).front().log;
    const ScratchDir dumps(testbed_.scratch());
    if (!own.is_interpreter())
      own.run({.c = c, .sets = {0}, .time_limit = time_limit_for(best_.failure), .keep_ir = dumps.path()});
    result_.files = finding_files(report, dumps.path());
    if (!is_anonymous_) result_.files["original.json"] = case_text(original_.c);
    if (finding_.is_partly_reduced && result_.kind != Kind::Named) return;
    if (result_.kind != Kind::Named) {
      cause = cause_of(c, best_.backend, best_.failure);
      add_evidence(cause, report);
    }
    result_.files[std::string(kKnownIssueFile)] = adoptable_issue(cause, best_).text();
  }

  // Reduction keeps one bug of a case. The rest is taken up only once, since a cause's patterns may never account for
  // all of it.
  void find_residual() {
    if (confirmation_.rate < 1) return;  // matching would have to be repeated as often
    std::vector<Cause> learned = request_.learned;
    // Its ladder has been climbed.
    Cause own = result_.cause;
    own.evidence = {};
    learn(learned, own);
    std::optional<FailingCase> rest = match_cause(backend_, target_, original_, joined(known_causes_, learned)).rest;
    if (rest && case_text(rest->c) != case_text(original_.c)) result_.residual = std::move(rest);
  }

  const Testbed& testbed_;
  Backend& backend_;
  const ActiveIssues& known_;
  const TriageRequest& request_;
  const InvestigationSettings& settings_;
  const Target target_ = testbed_.target();
  const std::vector<Cause> known_causes_;
  FailingCase original_;
  FailingCase best_;
  Confirmation confirmation_;
  TimeLimit time_limit_ = TimeLimit::Usual;  // for the smaller cases
  Through through_ = Through::Everything;    // likewise
  bool softens_traps_ = false;
  // What runs the smaller cases in place of the backend, and how they must fail there.
  struct StandIn {
    Backend* backend;
    Failure failure;
  };
  std::optional<StandIn> stand_in_;
  Cause as_found_;
  bool is_anonymous_ = false;
  bool is_reproduced_ = true;               // the best case is the reduced one
  std::optional<std::size_t> known_issue_;  // that has the reduced case's evidence
  Finding finding_;
  TriageResult result_;
};

}  // namespace

void learn(std::vector<Cause>& causes, const Cause& cause) {
  // Several messages of the compiler may have one id, and each must be recognized.
  const auto key = [](const Cause& each) { return std::tie(each.id, each.signature); };
  const auto same = std::ranges::lower_bound(causes, key(cause), {}, key);
  if (same == causes.end() || key(*same) != key(cause)) {
    causes.insert(same, cause);
    return;
  }
  if (same->symptom != cause.symptom) same->symptom.clear();
  for (const Pattern& pattern : cause.patterns) add_once(same->patterns, pattern);
}

TriageResult investigate(const Testbed& testbed, Backend& backend, const ActiveIssues& known,
                         const TriageRequest& request, const InvestigationSettings& settings) {
  TriageResult result = Investigation(testbed, backend, known, request, settings).run();
  if (request.investigate) testbed.check_machine(*testbed.find(backend.name()));
  return result;
}

}  // namespace tridiff
