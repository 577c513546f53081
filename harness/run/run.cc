#include "harness/run/run.h"

#include <algorithm>

#include "harness/capture/case_files.h"
#include "harness/capture/reference.h"
#include "harness/execute/confirm.h"
#include "harness/run/modules.h"
#include "kernel/program/own_source.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Next = FailureRecord::Next;

class Run final : public Workload {
 public:
  Run(const Testbed& testbed, const RunSettings& settings, bool is_stored)
      : Workload(UINT64_MAX),
        testbed_(testbed),
        settings_(settings),
        is_stored_(is_stored),
        known_(testbed, settings.known) {}

  const ActiveIssues& known() override { return settings_.triages ? known_.get() : none_; }
  std::optional<std::uint64_t> take(bool has_time) override { return Workload::take(has_time && !is_exhausted_); }

  CaseResult test(std::uint64_t /*index*/, std::size_t /*thread*/) override {
    const std::optional<NamedCase> named = settings_.next();
    if (!named) is_exhausted_ = true;
    if (!named) return {};
    if (!named->module.empty()) return compile_module(*named);
    CaseResult result;
    const std::optional<Assessment> assessment = named->c.source ? std::optional(assess(named->c)) : std::nullopt;
    std::string text = assessment ? fmt::format("{}: {}\n", named->name, assessment_text(*assessment)) : "";
    if (assessment && !assessment->unjudged.empty() && !is_unjudged(named->c))
      throw PrivateInput("{}: {}", named->name, assessment->unjudged);
    if (assessment && !assessment->undefined.empty()) {
      result.counts.undefined = 1;
    } else {
      text += judge(*named, assessment && assessment->precision.holds_nothing(), result);
    }
    const std::scoped_lock lock(mutex_);
    if (assessment) kernels[named->name] = *assessment;
    settings_.report(text);
    return result;
  }

  void finish(StoredCampaign& campaign, Ending /*ending*/, Changes& /*changes*/) override {
    const Summary& summary = campaign.summary;
    if (settings_.are_generated && 2 * summary.judged < summary.cases)
      campaign.summary.obstacles.push_back(
          fmt::format("Only {} of the {} could be judged.", summary.judged, counted(summary.cases, "case")));
  }

  std::map<std::string, Assessment> kernels;

 private:
  bool is_private(const Case& c) const { return is_stored_ && c.source && !settings_.share_captured; }

  CaseResult compile_module(const NamedCase& named) {
    CaseResult result;
    std::optional<FailureRecord> record =
        try_module(testbed_, named.name, named.module, [&] { return !settings_.triages; });
    const bool is_private = is_stored_ && !settings_.shares_modules;
    const bool is_judged = record || std::ranges::all_of(testbed_.backends(), &Backend::only_compiles);
    result.counts.cases = 1;
    result.counts.judged = is_judged ? 1 : 0;
    if (!is_judged)
      result.counts.obstacles.emplace_back(
          "A file of IR compiles, but has no inputs to be run on. To ask only whether it compiles, name --backend "
          "cuda-compile alone.");
    std::string text = fmt::format("{}: {}\n", named.name, record ? name_of(record->failing.failure.kind) : "compiles");
    if (record) {
      text += indent(explain(record->failing), "  ");
      for (const KnownIssue& issue : settings_.known) {
        if (issue.cause.signature == record->failing.failure.signature)
          text += fmt::format("  The known issue {} has the same message.\n", issue.cause.id);
      }
      if (!is_stored_) record->finding.dir = named.folder;
      if (is_private) withhold(*record);
      if (!is_private) record->finding.cases = {named.name};
      result.add({std::move(*record)});
    }
    const std::scoped_lock lock(mutex_);
    settings_.report(text);
    return result;
  }

  // Returns what the case did on each backend, for people.
  std::string judge(const NamedCase& named, bool holds_nothing, CaseResult& result) {
    const std::string name = is_private(named.c) ? private_name(named.c) : named.name;
    const CaseTrials all = replay(testbed_, named.c);
    all.count_in(result.counts);
    std::string text;
    for (const Trial& trial : all.trials) {
      text += fmt::format("{} on {}: ", named.name, trial.backend->name());
      if (trial.failure) {
        text += record_failure(named, name, *trial.backend,
                               FailingCase::of(named.c, *trial.failure, trial.backend->name()), result) +
                "\n" + indent(explain(all.failing_case(named.c, trial)), "  ");
      } else {
        text += trial.is_skipped()               ? fmt::format("skipped: {}\n", trial.skip_text())
                : trial.backend->only_compiles() ? "compiles\n"
                : holds_nothing                  ? "runs, but its output cannot be checked\n"
                                                 : "passes\n";
      }
    }
    if (holds_nothing)
      result.counts.obstacles.push_back(fmt::format("Nothing could be checked of the output of {}.", name));
    if (!all.is_judged() && !settings_.are_generated) {
      result.counts.obstacles.push_back(
          is_unjudged(named.c) ? fmt::format("The model cannot judge {}. {}", name, kTryCheck)
                               : fmt::format("No backend could run {} to a result that can be checked.", name));
    }
    return text;
  }

  // Returns its kind, and whether it is a known issue or is rare.
  std::string record_failure(const NamedCase& named, const std::string& name, Backend& backend,
                             const FailingCase& failing, CaseResult& result, bool is_first = true) {
    std::string text(name_of(failing.failure.kind));
    KnownMatch match = match_known(testbed_, backend, failing, settings_.triages ? known() : known_.get_for(failing.c));
    if (match.cause) text += ", the known issue " + match.cause->id;
    // Triage takes what is left without the known issues. Otherwise it is the user's case that the finding stands for.
    if (!match.cause && !settings_.triages) match.records = {FailureRecord::unexplained(failing)};
    for (FailureRecord& record : match.records) {
      Finding& finding = record.finding;
      if (!is_stored_) finding.dir = named.folder;
      if (named.c.source) finding.cases = {name};
      if (is_private(named.c)) withhold(record);
      if (finding.known) continue;
      finding.title = fmt::format("{}: {}", name, finding.title);
      if (const std::string group = named.group(finding.backend); !group.empty()) finding.id = group;
      record.next = !settings_.triages ? Next::Count : is_unjudged(named.c) ? Next::Blame : Next::Name;
    }
    // An unjudged kernel may have failed under other launch options than its own.
    if (!match.cause && failing.failure.needs_confirming() && !is_unjudged(named.c)) {
      FailureRecord& record = match.records.front();
      const Confirmation again = confirm(backend, record.failing, {.hang_limit = TimeLimit::Usual});
      record.finding.failure_rate = again.rate;
      if (!again.failure) record.next = Next::Unconfirmed;
      if (again.rate < 1)
        text += fmt::format(", which happened again in {} of {} repeats", again.tally.failed, again.tally.tries);
      if (again.other && is_first) {
        const FailingCase other{record.failing.c, *again.other, failing.backend};
        text +=
            "; another failure showed in the repeats: " + record_failure(named, name, backend, other, result, false);
      }
    }
    result.add(std::move(match.records));
    return text;
  }

  const Testbed& testbed_;
  const RunSettings& settings_;
  const bool is_stored_;
  LazyIssues known_;
  const ActiveIssues none_ = {};
  std::atomic<bool> is_exhausted_ = false;
  std::mutex mutex_;
};

}  // namespace

CaseTrials replay(const Testbed& testbed, const Case& c) {
  if (is_unjudged(c)) return compare_options(testbed, c);
  CaseTrials all = examine(testbed, c, expect_all(c), Sets::All);
  for (Trial& trial : all.trials) allow_more_time(trial, {c, trial.sets}, all.expected);
  return all;
}

RunResults run_cases(const Testbed& testbed, Store* store, const RunSettings& settings) {
  LocalExecutor executor(testbed);
  Run run(testbed, settings, store != nullptr);
  StoredCampaign campaign = executor.platform().new_campaign(CommandName::Run);
  campaign.summary.seed = settings.seed;
  run_pipeline(run, executor, store, campaign,
               {.console = settings.console, .triage_seconds = settings.triages ? settings.triage_seconds : 0});
  return {std::move(campaign), std::move(run.kernels)};
}

}  // namespace tridiff
