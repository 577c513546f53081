// tridiff run
#include <algorithm>
#include <mutex>

#include "harness/cli/commands.h"
#include "harness/known.h"
#include "harness/parallel.h"
#include "harness/replay.h"
#include "kernel/case_file.h"
#include "kernel/text.h"
#include "reports/summary.h"

namespace tridiff {
namespace {

class Run {
 public:
  Run(const Rig& rig, std::vector<KnownIssue> issues, bool quiet)
      : rig_(rig), issues_(std::move(issues)), quiet_(quiet), summary_(start_summary(rig)) {}

  void replay_file(const std::filesystem::path& path) {
    const Case c = load_case(path);
    const Verdict verdict = replay(rig_, c);
    std::string text;
    std::vector<Finding> findings;
    for (const Trial& trial : verdict.trials) {
      const std::string where = fmt::format("{} on {}", path.string(), trial.backend->name());
      if (!trial.failure) {
        const Outcome& last = trial.outcomes.back();
        text += fmt::format("{}: {}\n", where,
                            !trial.passed()                            ? "skipped, " + last.log
                            : last.status == Outcome::Status::Compiled ? "compiles"
                                                                       : "passes");
        continue;
      }
      const Failure& failure = *trial.failure;
      const KnownIssue* const issue = known().explain(c, trial);
      Finding finding = raw_finding(c, trial.backend->name(), failure);
      finding.title = fmt::format("{}: {}", path.string(), finding.title);
      findings.push_back(issue != nullptr ? finding_of(*issue, trial.backend->name()) : finding);
      findings.back().dir = path.has_parent_path() ? path.parent_path() : ".";
      text += fmt::format("{}: {}{}\n{}", where, name_of(failure.kind),
                          issue != nullptr ? ", the known issue " + issue->cause.id : "",
                          indent(explain(verdict.evidence(c, trial)), "  "));
    }
    const std::scoped_lock lock(mutex_);
    if (!quiet_) print(printable(text));
    verdict.count_in(summary_);
    if (std::ranges::none_of(verdict.trials, [](const Trial& trial) { return trial.failure || trial.passed(); }))
      ++untested_;
    for (const Finding& finding : findings) {
      const auto same = std::ranges::find_if(summary_.findings, [&](const Finding& other) {
        return other.id == finding.id && other.backend == finding.backend;
      });
      if (same == summary_.findings.end()) {
        summary_.findings.push_back(finding);
      } else {
        ++same->count;
      }
    }
  }

  Summary& summary() { return summary_; }
  // Cases that every backend skipped.
  std::int64_t untested() const { return untested_; }

 private:
  // They are replayed only once something fails.
  const KnownIssues& known() {
    std::call_once(probed_, [&] { known_.emplace(rig_, std::move(issues_)); });
    return known_.value();
  }

  const Rig& rig_;
  std::vector<KnownIssue> issues_;
  std::once_flag probed_;
  std::optional<KnownIssues> known_;
  bool quiet_;
  std::mutex mutex_;
  Summary summary_;
  std::int64_t untested_ = 0;
};

}  // namespace

Action run_command(Arguments arguments) {
  struct Given {
    RigSettings rig;
    std::vector<std::string> paths;
    std::vector<std::string> known;
    bool json = false;
  };
  const auto given = std::make_shared<Given>();
  arguments.option("cases", given->paths, "Case files, or folders of them", true);
  arguments.known(given->known);
  arguments.rig(given->rig);
  arguments.json(given->json);
  return [given] {
    const Stopwatch stopwatch;
    const std::vector<std::filesystem::path> files = find_cases(given->paths);
    // Bad input is refused before anything runs.
    for (const std::filesystem::path& file : files) load_defined_case(file);
    std::vector<KnownIssue> issues = load_known_issues(given->rig.installation, given->known);
    const Rig rig(given->rig);
    Run run(rig, std::move(issues), given->json);
    parallel_for(files.size(), rig.jobs(), [&](std::size_t i) { run.replay_file(files[i]); });
    Summary& summary = run.summary();
    summary.seconds = stopwatch.seconds();
    print(given->json ? summary_json(summary) + "\n" : "\n" + summary_text(summary));
    if (summary.new_findings() != 0) return kNewFindings;
    if (run.untested() != 0) throw CannotTest("no backend could run {}", counted(run.untested(), "case"));
    return kNothingNew;
  };
}

}  // namespace tridiff
