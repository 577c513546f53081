#include "harness/triage/investigate.h"

#include <algorithm>
#include <cmath>

#include "harness/reduce/passes.h"
#include "harness/triage/blame.h"
#include "harness/triage/known.h"
#include "kernel/case_file/case_file.h"
#include "reports/finding/folder.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostCompiles = 10;  // to see a flaky failure once
constexpr std::array<Pass, 7> kStructure{drop_effects, drop_rare_options, expose_values, open_regions,
                                         load_values,  drop_extras,       bypass_values};
constexpr std::array<Pass, 3> kNormalForm{use_ordinary_types, use_ordinary_values, use_simpler_ops};
constexpr std::array<Pass, 10> kEverything{shrink_shapes, drop_effects,  expose_values, open_regions,  load_values,
                                           drop_extras,   bypass_values, use_literals,  reset_options, shrink_inputs};

// Those of the causes that match a statement of the case.
std::vector<bool> matching(std::span<const Cause> causes, const Case& c) {
  const std::vector<Traits> traits = causes.empty() ? std::vector<Traits>() : traits_of(c);
  std::vector<bool> matches;
  for (const Cause& cause : causes) {
    matches.push_back(cause.signature.empty() &&
                      std::ranges::any_of(traits, [&](const Traits& each) { return cause.matches(each); }));
  }
  return matches;
}

}  // namespace

Investigation::Investigation(const Testbed& testbed, Backend& backend, FailingCase failing,
                             std::filesystem::path folder, std::size_t threads)
    : testbed_(testbed),
      backend_(backend),
      failing_(std::move(failing)),
      original_(failing_.c),
      folder_(std::move(folder)),
      threads_(threads) {
  save_case(original_, folder_ / "original.json");
  save_case(original_, folder_ / "case.json");
}

bool Investigation::confirm() {
  constexpr std::size_t kCompiles = 3;
  constexpr std::size_t kMostRepeats = 200;
  const Case& c = failing_.c;
  const std::vector<Expectation> expected = expect_all(c);
  const bool ends_process =
      failing_.failure.needs_confirming() || !expected[0].traps.possible.empty() || c.options.debug;
  const std::size_t launches = backend_.device() && !ends_process ? 32 : 1;
  int runs = 0;
  int failures = 0;
  int failed_compiles = 0;
  const std::size_t compiles = failing_.failure.kind == FailureKind::Hang ? 1 : kCompiles;
  for (std::size_t n = 0; n < compiles; ++n) {
    const TimeLimit time_limit =
        failing_.failure.needs_confirming() && failures == 0 ? TimeLimit::Long : TimeLimit::Usual;
    const Trial trial =
        try_case(backend_, {.c = c, .sets = std::vector<std::size_t>(launches, 0), .time_limit = time_limit}, expected);
    // A compilation that is too slow for the usual limit has not passed.
    if (failures != 0 && trial.outcomes.back().status == Outcome::Status::CompileHang) continue;
    runs += static_cast<int>(trial.outcomes.size());
    // What it does alone in a fresh worker is its own doing, even if that looks different.
    if (time_limit == TimeLimit::Long && trial.failure) failing_.failure = *trial.failure;
    if (!trial.failure || !trial.failure->looks_like(failing_.failure)) continue;
    failures += trial.failures;
    ++failed_compiles;
  }
  if (failures == 0 && failing_.failure.needs_confirming()) return false;
  rate_ = failures == 0 ? 1.0 / (runs + 1) : static_cast<double>(failures) / runs;
  if (rate_ == 1) return true;
  // Enough repeats to see it 19 times in 20. If a whole compilation passed, it may be that which varies.
  const auto repeats = std::min(static_cast<std::size_t>(std::ceil(3 / rate_)), kMostRepeats);
  launches_ = launches > 1 ? repeats : 1;
  compiles_ = std::cmp_less(failed_compiles, compiles) ? std::min(repeats, kMostCompiles) : 1;
  return true;
}

std::optional<Failure> Investigation::recurs(const Case& c, const std::vector<Expectation>& expected,
                                             TimeLimit time_limit) const {
  for (std::size_t n = 0; n < compiles_; ++n) {
    const Trial trial = try_case(backend_, {c, std::vector<std::size_t>(launches_, 0), {}, time_limit}, expected);
    if (trial.failure && trial.failure->looks_like(failing_.failure)) return trial.failure;
  }
  return {};
}

void Investigation::reduce(std::span<const Cause> known, std::span<const Cause> others,
                           const std::function<bool()>& stop) {
  const Stopwatch stopwatch;
  const Target target = testbed_.target();
  const auto phase = [&](std::span<const Pass> passes, std::span<const Cause> also_avoided) {
    std::vector<Cause> avoided;
    if (!has_specific_signature(failing_.failure)) {
      avoided.assign(known.begin(), known.end());
      avoided.insert(avoided.end(), also_avoided.begin(), also_avoided.end());
    }
    const auto leave_footprint = [&](const Case& c) {
      const std::vector<Traits> traits = traits_of(c);
      const std::scoped_lock lock(mutex_);
      footprint_.insert(traits.begin(), traits.end());
    };
    leave_footprint(failing_.c);
    const std::vector<bool> before = matching(avoided, failing_.c);
    const auto interesting = [&](const Case& c, const std::vector<Expectation>& expected) {
      const bool drifts = !std::ranges::equal(matching(avoided, c), before, std::less_equal());
      const bool fails = !drifts && target.offers(c) && recurs(c, expected, time_limit_for(failing_.failure.kind));
      if (drifts || fails) leave_footprint(c);
      return fails;
    };
    failing_.c = tridiff::reduce(
        failing_.c, passes, {interesting, threads_, stop, [&](const Case& c) { save_case(c, folder_ / "case.json"); }});
  };
  phase(kStructure, others);
  // Other failures will look like this one, and not like its normal form.
  const Cause as_found = cause_of(failing_.c, backend_.name(), failing_.failure);
  phase(kNormalForm, {});
  phase(kEverything, others);
  const bool switchable = implementation_of(backend_.name()) == "cuda" && !failing_.failure.is_in_compiler() &&
                          failing_.failure.kind != FailureKind::Hang;
  const Optimizer* const cure =
      switchable ? find_curing_optimizer(backend_, {failing_.c, std::vector<std::size_t>(launches_ * compiles_, 0)})
                 : nullptr;
  cause_ = cause_of(failing_.c, backend_.name(), failing_.failure, cure);
  cause_.also_cover(as_found);
  reduce_seconds_ = stopwatch.seconds();
}

Finding Investigation::conclude(const std::filesystem::path& folder) {
  const Case& c = failing_.c;
  CaseTrials verdict{expect_all(c), {}};
  // A rare failure may not show again, and then the one that was seen stands, with its case.
  const std::size_t most_tries = failing_.failure.kind == FailureKind::Hang ? 1 : kMostCompiles / compiles_;
  std::optional<Failure> failure;
  std::size_t tries = 0;
  for (; tries < most_tries && !failure; ++tries) failure = recurs(c, verdict.expected, TimeLimit::Usual);
  if (failure) rate_ /= static_cast<double>(tries);
  if (!failure) {
    failing_.c = original_;
    verdict.expected = expect_all(c);
  }
  for (const auto& backend : testbed_.backends()) {
    if (backend.get() == &backend_) {
      verdict.trials.push_back({&backend_, {0}, {}, failure.value_or(failing_.failure)});
    } else if (failing_.failure.mismatch && !testbed_.why_not(*backend, c)) {
      verdict.trials.push_back(try_case(*backend, {c, {0}}, verdict.expected));
    }
  }
  FindingReport report{verdict.evidence(c, *std::ranges::find(verdict.trials, &backend_, &Trial::backend)),
                       {},
                       testbed_.toolchain(),
                       start_summary(testbed_).device,
                       testbed_.arch(),
                       cause_.limitation};
  report.finding = {.id = cause_.id,
                    .title = cause_.title,
                    .kind = failing_.failure.kind,
                    .backend = std::string(backend_.name()),
                    .dir = folder,
                    .blame = blame(testbed_, report.failing, launches_ * compiles_, threads_),
                    .statements = count_statements(c.program),
                    .failure_rate = rate_,
                    .reduce_seconds = reduce_seconds_,
                    .limitation = !cause_.limitation.empty()};
  if (failing_.failure.kind == FailureKind::Fault && backend_.can_sanitize()) {
    report.sanitizer_log =
        backend_.run({.c = c, .sets = {0}, .time_limit = TimeLimit::Long, .sanitize = true}).front().log;
  }
  const ScratchDir dumps(testbed_.scratch());
  if (!backend_.is_interpreter()) {
    backend_.run({.c = c, .sets = {0}, .time_limit = time_limit_for(failing_.failure.kind), .keep_ir = dumps.path()});
  }
  for (const auto& [name, text] : finding_files(report, dumps.path())) {
    make_folders((folder / name).parent_path());
    write_file(folder / name, text);
  }
  save_case(original_, folder / "original.json");
  adoptable_issue(cause_, report.failing).save(folder);
  return report.finding;
}

}  // namespace tridiff
