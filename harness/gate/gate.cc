#include "harness/gate/gate.h"

#include <algorithm>

#include "harness/capture/assess.h"
#include "harness/capture/case_files.h"
#include "harness/capture/reference.h"
#include "harness/execute/confirm.h"
#include "harness/gate/compare.h"
#include "harness/gate/coverage.h"
#include "harness/gate/notices.h"
#include "harness/gate/scripts.h"
#include "kernel/case_file/case_file.h"
#include "kernel/program/own_source.h"
#include "support/lists.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

// An issue has one id in a gate, on however many implementations it is active.
GateSide side_of(const Testbed& testbed, const GateSettings& settings) {
  if (!settings.has_cases) return {&testbed};
  const std::vector<KnownIssue>& issues = settings.known;
  GateSide side{&testbed, probe_known_issues(testbed, issues)};
  for (ActiveIssues::Issue& active : side.known.issues) {
    const auto issue = std::ranges::find(issues, active.cause.id, [](const KnownIssue& each) { return each.cause.id; });
    active.finding = finding_of(*issue, active.finding.backend);
  }
  return side;
}

void apply_waivers(const std::vector<Waiver>& waivers, StoredCampaign& campaign) {
  for (const Waiver& waiver : waivers) {
    bool used = !waiver.arch.empty() && waiver.arch != campaign.setup.target;  // it is for another gate
    for (Finding& finding : campaign.summary.findings) {
      const bool can_be_waived = finding.is(Change::Regression) || finding.is(Change::Undecided);
      if (!can_be_waived || !waiver.covers(finding, campaign.setup.target)) continue;
      if (!finding.difference->is_waived()) finding.difference->waiver = waiver;
      used = true;
    }
    if (!used) campaign.gate->unused_waivers.push_back(waiver.id);
  }
}

// Both sides ran to the end with other bits, and no regression accounts for that.
bool differ_inexplicably(const BySide<Trial>& trials) {
  const Outcome& before = trials[kBaseline].outcomes.front();
  const Outcome& now = trials[kCandidate].outcomes.front();
  return before.status == Status::Ran && now.status == Status::Ran && before.image != now.image &&
         !(trials[kBaseline].passed() && trials[kCandidate].failure);
}

class Gate final : public Workload {
 public:
  Gate(BySide<const Testbed*> testbeds, const Planner& plan, const GateSettings& settings, ScriptResults scripts)
      : Workload(UINT64_MAX),
        sides_{side_of(*testbeds[kBaseline], settings), side_of(*testbeds[kCandidate], settings)},
        settings_(settings),
        scripts_(std::move(scripts)),
        record_(settings.record) {
    Target target = common_target(testbeds);
    for (const std::size_t n : {kBaseline, kCandidate}) {
      for (const Pattern& pattern : sides_.at(n).known.avoid) add_once(target.avoid, pattern);
      const Toolchain& toolchain = testbeds.at(n)->toolchain();
      record_.sides.at(n) = {toolchain.python, toolchain.triton_version, toolchain.fingerprint, toolchain.environment};
    }
    agenda_ = plan(target);
    for (const std::string& name : testbeds[kCandidate]->backend_names()) record_.compared.push_back({name, 0, 0});
  }

  std::uint64_t seed() const { return agenda_->seed; }
  const ActiveIssues& known() override { return sides_[kCandidate].known; }
  std::optional<std::uint64_t> take(bool has_time) override { return Workload::take(has_time && !is_exhausted_); }

  CaseResult test(std::uint64_t index, std::size_t /*thread*/) override {
    CaseResult result;
    if (index == 0 && !agenda_->suites.contains(Suite::Known)) compare_changed_probes(result);
    std::optional<Work> work = agenda_->next();
    if (!work) is_exhausted_ = true;
    if (!work) return result;
    const std::string name = work->name;
    const bool is_private = work->c.source && !settings_.share_captured;
    if (is_private) work->name = private_name(work->c);
    judge(*work, is_private, result);
    if (is_private) std::ranges::for_each(result.failures, withhold);
    if (is_private && !(result.failures.empty() && result.counts.obstacles.empty()))
      settings_.console.say(fmt::format("The verdict calls {} {}.", name, work->name));
    return result;
  }

  void save(StoredCampaign& campaign) override {
    const std::scoped_lock lock(mutex_);
    campaign.gate = record_;
  }

  void finish(StoredCampaign& campaign, Ending ending, Changes& changes) override {
    const BySide<const Testbed*> testbeds{sides_[kBaseline].testbed, sides_[kCandidate].testbed};
    if (ending.is_complete) find_old_symptoms(campaign.summary);
    scripts_.add_to(campaign, changes);
    if (!settings_.scripts.empty())
      campaign.gate->suites.push_back({"scripts", scripts_.done, std::ssize(settings_.scripts)});
    state_coverage(campaign, testbeds, *agenda_, coverage_);
    if (ending.is_complete) state_obstacles(campaign, testbeds, *agenda_, coverage_, settings_);
    campaign.summary.sort_findings();
    apply_waivers(settings_.waivers, campaign);
  }

 private:
  // These failed in another way than their issues say, and the suite that would compare them was left out.
  void compare_changed_probes(CaseResult& result) {
    for (const FailureRecord& probe : known().changed) {
      const std::vector<std::string> names = sides_[kCandidate].testbed->backend_names();
      const Work work{Suite::Known, probe.finding.id, probe.failing.c};
      Comparison comparison(
          sides_, static_cast<std::size_t>(std::ranges::find(names, probe.failing.backend) - names.begin()), work);
      const std::vector<Expectation> expected = expect_all(work.c);
      BySide<Trial> trials = comparison.run(work.c, {0}, expected);
      if (!trials[kCandidate].failure) trials[kCandidate].failure = probe.failing.failure;
      comparison.compare(work.c, expected, trials);
      result.add(std::move(comparison.records()));
    }
  }

  void judge(const Work& work, bool is_private, CaseResult& result) {
    const auto& backends = sides_[kCandidate].testbed->backends();
    std::optional<SweepWork> sweep;
    if (work.suite == Suite::Sweeps && !std::ranges::all_of(backends, &Backend::only_compiles)) sweep.emplace(work);
    std::optional<std::vector<Expectation>> expected =
        work.suite == Suite::Fresh ? check_generated(work.c, result) : expect_all(sweep ? sweep->whole(false) : work.c);
    if (!expected) return;
    CaseTrials candidate{std::move(*expected), {}};
    // A kernel that the model cannot judge is held to what the baseline computes.
    const bool needs_reference = is_unjudged(work.c);
    bool holds = !work.c.source || needs_reference || !assess(work.c).precision.holds_nothing();
    bool baseline_ran = false;
    for (std::size_t b = 0; b < backends.size(); ++b) {
      const Work held{work.suite, work.name,
                      needs_reference ? with_reference(*sides_[kBaseline].testbed->backends()[b], work.c) : Case()};
      BySide<Trial> trials =
          needs_reference ? compare_on(b, held, nullptr, expect_all(held.c), is_private, result)
                          : compare_on(b, work, sweep ? &*sweep : nullptr, candidate.expected, is_private, result);
      if (needs_reference && differ_inexplicably(trials)) holds = false;
      baseline_ran |= !trials[kBaseline].is_skipped() && trials[kCandidate].is_skipped();
      candidate.trials.push_back(std::move(trials[kCandidate]));
    }
    candidate.count_in(result.counts);
    std::vector<std::string>& obstacles = result.counts.obstacles;
    const bool is_rejected = std::ranges::any_of(result.failures, [](const FailureRecord& each) {
      return each.finding.is(Change::Regression) && each.finding.difference->rejected;
    });
    if (work.suite == Suite::User && !candidate.is_judged() && !is_rejected) {
      obstacles.push_back(fmt::format("{} run {} to a result that can be checked.",
                                      baseline_ran ? "The candidate cannot" : "Neither side can", work.name));
    } else if (!holds) {
      obstacles.push_back(
          fmt::format("The model cannot check what {} writes, and the sides were not shown to agree on it. {}",
                      work.name, kTryCheck));
    }
    const std::scoped_lock lock(mutex_);
    ++coverage_.done[work.suite];
  }

  BySide<Trial> compare_on(std::size_t b, const Work& work, const SweepWork* sweep,
                           const std::vector<Expectation>& expected, bool is_private, CaseResult& result) {
    const auto issue =
        std::ranges::find(settings_.known, work.name, [](const KnownIssue& each) { return each.cause.id; });
    Comparison comparison(sides_, b, work,
                          work.suite == Suite::Known && issue != settings_.known.end() ? &*issue : nullptr);
    const Backend& backend = comparison.backend(kCandidate);
    const Case c = sweep != nullptr ? sweep->whole(backend.is_interpreter()) : work.c;
    BySide<Trial> trials = comparison.run(
        c, choose_sets(backend, expected, work.suite == Suite::User ? Sets::All : Sets::FewTrapping), expected);
    const auto& [baseline, candidate] = trials;
    if (sweep != nullptr && (baseline.failure || candidate.failure)) {
      const Outcome& before = baseline.outcomes.front();
      const Outcome& now = candidate.outcomes.front();
      const bool has_images = before.status == Status::Ran && now.status == Status::Ran;
      for (const Case& small :
           has_images ? sweep->narrowed(expected.front(), before.image, now.image) : std::vector{work.c}) {
        const std::vector<Expectation> its_own = expect_all(small);
        comparison.compare(small, its_own, comparison.run(small, {0}, its_own));
      }
    }
    // The smaller cases stand in for a sweep only if they show what it shows.
    const Change shown = !baseline.failure ? Change::Regression : !candidate.failure ? Change::Fixed : Change::Both;
    const bool has_changed =
        baseline.failure && candidate.failure && !is_same_symptom(*baseline.failure, *candidate.failure);
    if (!comparison.has(shown) || has_changed) comparison.compare(c, expected, trials);
    comparison.compare_skips(trials);
    count(b, work, trials, comparison.lacks_output(), notices_for(comparison, work, c, expected, trials, is_private),
          result.counts);
    result.add(std::move(comparison.records()));
    return trials;
  }

  void count(std::size_t b, const Work& work, const BySide<Trial>& trials, bool lacks_output,
             const std::vector<Notice>& notices, Summary& counts) {
    const std::scoped_lock lock(mutex_);
    record_.notices.insert(record_.notices.end(), notices.begin(), notices.end());
    GateRecord::Progress& progress = record_.compared[b];
    // The known issues' cases are there to fail, and say little about anything else.
    if (work.suite != Suite::Known || agenda_->suites.size() == 1) {
      progress.of = progress.of.value() + 1;
      progress.done += lacks_output || std::ranges::any_of(trials, &Trial::is_skipped) ? 0 : 1;
    }
    const auto& [before, now] =
        std::tie(trials[kBaseline].outcomes.front().code, trials[kCandidate].outcomes.front().code);
    for (const std::size_t side : {kBaseline, kCandidate}) {
      Summary own;
      trials.at(side).count_in(own);
      for (const auto& [reason, skipped] : own.skips) record_.sides.at(side).skips[reason] += skipped;
      if (side == kBaseline) counts.executions += own.executions;
      if (before && now) record_.sides.at(side).compile_seconds += (side == kBaseline ? before : now)->seconds;
    }
    if (!before || !now) return;
    ++record_.kernels;
    if (before->digest == now->digest) return;
    ++record_.kernels_differ;
    // With several CTAs, one Triton may give other code each time.
    coverage_.code_changed |= work.c.options.num_ctas == 1;
  }

  // Where the baseline fails on a case in another way, it may have the candidate's bug too, behind that failure. The
  // reduced case shows whether it does.
  void find_old_symptoms(Summary& summary) const {
    for (Finding& finding : summary.findings) {
      if (!finding.is(Change::Regression) || !finding.difference->has_changed_symptom || !finding.blame ||
          finding.withheld)
        continue;
      const Case c = load_case(finding.dir / "case.json");
      if (is_unjudged(c)) continue;
      const Testbed& baseline = *sides_[kBaseline].testbed;
      const std::optional<Failure> failure =
          try_offered(baseline, *baseline.find(finding.backend), {c, {0}}, expect_all(c)).failure;
      const bool is_listed = std::ranges::any_of(
          summary.findings, [&](const Finding& each) { return each.is(Change::Both) && each.id == finding.id; });
      if (!failure || failure->kind != finding.kind || failure->signature != finding.signature) continue;
      finding.difference->change = Change::Both;
      finding.difference->remark = "the baseline has it too, behind another failure";
      if (is_listed) finding.id += "-hidden";
    }
  }

  const BySide<GateSide> sides_;
  const GateSettings& settings_;
  const ScriptResults scripts_;
  std::unique_ptr<Agenda> agenda_;
  std::atomic<bool> is_exhausted_ = false;
  std::mutex mutex_;  // for the rest
  GateRecord record_;
  Coverage coverage_;
};

}  // namespace

void require_different(const Toolchain& baseline, const Toolchain& candidate) {
  if (baseline.fingerprint != candidate.fingerprint) return;
  throw CannotTest(
      "the baseline and the candidate are the same toolchain (Triton {}, fingerprint {}); add --allow-same if that is "
      "meant",
      baseline.triton_version, baseline.fingerprint);
}

StoredCampaign run_gate(BySide<const Testbed*> testbeds, Store& store, const Planner& plan,
                        const GateSettings& settings) {
  const Stopwatch clock;
  ScriptResults scripts = gate_scripts(testbeds, settings);
  const double script_seconds = clock.seconds();
  Gate gate(testbeds, plan, settings, std::move(scripts));
  LocalExecutor executor(*testbeds[kCandidate], testbeds[kBaseline]);
  StoredCampaign campaign = executor.platform().new_campaign(CommandName::Gate);
  campaign.summary.seed = gate.seed();
  campaign.summary.seconds = script_seconds;
  try {
    run_pipeline(gate, executor, &store, campaign,
                 {.console = settings.console,
                  .seconds = settings.seconds,
                  .triage_share = 0,
                  .triage_seconds = settings.reduce_seconds});
  } catch (const std::exception&) {
    if (campaign.summary.obstacles.empty()) throw;  // otherwise they say what went wrong
  }
  return campaign;
}

}  // namespace tridiff
