#include "harness/gate/scripts.h"

#include <algorithm>

#include "harness/check/faults.h"
#include "harness/gate/own_findings.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Runs = BySide<ScriptRun>;

// How a run has failed: each test that did, or else its ending.
std::set<std::string> failures_of(const ScriptRun& run) {
  if (run.passed()) return {};
  // With any other status, pytest may not have run all tests.
  if (run.ending == "exit status 1" && !run.failed_tests.empty()) return run.failed_tests;
  return {run.ending};
}

std::set<std::string> failures_only_on(std::size_t side, const Runs& runs) {
  const std::set<std::string> own = failures_of(runs.at(side));
  const std::set<std::string> other = failures_of(runs.at(1 - side));
  std::set<std::string> only;
  if (!other.contains(runs.at(1 - side).ending))
    std::ranges::set_difference(own, other, std::inserter(only, only.end()));
  return only;
}

// The exception that the log ends with. Its message may be secret.
struct Raised {
  std::string type = {};
  std::string place = {};  // its function and its line of source, which is only for hashing
};

Raised last_exception(const std::string& log) {
  const std::size_t frame = log.rfind("\n  File \"");
  const std::vector<std::string_view> lines = split(std::string_view(log).substr(std::min(frame, log.size())), "\n");
  const auto raised = std::ranges::find_if(lines, [](std::string_view line) { return !line.starts_with(' '); });
  if (raised == lines.end()) return {};
  const std::string_view type = raised->substr(0, raised->find(':'));
  if (!(type.ends_with("Error") || type.ends_with("Exception")) || type.find(' ') != std::string_view::npos) return {};
  return {std::string(type), fmt::format("{} {}", lines.front().substr(lines.front().rfind(' ')), lines.at(1))};
}

// On the GPU if there is one, else in the simulator, and otherwise not at all.
std::optional<std::string> where_to_check(const Testbed& testbed) {
  if (testbed.arch().is_ascend()) return {};
  if (testbed.device()) return "";
  return testbed.find("cuda-sim") != nullptr ? std::optional(testbed.arch().name()) : std::nullopt;
}

class Scripts {
 public:
  Scripts(BySide<const Testbed*> testbeds, const GateSettings& settings)
      : testbeds_(testbeds), settings_(settings), checks_on_(where_to_check(*testbeds[kCandidate])) {}

  ScriptResults run() && {
    for (const GateScript& script : settings_.scripts) {
      if (!settings_.console.interrupted()) run_script(script);
    }
    add_own_kernels(pairs_, testbeds_, settings_, results_);
    if (checks_on_ != "")
      results_.untested.emplace_back(checks_on_
                                         ? "The speed of your kernels, which needs a GPU."
                                         : "The launches of your scripts, which need --backend cuda or cuda-sim.");
    return std::move(results_);
  }

 private:
  // One after the other, since each may want the whole device.
  Runs run_sides(const UserScript& script, bool is_repeat) const {
    ScriptRunSettings how{
        // A failure on the GPU must recur without our hooks.
        .checks_on = is_repeat && checks_on_ == "" ? std::nullopt : checks_on_,
        .recorder = {testbeds_[kCandidate]->jobs(), settings_.budget, static_cast<double>(settings_.record.slower_by)},
        .seconds = settings_.script_seconds,
        .interrupted = settings_.console.interrupted};
    Runs runs;
    for (const std::size_t side : {kBaseline, kCandidate}) {
      settings_.console.say(
          fmt::format("Running {} {}on the {}.", script.name(), is_repeat ? "again " : "", kSideNames.at(side)));
      runs.at(side) = run_user_script(testbeds_.at(side)->toolchain(), script, how);
      if (is_repeat) continue;
      how.recorder.baseline = runs[kBaseline].launches;
      how.recorder.issues = settings_.known;
    }
    return runs;
  }

  void run_script(const GateScript& given) {
    const UserScript& script = given.script;
    Runs& first = runs_.emplace_back(run_sides(script, false));
    const bool differs = !failures_only_on(kBaseline, first).empty() || !failures_only_on(kCandidate, first).empty();
    const std::optional<Runs> second = differs ? std::optional(run_sides(script, true)) : std::nullopt;
    if (settings_.console.interrupted()) return;
    const auto was_killed = [](const Runs& runs) { return std::ranges::any_of(runs, &ScriptRun::was_killed); };
    if (was_killed(first) || (second && was_killed(*second))) {
      results_.obstacles.push_back(fmt::format("The script {} was killed, perhaps for lack of memory.", script.name()));
      return;
    }
    ++results_.done;
    add_failure(script, first, second);
    for (const std::size_t side : {kBaseline, kCandidate}) {
      for (RecordedLaunch& launch : first.at(side).launches) {
        if (!launch.verdict.failing_module.empty()) confirm_crash(*testbeds_.at(side), launch.verdict);
      }
    }
    std::ranges::move(pair_launches(script.name(), {first[kBaseline].launches, first[kCandidate].launches}),
                      std::back_inserter(pairs_));
    if (given.must_launch && first[kCandidate].launches.empty() && first[kCandidate].passed()) {
      results_.obstacles.push_back(
          checks_on_ ? fmt::format("The script {} launched no Triton kernel on the candidate.", script.name())
                     : fmt::format("The launches of {} were not judged; add --backend cuda-sim.", script.name()));
    }
  }

  void add_failure(const UserScript& script, const Runs& first, const std::optional<Runs>& second) {
    if (first[kBaseline].passed() && first[kCandidate].passed()) return;
    const std::set<std::string> newly = failures_only_on(kCandidate, first);
    std::set<std::string> recurring;
    if (second)
      std::ranges::set_intersection(newly, failures_only_on(kCandidate, *second),
                                    std::inserter(recurring, recurring.end()));
    const bool has_failed_again = second && !failures_only_on(kCandidate, *second).empty();
    const Change change = !recurring.empty()                   ? Change::Regression
                          : !newly.empty() || has_failed_again ? Change::Undecided
                          : first[kCandidate].passed()         ? Change::Fixed
                                                               : Change::Both;
    const ScriptRun& failed = first.at(change == Change::Fixed ? kBaseline : kCandidate);
    const std::set<std::string> failures = !recurring.empty() ? recurring
                                           : !newly.empty()   ? newly
                                                              : failures_of(failed);
    const bool are_tests = !failures.contains(failed.ending);
    const std::string name = script.name();
    const Raised raised = are_tests ? Raised() : last_exception(failed.log);
    const std::string symptom = fmt::format("{} {} {} {}", name, fmt::join(failures, " "), raised.type, raised.place);
    // The id has the symptom, so that its waiver does not cover another failure of the script.
    Finding finding{
        .id = fmt::format("script-{:.8}", stable_hash(symptom)),
        .title = are_tests ? fmt::format("{} fails in {}{}", name, *failures.begin(),
                                         failures.size() > 1 ? fmt::format(" and {} more", failures.size() - 1) : "")
                           : fmt::format("the script {} fails with {}", name,
                                         raised.type.empty() ? failed.ending : raised.type),
        .kind = FailureKind::Fault,
        .backend = "script",
        .cases = {"script " + name},
        .former_ids = {fmt::format("script-{:.8}", stable_hash(name))}};
    Difference difference{
        .change = change,
        .remark = change != Change::Undecided ? ""
                  : checks_on_ == ""          ? "it fails only now and then, or only while its launches are judged"
                                              : "it fails only now and then",
        .detail =
            fmt::format("The baseline: {}. The candidate: {}. Their output is in baseline.log and candidate.log.\n{}",
                        first[kBaseline].ending, first[kCandidate].ending,
                        are_tests ? fmt::format("{}\n", fmt::join(failures, "\n")) : "")};
    for (const std::size_t side : {kBaseline, kCandidate})
      difference.tallies.at(side) = {int{!first.at(side).passed()} + int{second && !second->at(side).passed()},
                                     second ? 2 : 1};
    finding.difference = std::move(difference);
    // Two scripts may have one name.
    if (results_.folders.contains(finding.key())) return;
    // They may hold secrets, so they stay out of the verdict.
    results_.folders[finding.key()] = {{"baseline.log", first[kBaseline].log},
                                       {"candidate.log", first[kCandidate].log}};
    results_.findings.push_back(std::move(finding));
    if (change != Change::Both) return;
    const bool has_run_tests = !failures_of(first[kBaseline]).contains(first[kBaseline].ending);
    if (are_tests && has_run_tests && !first[kCandidate].launches.empty()) {
      results_.untested.push_back(fmt::format("What follows the failure in {} of {} that both sides fail.",
                                              counted(std::ssize(failures), "test"), name));
    } else {
      results_.obstacles.push_back(
          fmt::format("The script {} fails on both sides, and so says nothing about the candidate.", name));
    }
  }

  BySide<const Testbed*> testbeds_;
  const GateSettings& settings_;
  const std::optional<std::string> checks_on_;
  std::deque<Runs> runs_;  // which the pairs point into
  std::vector<LaunchPair> pairs_;
  ScriptResults results_;
};

}  // namespace

void ScriptResults::add_to(StoredCampaign& campaign, Changes& changes) const {
  GateRecord& record = campaign.gate.value();
  record.own_launches = launches;
  record.exposures = exposures;
  std::ranges::copy(notices, std::back_inserter(record.notices));
  std::ranges::copy(untested, std::back_inserter(record.untested));
  std::ranges::copy(findings, std::back_inserter(campaign.summary.findings));
  std::ranges::copy(obstacles, std::back_inserter(campaign.summary.obstacles));
  campaign.summary.judged += done;
  changes.folders.insert(folders.begin(), folders.end());
}

ScriptResults gate_scripts(BySide<const Testbed*> testbeds, const GateSettings& settings) {
  return settings.scripts.empty() ? ScriptResults() : Scripts(testbeds, settings).run();
}

}  // namespace tridiff
