#include "harness/gate/ledger.h"

#include <algorithm>

#include "harness/triage/investigate.h"
#include "kernel/case_file/case_file.h"
#include "kernel/printing/source.h"
#include "kernel/program/own_source.h"
#include "reports/finding/folder.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr double kSecondsPerReduction = 120;

FailingCase evidence_of(const FailingCase& failing, std::string_view backend) {
  FailingCase evidence{failing.c, failing.failure, std::string(backend)};
  if (failing.failure.mismatch) evidence.results.emplace_back(backend, failing.failure.mismatch->actual);
  return evidence;
}

// The candidate's testbed, in which one backend fails only where the baseline passes.
Testbed differential_testbed(BySide<const Testbed*> testbeds, std::size_t backend) {
  const Testbed& candidate = *testbeds[kCandidate];
  std::vector<std::unique_ptr<Backend>> backends;
  backends.reserve(candidate.backends().size());
  for (std::size_t b = 0; b < candidate.backends().size(); ++b)
    backends.push_back(
        make_differential(*candidate.backends()[b], b == backend ? testbeds[kBaseline]->backends()[b].get() : nullptr));
  Toolchain toolchain = candidate.toolchain();
  toolchain.missing = common_target(testbeds).missing;
  return {std::move(toolchain), candidate.arch(), candidate.jobs(), std::move(backends)};
}

}  // namespace

Ledger::Entry Ledger::entry_for(const Work& work, std::size_t backend, const Difference& difference,
                                const Cause* cause) const {
  const std::string_view name = testbeds_[kCandidate]->backends()[backend]->name();
  const auto& [c, failure, on, results] = difference.failing;
  GateFinding shown{.change = difference.change,
                    .finding = raw_finding(c, name, failure),
                    .named = cause != nullptr || has_specific_signature(failure),
                    .cases = {work.label()},
                    .tallies = difference.tallies,
                    .detail = explain(evidence_of(difference.failing, name)),
                    .remark = difference.remark};
  Finding& finding = shown.finding;
  if (cause != nullptr) {
    finding = finding_of(*std::ranges::find(issues_, cause->id, [](const KnownIssue& issue) { return issue.cause.id; }),
                         name);
    const bool old = std::ranges::count(known_[kBaseline]->causes(name), cause->id, &Cause::id) != 0;
    if (old && difference.change == Change::Regression) shown.remark = "an old bug, on a kernel that used to be right";
    if (std::ranges::count(known_[kCandidate]->causes(name), cause->id, &Cause::id) != 0 &&
        difference.change == Change::Fixed)
      finding.title += " (gone from some kernels only)";
  } else if (!shown.named) {
    finding.title = fmt::format("{} in {}", finding.title, work.label());
    if (!work.group(name).empty()) finding.id = work.group(name);
  }
  // It has no statements to name a cause by.
  shown.named |= is_unjudged(c);
  Entry entry{std::move(shown), backend};
  if (difference.change == Change::Regression) entry.failing = difference.failing;
  return entry;
}

Ledger::Entry& Ledger::file(Entry entry, const Case& example) {
  Finding& finding = entry.shown.finding;
  const auto same = std::ranges::find_if(entries_, [&](const Entry& other) {
    return other.shown.change == entry.shown.change && other.backend == entry.backend &&
           other.shown.finding.id == finding.id;
  });
  if (same != entries_.end()) {
    std::ranges::copy(entry.shown.cases, std::back_inserter(same->shown.cases));
    if (same->failing && entry.failing && !same->is_minimal &&
        (entry.is_minimal || count_statements(entry.failing->c.program) < count_statements(same->failing->c.program))) {
      // The better example takes over.
      finding.dir = same->shown.finding.dir;
      entry.shown.cases.insert(entry.shown.cases.end(), same->shown.cases.begin(), same->shown.cases.end());
      save_case(example, finding.dir / "case.json");
      *same = std::move(entry);
    }
    return *same;
  }
  finding.dir = folder_ / name_of(entry.shown.change) / finding.id;
  if (fs::exists(finding.dir)) finding.dir += "-" + finding.backend;
  fs::create_directories(finding.dir);
  save_case(example, finding.dir / "case.json");
  return entries_.emplace_back(std::move(entry));
}

bool Ledger::record(const Work& work, std::size_t backend, const Difference& difference) {
  const Comparison comparison(testbeds_, backend);
  const std::size_t side = difference.change == Change::Fixed ? kBaseline : kCandidate;
  const std::string_view name = comparison.backend(side).name();
  const FailingCase& failing = difference.failing;
  const bool shared = difference.change == Change::Both;

  const auto own = std::ranges::find_if(issues_, [&](const KnownIssue& issue) {
    return work.suite == Suite::Known && issue.cause.id == work.name &&
           std::ranges::count(issue.sides, implementation_of(name)) != 0 && issue.cause.can_show_as(failing.failure);
  });
  const std::vector<Cause> causes = known_.at(shared ? kBaseline : side)->causes(name);
  Match attribution;
  if (own == issues_.end() && difference.change != Change::Undecided) {
    const auto judged = make_differential(comparison.backend(side), shared ? nullptr : &comparison.backend(1 - side));
    attribution = match_cause(*judged, failing, causes);
  }
  const Cause* const cause = own != issues_.end() ? &own->cause
                             : attribution.cause  ? &causes[*attribution.cause]
                                                  : nullptr;
  Entry entry = entry_for(work, backend, difference, cause);
  entry.is_minimal = own != issues_.end();
  if (entry.failing && attribution.rest) entry.failing = attribution.rest;
  std::unique_lock lock(mutex_);
  file(std::move(entry), failing.c);
  lock.unlock();

  // With the old bugs taken out, the candidate still fails. The baseline may not.
  if (shared && attribution.rest && case_text(attribution.rest->c) != case_text(failing.c)) {
    const Case& rest = attribution.rest->c;
    const std::vector<Expectation> expected = expect_all(rest);
    for (Difference& hidden : comparison.differences(rest, expected, comparison.run(rest, {0}, expected))) {
      hidden.remark = "found once the baseline's known issues were taken out of the kernel";
      if (hidden.change == Change::Regression) record(work, backend, hidden);
    }
  }
  return cause != nullptr && !failing.failure.is_in_compiler();
}

void Ledger::record_refusal(const Work& work, std::size_t backend, std::size_t side, const std::string& reason) {
  const std::string name(testbeds_[kCandidate]->backends()[backend]->name());
  // A feature that went away is one finding, however many cases use it.
  const bool feature = reason.starts_with("lacks ") && reason != "lacks an op";
  const std::string id =
      feature ? slug(reason)
              : fmt::format("{}-rejected-{:.8}", implementation_of(name), stable_hash(case_text(work.c)));
  const std::string title =
      fmt::format("{}: {}", feature ? "cases are rejected" : work.label() + " is rejected", reason);
  Entry entry{{.change = side == kCandidate ? Change::Regression : Change::Fixed,
               .finding = {.id = id, .title = title, .backend = name},
               .rejected = true,
               .named = true,
               .cases = {work.label()},
               .detail = fmt::format("It passes on the {}, and the {} does not run it: {}.\n", kSideNames.at(1 - side),
                                     kSideNames.at(side), reason)},
              backend};
  const std::scoped_lock lock(mutex_);
  file(std::move(entry), work.c);
}

void Ledger::merge(Entry& raw, Entry& named) {
  std::ranges::copy(raw.shown.cases, std::back_inserter(named.shown.cases));
  fs::remove_all(raw.shown.finding.dir);
  entries_.remove_if([&](const Entry& entry) { return &entry == &raw; });
}

void Ledger::absorb_duplicates(Backend& differential, Entry& named, const Cause& cause) {
  std::vector<Entry*> raws;
  for (Entry& entry : entries_) {
    if (entry.failing && !entry.shown.named && entry.backend == named.backend) raws.push_back(&entry);
  }
  parallel_for(raws.size(), testbeds_[kCandidate]->jobs(), [&](std::size_t i) {
    Match attribution = match_cause(differential, raws[i]->failing.value(), std::span(&cause, 1));
    const std::scoped_lock lock(mutex_);
    raws[i]->failing = std::move(attribution.rest);
    if (attribution.cause) merge(*raws[i], named);
  });
}

void Ledger::investigate(Entry& entry, const std::function<bool()>& stop) {
  const FailingCase failing = std::exchange(entry.failing, std::nullopt).value();
  const Testbed testbed = differential_testbed(testbeds_, entry.backend);
  Backend& backend = *testbed.backends()[entry.backend];
  std::vector<Cause>& learned = learned_[entry.backend];
  Investigation investigation(testbed, backend, failing, entry.shown.finding.dir, testbed.jobs());
  if (!investigation.confirm()) return;
  const Stopwatch stopwatch;
  investigation.reduce(known_[kCandidate]->causes(backend.name()), learned,
                       [&] { return entry.is_minimal || stop() || stopwatch.seconds() > kSecondsPerReduction; });
  const auto conclude = [&](GateFinding& shown) {
    Finding concluded = investigation.conclude(shown.finding.dir);
    shown.finding.blame = std::move(concluded.blame);
    shown.finding.statements = concluded.statements;
    shown.finding.failure_rate = concluded.failure_rate;
    shown.finding.reduce_seconds = concluded.reduce_seconds;
    Case c = load_case(shown.finding.dir / "case.json");
    trust_as_before(c, failing.c);
    if (const std::optional<Failure> failure =
            try_case(backend, {c, {0}, {}, time_limit_for(concluded.kind)}, expect_all(c)).failure)
      shown.detail = explain(evidence_of({c, *failure}, backend.name())) + "\n" + kernel_functions(c);
  };
  if (entry.shown.named) {
    conclude(entry.shown);
    return;
  }
  // A cause named from half a reduction would be a guess.
  if (stop()) return;

  Cause cause = investigation.cause();
  // An adopted issue has its finding's id. It did not account for this failure, so it must not absorb it.
  if (known_[kCandidate]->find(cause.id) != nullptr) cause.id += "-variant";
  learned.push_back(cause);
  Entry raw = entry;
  Entry renamed = entry;
  renamed.shown.finding.id = cause.id;
  renamed.shown.finding.title = cause.title;
  renamed.shown.named = true;
  Entry& named = file(std::move(renamed), load_case(entry.shown.finding.dir / "case.json"));
  merge(entry, named);
  absorb_duplicates(backend, named, cause);
  // Reduction keeps one bug of a case, and a waiver for that one must not cover another.
  raw.failing = raw.is_rest ? std::nullopt : match_cause(backend, failing, std::span(&cause, 1)).rest;
  if (raw.failing && case_text(raw.failing->c) != case_text(failing.c)) {
    const Case rest = raw.failing->c;
    raw.is_rest = true;
    raw.shown.finding.id = raw_finding(rest, backend.name(), raw.failing->failure).id;
    raw.shown.detail = explain(evidence_of(*raw.failing, backend.name()));
    file(std::move(raw), rest);
  }
  if (!named.shown.finding.blame) conclude(named.shown);
}

void Ledger::triage(const std::function<bool()>& stop) {
  // Those without a name come first, as they may be duplicates; a device's before the interpreter's.
  const auto urgency = [&](const Entry& entry) {
    return std::tuple(!entry.failing, entry.shown.named, entry.backend,
                      entry.failing ? count_statements(entry.failing->c.program) : 0, entry.shown.finding.id);
  };
  while (!entries_.empty() && !stop()) {
    Entry& next = *std::ranges::min_element(entries_, {}, urgency);
    if (!next.failing) break;
    investigate(next, stop);
  }
}

std::vector<GateFinding> Ledger::finish() {
  const Testbed& testbed = *testbeds_[kCandidate];
  std::vector<GateFinding> findings;
  for (Entry& entry : entries_) {
    GateFinding& shown = findings.emplace_back(entry.shown);
    std::set<std::string> seen;
    std::erase_if(shown.cases, [&](const std::string& name) { return !seen.insert(name).second; });
    shown.finding.count = std::ssize(shown.cases);
    if (!entry.failing) continue;
    shown.finding.statements = count_statements(entry.failing->c.program);
    const FindingReport report{evidence_of(*entry.failing, shown.finding.backend), shown.finding, testbed.toolchain(),
                               start_summary(testbed).device, testbed.arch()};
    for (const auto& [name, text] : finding_files(report, {})) write_file(shown.finding.dir / name, text);
  }
  std::ranges::sort(findings, {}, [](const GateFinding& each) {
    return std::tuple(each.change, each.finding.backend == "interpreter", !each.named, -each.finding.count,
                      each.finding.id);
  });
  return findings;
}

}  // namespace tridiff
