#include "harness/gate/compare.h"

#include <algorithm>
#include <set>

#include "harness/execute/confirm.h"
#include "harness/execute/differential.h"
#include "kernel/case_file/case_file.h"
#include "kernel/program/own_source.h"
#include "oracles/judge.h"
#include "reports/finding/folder.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Next = FailureRecord::Next;
using Status = Outcome::Status;

// For what can only be good news, or is wrong on both sides anyway.
constexpr int kFewTries = 40;

bool have_same_code(const BySide<Trial>& trials) {
  const std::optional<Code>& baseline = trials[kBaseline].outcomes.front().code;
  const std::optional<Code>& candidate = trials[kCandidate].outcomes.front().code;
  return baseline && candidate && baseline->digest == candidate->digest;
}

// A message may quote a captured kernel.
std::string fails_otherwise(const Failure& before, const Case& c) {
  return fmt::format("the baseline fails in another way: {:.100}",
                     before.signature.empty() || c.source ? name_of(before.kind) : before.signature);
}

// What the candidate's launch has wrong that the baseline's has right.
std::optional<Failure> excess_of(std::string_view backend, const Case& c, std::size_t set, const Expectation& expected,
                                 const Outcome& baseline, const Outcome& candidate) {
  if (baseline.status != Status::Ran || candidate.status != Status::Ran) return {};
  Outcome own{.status = Status::Ran, .image = without_shared_errors(c, set, expected, candidate.image, baseline.image)};
  const std::optional<Failure> failure = judge_on(backend, c, set, expected, own);
  // What is left of the results of atomics may fit no serial order, though the candidate is no worse.
  return failure && failure->mismatch && failure->kind != FailureKind::AtomicOrder ? failure : std::nullopt;
}

bool has_varying_output(Backend& backend, const FailingCase& failing, int tries) {
  const std::vector<std::size_t> sets(cheap_launches(backend, failing.c, failing.failure.kind), 0);
  const Job job{failing.c, sets, {}, time_limit_to_finish(failing.failure)};
  std::set<std::string> images;
  for (int n = 0; n < tries && images.size() < 2; ++n) {
    for (Outcome& outcome : backend.run(job)) images.insert(std::move(outcome.image));
  }
  return images.size() > 1;
}

}  // namespace

bool Comparison::has(Change change) const {
  return std::ranges::any_of(records_, [&](const FailureRecord& each) { return each.finding.is(change); });
}

BySide<Trial> Comparison::run(const Case& c, const std::vector<std::size_t>& sets,
                              const std::vector<Expectation>& expected) const {
  const Job job{c, sets, {}, work_.hangs ? TimeLimit::Short : TimeLimit::Usual};
  BySide<Trial> trials{try_offered(*sides_[kBaseline].testbed, backend(kBaseline), job, expected),
                       try_offered(*sides_[kCandidate].testbed, backend(kCandidate), job, expected)};
  // A user's kernel may take both sides long to compile.
  if (work_.suite == Suite::User || trials[kBaseline].ran_out_of_time() != trials[kCandidate].ran_out_of_time()) {
    for (Trial& trial : trials) allow_more_time(trial, job, expected);
  }
  return trials;
}

void Comparison::compare(const Case& c, const std::vector<Expectation>& expected, const BySide<Trial>& trials) {
  const auto& [baseline, candidate] = trials;
  const std::vector<std::size_t>& sets = baseline.sets;
  const std::string_view name = candidate.backend->name();
  BySide<bool> has_repeated{};
  std::vector<Failure> shared;
  for (std::size_t i = 0; i < sets.size() && (baseline.failure || candidate.failure); ++i) {
    const auto failure_of = [&](const Trial& trial, const Trial& other) -> std::optional<Failure> {
      if (trial.failure && trial.failure->set == sets[i]) return trial.failure;
      if (!trial.failure) return {};
      // If it stopped early, it may have done so at the one set that the other side gets wrong too.
      const bool has_stopped = i >= trial.outcomes.size();
      if (has_stopped && (!other.failure || i >= other.outcomes.size())) return {};
      if (has_stopped && !trial.failure->is_in_compiler())
        return try_case(*trial.backend, {c, {sets[i]}, {}, time_limit_to_finish(*trial.failure)}, expected).failure;
      Outcome outcome = has_stopped ? trial.outcomes.back() : trial.outcomes[i];
      std::optional<Failure> failure = judge_on(name, c, sets[i], expected[sets[i]], outcome);
      if (failure) failure->needs_long_limit = trial.failure->needs_long_limit;
      return failure;
    };
    const std::optional<Failure> before = failure_of(baseline, candidate);
    const std::optional<Failure> now = failure_of(candidate, baseline);
    if (!before && !now) continue;
    const std::size_t side = now ? kCandidate : kBaseline;
    const Trial& other = trials.at(1 - side);
    FailingCase failing = FailingCase::of(c, now ? *now : *before, name);
    if (other.is_skipped() && i + 1 >= other.outcomes.size()) {
      if (now && !has(Change::Undecided)) {
        record(match(backend(kCandidate), failing, kCandidate).records.front(),
               {.change = Change::Undecided, .remark = "the baseline skips it: " + other.skip_text()});
      }
    } else if (have_same_code(trials)) {
      const bool differ = !before || !now || !is_same_symptom(*before, *now);
      if (!has(Change::Both)) {
        record(match(backend(kCandidate), failing, kBaseline).records.front(),
               {.change = Change::Both,
                .remark = differ ? "flaky: the sides differed, though their code is the same" : ""});
      }
    } else if (before && now) {
      const bool has_images = i < baseline.outcomes.size() && i < candidate.outcomes.size();
      const std::optional<Failure> excess =
          has_images ? excess_of(name, c, sets[i], expected[sets[i]], baseline.outcomes[i], candidate.outcomes[i])
                     : std::nullopt;
      const bool is_news =
          excess || std::ranges::none_of(shared, [&](const Failure& each) { return is_same_symptom(each, *now); });
      shared.push_back(*now);
      if (is_news && !has(Change::Regression)) compare_shared(failing, *before, excess);
    } else if (!std::exchange(has_repeated.at(side), true)) {
      compare_one_sided(side, std::move(failing));
    }
  }
  // Each may bring more, so only the first is taken up. If a regression is recorded already, it adds nothing.
  const std::vector<FailingCase> others = std::exchange(met_on_the_way_, {});
  if (!others.empty() && !has(Change::Regression) && !baseline.is_skipped())
    compare_one_sided(kCandidate, others.front());
}

std::optional<Difference> Comparison::repeat(std::size_t side, FailingCase& failing) {
  ConfirmSettings settings{.control = &backend(1 - side),
                           .hang_limit = work_.hangs ? TimeLimit::Short : TimeLimit::Usual};
  if (side == kBaseline) settings.most_tries = kFewTries;
  const Confirmation found = confirm(backend(side), failing, settings);
  if (found.other && side == kCandidate) met_on_the_way_.push_back({failing.c, *found.other, failing.backend});
  Difference difference{Change::Undecided};
  difference.tallies.at(side) = found.tally;
  difference.tallies.at(1 - side) = found.control;
  if (found.control.failed != 0 || (side == kBaseline && found.control_failure)) {
    difference.change = Change::Both;
    if (side == kBaseline) failing.failure = found.control_failure.value();
  } else if (found.is_convincing) {
    difference.change = side == kCandidate ? Change::Regression : Change::Fixed;
    difference.has_changed_symptom = found.control_failure.has_value();
    if (found.control_failure) difference.remark = fails_otherwise(*found.control_failure, work_.c);
  } else if (side == kBaseline) {
    return {};
  } else if (found.control_skip) {
    difference.remark = "the baseline skips it: " + found.control_skip->text(backend(side).name());
  } else {
    difference.remark = fmt::format("it recurred in {} of {} repeats, and never on the baseline", found.tally.failed,
                                    found.tally.tries);
  }
  return difference;
}

void Comparison::compare_one_sided(std::size_t side, FailingCase failing, std::string remark) {
  const Failure first = failing.failure;
  std::optional<Difference> difference = repeat(side, failing);
  if (!difference) return;
  if (difference->remark.empty()) difference->remark = std::move(remark);
  // The baseline's failure is not the one that the candidate has shown meanwhile.
  if (side == kBaseline && difference->change == Change::Both && !is_same_symptom(first, failing.failure)) {
    compare_one_sided(kCandidate, std::move(failing));
    return;
  }
  const Change change = difference->change;
  const std::unique_ptr<Backend> differential = make_differential(backend(side), backend(1 - side));
  const bool is_one_sided =
      (change == Change::Regression && !difference->has_changed_symptom) || change == Change::Fixed;
  const KnownMatch found = match(is_one_sided ? *differential : backend(kCandidate), failing,
                                 change == Change::Both ? kBaseline : side, is_one_sided ? side : kCandidate);
  if (change == Change::Both && !found.cause && failing.failure.mismatch) {
    const Job job = rerun_of(failing.c, failing.failure);
    if (const std::optional<Failure> excess = try_case(*differential, job, expect_all(failing.c)).failure) {
      compare_excess({failing.c, *excess, failing.backend});
      return;
    }
  }
  FailureRecord matched = found.records.front();
  if (!found.cause && !is_one_sided) matched = FailureRecord::unexplained(failing);
  const bool is_in_both = found.cause && sides_[kBaseline].known.finding(failing.backend, found.cause->id) &&
                          sides_[kCandidate].known.finding(failing.backend, found.cause->id);
  if (is_in_both && change == Change::Regression) difference->remark = "an old bug, on a kernel that used to be right";
  if (is_in_both && change == Change::Fixed) matched.finding.title += " (gone from some kernels only)";
  if (is_in_both && change == Change::Undecided) difference->change = Change::Both;
  const Tally& tally = difference->tallies.at(side);
  if (is_one_sided) matched.finding.failure_rate = static_cast<double>(tally.failed) / tally.tries;
  record(std::move(matched), std::move(*difference));
}

void Comparison::compare_shared(const FailingCase& failing, const Failure& before,
                                const std::optional<Failure>& excess) {
  const bool is_alike = is_same_symptom(before, failing.failure);
  KnownMatch found = match(backend(kCandidate), failing, kBaseline);
  if (!found.cause && !is_alike) found = match(backend(kCandidate), failing, kCandidate);
  const FailingCase& rest = found.records.front().failing;
  if (found.cause) {
    lacks_output_ |= failing.failure.is_in_compiler();
    record(found.records.front(), {.change = Change::Both, .remark = is_alike ? "" : fails_otherwise(before, work_.c)});
  } else if (case_text(rest.c) != case_text(failing.c)) {
    // With the old bugs taken out, the candidate still fails. The baseline may not.
    compare_one_sided(kCandidate, rest, "found once the baseline's known issues were taken out of the kernel");
  } else if (!is_alike) {
    compare_one_sided(kCandidate, failing);
  } else if (excess) {
    Failure own{excess->kind, excess->signature, excess->rule, excess->mismatch};
    own.needs_long_limit = failing.failure.needs_long_limit || before.needs_long_limit;
    compare_excess({failing.c, std::move(own), failing.backend});
  } else {
    const std::optional<Mismatch>& mismatch = failing.failure.mismatch;
    lacks_output_ |= !mismatch || 2 * mismatch->count >= failing.c.buffers[mismatch->buffer].size;
    record(found.records.front(), {Change::Both});
  }
}

void Comparison::compare_excess(FailingCase failing) {
  const std::unique_ptr<Backend> differential = make_differential(backend(kCandidate), backend(kBaseline));
  const Confirmation found = confirm(*differential, failing, {.most_tries = kFewTries});
  Difference difference{
      .change = found.is_convincing ? Change::Regression : Change::Undecided,
      .tallies = {Tally{0, found.tally.tries}, found.tally},
      .remark = "both sides are wrong, but the candidate also in elements that the baseline gets right"};
  if (found.rate < 1 && has_varying_output(backend(kBaseline), failing, found.tally.tries))
    difference = {.change = Change::Both, .remark = "flaky: the wrong elements vary from launch to launch"};
  record(FailureRecord::unexplained(std::move(failing)), std::move(difference));
}

void Comparison::compare_skips(const BySide<Trial>& trials) {
  const bool is_stored = work_.suite == Suite::User || work_.suite == Suite::Corpus;
  for (const std::size_t side : {kBaseline, kCandidate}) {
    const Trial& other = trials.at(1 - side);
    if (!trials.at(side).is_skipped() || other.is_skipped() || other.failures == std::ssize(other.outcomes)) continue;
    const Skip& skip = *trials.at(side).skip();
    if (skip.reason == Skip::Reason::FreeMemory) continue;
    const bool is_feature = skip.reason == Skip::Reason::MissingFeature;
    // A feature that went away is a notice, unless the user's own cases need it.
    if (!is_stored && (side == kBaseline || skip.reason == Skip::Reason::MissingFeature)) continue;
    const std::string name(backend(side).name());
    const std::string implementation = implementation_of(name);
    Finding finding{
        .id = is_feature  ? slug(skip.key())
              : is_stored ? fmt::format("{}-rejected-{:.8}", implementation, stable_hash(case_text(work_.c)))
                          : fmt::format("{}-{}", implementation, slug(skip.key())),
        .title = fmt::format("{} rejected: {}", is_stored && !is_feature ? work_.label() + " is" : "cases are",
                             skip.text(name)),
        .backend = name,
        .cases = {work_.label()}};
    finding.difference = {.change = side == kCandidate ? Change::Regression : Change::Fixed,
                          .detail = fmt::format("It passes on the {}, and the {} does not run it: {}.\n",
                                                kSideNames.at(1 - side), kSideNames.at(side), skip.text(name)),
                          .rejected = true};
    records_.push_back({{work_.c, {}, name}, std::move(finding), Next::Count, {{"case.json", case_text(work_.c)}}});
  }
}

KnownMatch Comparison::match(Backend& backend, const FailingCase& failing, std::size_t whose_issues, std::size_t side) {
  if (issue_ != nullptr && std::ranges::count(issue_->sides, implementation_of(failing.backend)) != 0 &&
      issue_->cause.can_show_as(failing.failure)) {
    return {issue_->cause, {{failing, finding_of(*issue_, failing.backend), Next::Count}}};
  }
  KnownMatch found = match_known(*sides_.at(side).testbed, backend, failing, sides_.at(whose_issues).known);
  if (found.records.size() > 1 && side == kCandidate) met_on_the_way_.push_back(found.records.back().failing);
  return found;
}

void Comparison::record(FailureRecord record, Difference difference) {
  Finding& finding = record.finding;
  FailingCase& failing = record.failing;
  if (failing.failure.mismatch) failing.results = {{failing.backend, failing.failure.mismatch->actual}};
  if (finding.is_raw) {
    finding.title = fmt::format("{} in {}", finding.title, work_.label());
    if (const std::string group = work_.group(failing.backend); !group.empty()) finding.id = group;
  }
  finding.cases = {work_.label()};
  difference.detail = explain(failing);
  // Only a regression is worth triage, and a new failure on a case that the baseline cannot run.
  const bool is_triaged =
      difference.change == Change::Regression ||
      (difference.change == Change::Undecided && !finding.known && difference.tallies[kBaseline].tries == 0);
  finding.difference = std::move(difference);
  record.next = !is_triaged                                                      ? Next::Count
                : is_unjudged(failing.c) || (finding.known && issue_ != nullptr) ? Next::Blame
                : finding.known                                                  ? Next::Reduce
                                                                                 : Next::Name;
  if (is_triaged) {
    // There may be no time to triage it, or no compiler.
    const Testbed& testbed = *sides_[kCandidate].testbed;
    finding.statements = count_statements(failing.c.program);
    record.files = finding_files({failing, finding, testbed.toolchain(), testbed.device_text(), testbed.arch()}, {});
  }
  records_.push_back(std::move(record));
}

}  // namespace tridiff
