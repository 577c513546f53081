#include "harness/gate/scripts.h"

#include <poll.h>

#include <algorithm>

#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr int kRounds = 2;

struct ScriptRun {
  std::string ending;
  std::string log;

  bool passed() const { return ending == "exit status 0"; }
  // By SIGKILL or SIGTERM, as the shell reports them. That says nothing about Triton.
  bool was_killed() const { return ending == "exit status 137" || ending == "exit status 143"; }
};

// The shell holds the channel and the script does not, so it closes just when the script has ended.
constexpr const char* kStart = R"("$@" 3>&-; exit $?)";

ScriptRun run_once(const Toolchain& toolchain, const std::string& script, double seconds,
                   const std::function<bool()>& interrupted) {
  const ScratchDir caches;
  Command command{
      {"sh", "-c", kStart, "sh", toolchain.python, fs::absolute(script)}, toolchain.variables, toolchain.unset};
  // Nothing that one side compiled may serve the other.
  command.environment["TRITON_CACHE_DIR"] = caches.path() / "triton";
  command.environment["TORCHINDUCTOR_CACHE_DIR"] = caches.path() / "inductor";
  Process process(command);
  const Stopwatch stopwatch;
  pollfd channel{process.channel(), POLLIN, 0};
  while (poll(&channel, 1, 100) <= 0) {
    if (interrupted() || stopwatch.seconds() > seconds)
      return {fmt::format("no end in {:.0f} s", stopwatch.seconds()), process.take_output()};
  }
  return {process.stop(), process.take_output()};
}

}  // namespace

void gate_scripts(const ScriptSettings& settings, BySide<const Testbed*> testbeds,
                  const std::function<bool()>& interrupted, StoredCampaign& campaign, Changes& changes) {
  if (settings.scripts.empty()) return;
  Summary& summary = campaign.summary;
  GateRecord::Progress& progress = campaign.gate->suites.emplace_back("scripts", 0, std::ssize(settings.scripts));
  for (const std::string& script : settings.scripts) {
    BySide<Tally> tallies;
    BySide<ScriptRun> shown;
    // One after the other, since each may want the whole device. A difference must repeat.
    for (int round = 0; round < kRounds && (round == 0 || tallies[kBaseline].failed != tallies[kCandidate].failed);
         ++round) {
      for (const std::size_t side : {kBaseline, kCandidate}) {
        ScriptRun run = run_once(testbeds.at(side)->toolchain(), script, settings.seconds, interrupted);
        ++tallies.at(side).tries;
        tallies.at(side).failed += run.passed() ? 0 : 1;
        if (round == 0 || !run.passed()) shown.at(side) = std::move(run);
      }
    }
    if (interrupted()) {
      summary.obstacles.push_back(fmt::format("It was interrupted before {} had run.", script));
      return;
    }
    if (std::ranges::any_of(shown, &ScriptRun::was_killed)) {
      summary.obstacles.push_back(fmt::format("The script {} was killed, perhaps for lack of memory.", script));
      continue;
    }
    ++progress.done;
    ++summary.judged;
    const auto& [before, now] = tallies;
    if (before.failed == 0 && now.failed == 0) continue;
    const Change change = now.failed == 0           ? Change::Fixed
                          : before.failed != 0      ? Change::Both
                          : now.failed == now.tries ? Change::Regression
                                                    : Change::Undecided;
    Finding& finding = summary.findings.emplace_back(Finding{.id = fmt::format("script-{:.8}", stable_hash(script)),
                                                             .title = fmt::format("the script {} fails", script),
                                                             .kind = FailureKind::Fault,
                                                             .backend = "script",
                                                             .cases = {"script " + script}});
    finding.difference = {
        .change = change,
        .tallies = tallies,
        .remark = change == Change::Undecided ? "it fails only now and then" : "",
        .detail =
            fmt::format("The baseline: {}. The candidate: {}. Their output is in baseline.log and candidate.log.\n",
                        shown[kBaseline].ending, shown[kCandidate].ending)};
    // They may hold secrets, so they stay out of the verdict.
    changes.folders[finding.key()] = {{"baseline.log", shown[kBaseline].log}, {"candidate.log", shown[kCandidate].log}};
    if (change == Change::Both || change == Change::Undecided) {
      summary.obstacles.push_back(fmt::format("The script {} fails {}, and so says nothing about the candidate.",
                                              script, change == Change::Both ? "on both sides" : "now and then"));
    }
  }
}

}  // namespace tridiff
