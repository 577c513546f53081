// tridiff run
#include <algorithm>
#include <mutex>

#include "harness/cli/capture_output.h"
#include "harness/cli/commands.h"
#include "harness/gate/bundle.h"
#include "harness/run/replay.h"
#include "harness/triage/known.h"
#include "kernel/case_file/case_file.h"
#include "kernel/program/own_source.h"
#include "reports/summary/gate.h"
#include "reports/summary/summary.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Kernels = std::map<std::filesystem::path, Assessment>;

class Run {
 public:
  Run(const Testbed& testbed, std::vector<KnownIssue> issues, bool quiet)
      : testbed_(testbed), issues_(std::move(issues)), quiet_(quiet), summary_(start_summary(testbed)) {}

  void replay_file(const std::filesystem::path& path, bool trust) {
    const Case c = load_runnable_case(path, trust);
    const auto folder = [&](Finding&, std::size_t) { return path.has_parent_path() ? path.parent_path() : "."; };
    if (!c.source) {
      replay_case(path, c, folder);
      return;
    }
    const Assessment assessment = assess(c);
    const std::string heading = fmt::format("{}: {}\n", path.string(), assessment_text(assessment));
    if (!assessment.unjudged.empty() && !is_unjudged(c)) throw BadInput("{}: {}", path.string(), assessment.unjudged);
    if (assessment.undefined.empty()) replay_case(path, c, folder, heading);
    const std::scoped_lock lock(mutex_);
    if (!assessment.undefined.empty() && !quiet_) print(printable(heading));
    kernels_[path] = assessment;
  }

  // A failing case has no file yet, so it gets a folder below `out`.
  void replay_work(const Work& work, const std::filesystem::path& out) {
    const Case c = work.suite == Suite::Sweeps && testbed_.device() ? SweepWork(work).whole(false) : work.c;
    replay_case(work.label(), c, [&](Finding& finding, std::size_t set) {
      if (!finding.known && !work.group(finding.backend).empty()) finding.id = work.group(finding.backend);
      const std::filesystem::path folder = out / finding.id;
      // Of the cases with one finding, the smallest is kept.
      const std::scoped_lock lock(mutex_);
      const auto [fewest, first] = statements_.try_emplace(finding.id, count_statements(c.program));
      if (!first && fewest->second <= count_statements(c.program)) return folder;
      fewest->second = count_statements(c.program);
      std::filesystem::create_directories(folder);
      save_case(c.with_input(set), folder / "case.json");
      return folder;
    });
  }

  Summary& summary() { return summary_; }
  // Those that were captured.
  const Kernels& kernels() const { return kernels_; }
  // Cases that every backend skipped.
  std::int64_t untested() const { return untested_; }

 private:
  void replay_case(const std::string& name, const Case& c,
                   const std::function<std::filesystem::path(Finding&, std::size_t set)>& folder_for,
                   std::string text = {}) {
    const CaseTrials verdict = replay(testbed_, c);
    std::vector<Finding> findings;
    for (const Trial& trial : verdict.trials) {
      const std::string where = fmt::format("{} on {}", name, trial.backend->name());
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
      finding.title = fmt::format("{}: {}", name, finding.title);
      findings.push_back(issue != nullptr ? finding_of(*issue, trial.backend->name()) : finding);
      const std::filesystem::path folder = folder_for(findings.back(), failure.set);
      findings.back().dir = folder;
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

  // They are replayed only once something fails.
  const KnownIssues& known() {
    std::call_once(probed_, [&] { known_.emplace(testbed_, std::move(issues_)); });
    return known_.value();
  }

  const Testbed& testbed_;
  std::vector<KnownIssue> issues_;
  std::once_flag probed_;
  std::optional<KnownIssues> known_;
  bool quiet_;
  std::mutex mutex_;
  Summary summary_;
  Kernels kernels_;
  std::int64_t untested_ = 0;
  std::map<std::string, int> statements_;  // of the case that is stored for each finding
};

struct RunOptions {
  TestbedSettings testbed;
  std::vector<std::string> paths;
  std::vector<std::string> known;
  std::string side = "candidate";
  std::string out = "tridiff-out/bundle";
  bool trust = false;
  bool json = false;
};

// `untested` cases make it "could not test".
ExitStatus conclude(Summary summary, double seconds, std::int64_t untested, bool json, const Kernels& kernels = {}) {
  summary.seconds = seconds;
  Json result = Json::parse(summary_json(summary));
  std::int64_t undefined = 0;
  for (const auto& [file, assessment] : kernels) {
    result["kernels"].push_back(assessment_json(file, assessment));
    undefined += assessment.undefined.empty() ? 0 : 1;
  }
  print(json ? json_text(result) + "\n" : "\n" + summary_text(summary));
  if (summary.new_findings() != 0) return kNewFindings;
  if (undefined != 0)
    throw BadInput("undefined behaviour in {}, which did not run", counted(undefined, "captured kernel"));
  const auto holds_nothing = [](const auto& kernel) { return kernel.second.precision.holds_nothing(); };
  if (const std::int64_t open = std::ranges::count_if(kernels, holds_nothing); open != 0)
    throw CannotTest("nothing could be checked of the output of {}", counted(open, "captured kernel"));
  if (untested != 0) throw CannotTest("no backend could run {}", counted(untested, "case"));
  return kNothingNew;
}

ExitStatus run_files(const RunOptions& options) {
  const Stopwatch stopwatch;
  const std::vector<std::filesystem::path> files = find_cases(options.paths);
  // Bad input is refused before anything runs.
  bool captured = false;
  for (const std::filesystem::path& file : files) {
    const bool has_source = load_runnable_case(file, options.trust).source != nullptr;
    // Undefined behaviour in a user's kernel is a result, and does not keep the others from running.
    if (!has_source) load_defined_case(file);
    captured |= has_source;
  }
  if (captured && !options.trust) note(kRunsAsImported);
  std::vector<KnownIssue> issues = load_known_issues(options.testbed.installation, options.known);
  const Testbed testbed(options.testbed);
  Run run(testbed, std::move(issues), options.json);
  parallel_for(files.size(), testbed.jobs(), [&](std::size_t i) { run.replay_file(files[i], options.trust); });
  return conclude(run.summary(), stopwatch.seconds(), run.untested(), options.json, run.kernels());
}

ExitStatus run_bundle(const RunOptions& options) {
  const Stopwatch stopwatch;
  if (options.paths.size() != 1 || !options.testbed.toolchain.empty())
    throw BadInput("a bundle runs alone, with no other cases and no --toolchain");
  if (options.trust) throw BadInput("a bundle holds compiled kernels, so --trust-source cannot go with it");
  if (std::ranges::count(kSideNames, options.side) == 0)
    throw BadInput("--side is baseline or candidate, not '{}'", options.side);
  Bundle bundle(options.paths.front());
  std::vector<KnownIssue> issues = load_known_issues(options.testbed.installation, options.known);
  const std::unique_ptr<Testbed> testbed =
      bundle.testbed(options.side == "baseline" ? 0 : bundle.toolchains().size() - 1, options.testbed);
  if (!testbed->no_device_reason().empty()) {
    throw CannotTest(
        "there is no device ({}); to see only how the bundle's kernels compiled, add --backend cuda-compile",
        testbed->no_device_reason());
  }
  const std::unique_ptr<Agenda> agenda = bundle.agenda();
  Run run(*testbed, std::move(issues), options.json);
  parallel_for(testbed->jobs(), testbed->jobs(), [&](std::size_t) {
    while (const std::optional<Work> work = agenda->next()) run.replay_work(*work, options.out);
  });
  run.summary().seed = agenda->seed;
  // Some generated kernels are too large for a device, as in a campaign.
  const bool all_named = agenda->suites.size() == 1 && agenda->suites.contains(Suite::User);
  const bool too_few = all_named || 2 * run.untested() > run.summary().cases;
  if (run.summary().cases == 0) throw CannotTest("the bundle has no cases");
  return conclude(run.summary(), stopwatch.seconds(), too_few ? run.untested() : 0, options.json);
}

}  // namespace

Action run_command(Arguments arguments) {
  const auto options = std::make_shared<RunOptions>();
  arguments.option("cases", options->paths, "Case files, or folders of them, or one bundle", true);
  arguments.option("--side", options->side, "Of a bundle with two toolchains: baseline or candidate");
  arguments.option("--out", options->out, "The folder for a bundle's failing cases");
  arguments.flag("--trust-source", options->trust, kTrustHelp);
  arguments.known(options->known);
  arguments.testbed(options->testbed);
  arguments.json(options->json);
  return [=] {
    if (std::ranges::any_of(options->paths, Bundle::is_one)) return run_bundle(*options);
    if (arguments.given("--side") || arguments.given("--out")) throw BadInput("--side and --out are for a bundle");
    return run_files(*options);
  };
}

}  // namespace tridiff
