#include "harness/investigate.h"

#include <algorithm>
#include <cmath>

#include "harness/blame.h"
#include "harness/known.h"
#include "harness/parallel.h"
#include "harness/reduce/passes.h"
#include "kernel/case_file.h"
#include "kernel/text.h"
#include "reports/folder.h"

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

Investigation::Investigation(const Rig& rig, Backend& backend, Specimen specimen, std::filesystem::path folder,
                             std::size_t threads)
    : rig_(rig),
      backend_(backend),
      specimen_(std::move(specimen)),
      original_(specimen_.c),
      folder_(std::move(folder)),
      threads_(threads) {
  save_case(original_, folder_ / "original.json");
  save_case(original_, folder_ / "case.json");
}

bool Investigation::confirm() {
  constexpr std::size_t kCompiles = 3;
  constexpr std::size_t kMostRepeats = 200;
  const Case& c = specimen_.c;
  const std::vector<Expectation> expected = expect_all(c);
  const bool ends_process =
      specimen_.failure.needs_confirming() || !expected[0].traps.possible.empty() || c.options.debug;
  const std::size_t launches = backend_.device() && !ends_process ? 32 : 1;
  int runs = 0;
  int failures = 0;
  int failed_compiles = 0;
  const std::size_t compiles = specimen_.failure.kind == FailureKind::Hang ? 1 : kCompiles;
  for (std::size_t n = 0; n < compiles; ++n) {
    const Patience patience = specimen_.failure.needs_confirming() && failures == 0 ? Patience::Alone : Patience::Usual;
    const Trial trial =
        try_case(backend_, {.c = c, .sets = std::vector<std::size_t>(launches, 0), .patience = patience}, expected);
    // A compilation that is too slow for the usual limit has not passed.
    if (failures != 0 && trial.outcomes.back().status == Outcome::Status::CompileHang) continue;
    runs += static_cast<int>(trial.outcomes.size());
    // What it does alone in a fresh worker is its own doing, even if that looks different.
    if (patience == Patience::Alone && trial.failure) specimen_.failure = *trial.failure;
    if (!trial.failure || !trial.failure->looks_like(specimen_.failure)) continue;
    failures += trial.failures;
    ++failed_compiles;
  }
  if (failures == 0 && specimen_.failure.needs_confirming()) return false;
  rate_ = failures == 0 ? 1.0 / (runs + 1) : static_cast<double>(failures) / runs;
  if (rate_ == 1) return true;
  // Enough repeats to see it 19 times in 20. If a whole compilation passed, it may be that which varies.
  const auto repeats = std::min(static_cast<std::size_t>(std::ceil(3 / rate_)), kMostRepeats);
  launches_ = launches > 1 ? repeats : 1;
  compiles_ = std::cmp_less(failed_compiles, compiles) ? std::min(repeats, kMostCompiles) : 1;
  return true;
}

std::optional<Failure> Investigation::recurs(const Case& c, const std::vector<Expectation>& expected,
                                             Patience patience) const {
  for (std::size_t n = 0; n < compiles_; ++n) {
    const Trial trial = try_case(backend_, {c, std::vector<std::size_t>(launches_, 0), {}, patience}, expected);
    if (trial.failure && trial.failure->looks_like(specimen_.failure)) return trial.failure;
  }
  return {};
}

void Investigation::reduce(std::span<const Cause> known, std::span<const Cause> others,
                           const std::function<bool()>& stop) {
  const Stopwatch stopwatch;
  const Target target = rig_.target();
  const auto phase = [&](std::span<const Pass> passes, std::span<const Cause> also_avoided) {
    std::vector<Cause> avoided;
    if (!speaks_for_itself(specimen_.failure)) {
      avoided.assign(known.begin(), known.end());
      avoided.insert(avoided.end(), also_avoided.begin(), also_avoided.end());
    }
    const auto leave_footprint = [&](const Case& c) {
      const std::vector<Traits> traits = traits_of(c);
      const std::scoped_lock lock(mutex_);
      footprint_.insert(traits.begin(), traits.end());
    };
    leave_footprint(specimen_.c);
    const std::vector<bool> before = matching(avoided, specimen_.c);
    const auto interesting = [&](const Case& c, const std::vector<Expectation>& expected) {
      const bool drifts = !std::ranges::equal(matching(avoided, c), before, std::less_equal());
      const bool fails = !drifts && target.offers(c) && recurs(c, expected, patience_for(specimen_.failure.kind));
      if (drifts || fails) leave_footprint(c);
      return fails;
    };
    specimen_.c =
        tridiff::reduce(specimen_.c, passes,
                        {interesting, threads_, stop, [&](const Case& c) { save_case(c, folder_ / "case.json"); }});
  };
  phase(kStructure, others);
  // Other failures will look like this one, and not like its normal form.
  const Cause as_found = cause_of(specimen_.c, backend_.name(), specimen_.failure);
  phase(kNormalForm, {});
  phase(kEverything, others);
  const bool switchable = side_of(backend_.name()) == "cuda" && !specimen_.failure.is_in_compiler() &&
                          specimen_.failure.kind != FailureKind::Hang;
  const Optimizer* const cure =
      switchable ? find_curing_optimizer(backend_, {specimen_.c, std::vector<std::size_t>(launches_ * compiles_, 0)})
                 : nullptr;
  cause_ = cause_of(specimen_.c, backend_.name(), specimen_.failure, cure);
  cause_.also_cover(as_found);
  reduce_seconds_ = stopwatch.seconds();
}

Finding Investigation::conclude(const std::filesystem::path& folder) {
  const Case& c = specimen_.c;
  Verdict verdict{expect_all(c), {}};
  // A rare failure may not show again, and then the one that was seen stands, with its case.
  const std::size_t most_tries = specimen_.failure.kind == FailureKind::Hang ? 1 : kMostCompiles / compiles_;
  std::optional<Failure> failure;
  std::size_t tries = 0;
  for (; tries < most_tries && !failure; ++tries) failure = recurs(c, verdict.expected, Patience::Usual);
  if (failure) rate_ /= static_cast<double>(tries);
  if (!failure) {
    specimen_.c = original_;
    verdict.expected = expect_all(c);
  }
  for (const auto& backend : rig_.backends()) {
    if (backend.get() == &backend_) {
      verdict.trials.push_back({&backend_, {0}, {}, failure.value_or(specimen_.failure)});
    } else if (specimen_.failure.mismatch && rig_.lack(*backend, c).empty()) {
      verdict.trials.push_back(try_case(*backend, {c, {0}}, verdict.expected));
    }
  }
  Dossier dossier{verdict.evidence(c, *std::ranges::find(verdict.trials, &backend_, &Trial::backend)),
                  {},
                  rig_.toolchain(),
                  start_summary(rig_).device,
                  rig_.arch(),
                  cause_.limitation};
  dossier.finding = {.id = cause_.id,
                     .title = cause_.title,
                     .kind = specimen_.failure.kind,
                     .backend = std::string(backend_.name()),
                     .dir = folder,
                     .blame = blame(rig_, dossier.evidence, launches_ * compiles_, threads_),
                     .statements = count_statements(c.program),
                     .failure_rate = rate_,
                     .reduce_seconds = reduce_seconds_,
                     .limitation = !cause_.limitation.empty()};
  if (specimen_.failure.kind == FailureKind::Fault && backend_.can_sanitize()) {
    dossier.sanitizer_log =
        backend_.run({.c = c, .sets = {0}, .patience = Patience::Alone, .sanitize = true}).front().log;
  }
  const ScratchDir dumps(rig_.scratch());
  if (!backend_.is_interpreter()) {
    backend_.run({.c = c, .sets = {0}, .patience = patience_for(specimen_.failure.kind), .keep_ir = dumps.path()});
  }
  write_folder(dossier, dumps.path());
  save_case(original_, folder / "original.json");
  const KnownIssue adoptable{.cause = cause_,
                             .sides = {side_of(backend_.name())},
                             .avoid = cause_.patterns,
                             .description = specimen_.failure.rule,
                             .limitation = dossier.finding.limitation,
                             .c = c};
  adoptable.save(folder);
  return dossier.finding;
}

}  // namespace tridiff
