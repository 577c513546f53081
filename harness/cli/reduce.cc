// tridiff reduce
#include <algorithm>

#include "harness/cli/commands.h"
#include "harness/run/replay.h"
#include "harness/triage/investigate.h"
#include "harness/triage/known.h"
#include "kernel/case_file/case_file.h"
#include "kernel/printing/source.h"
#include "kernel/program/own_source.h"
#include "reports/summary/summary.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

// A new folder, so that no earlier result is overwritten.
std::filesystem::path make_folder(const std::filesystem::path& wanted, bool may_number) {
  std::filesystem::path folder = wanted;
  std::error_code error;
  for (int n = 2;
       std::filesystem::exists(folder) && !(std::filesystem::is_directory(folder) && std::filesystem::is_empty(folder));
       ++n) {
    if (!may_number) throw BadInput("{} exists and is not an empty folder; choose another --out", wanted.string());
    folder = fmt::format("{}.{}", wanted.string(), n);
  }
  std::filesystem::create_directories(folder, error);
  if (error) throw CannotTest("cannot make the folder {}: {}", folder.string(), error.message());
  return folder;
}

}  // namespace

Action reduce_command(Arguments arguments) {
  struct Given {
    TestbedSettings testbed;
    std::string path;
    std::string out = "tridiff-out/reduced";
    std::vector<std::string> known;
    double seconds = 600;
    bool trust = false;
    bool json = false;
  };
  const auto given = std::make_shared<Given>();
  arguments.option("case", given->path, "A failing case file, or a finding's folder", true);
  arguments.option("--out", given->out, "A new folder for the result");
  arguments.duration("--time", given->seconds, "When to settle for the best case so far (default: 10m)");
  arguments.flag("--trust-source", given->trust, kTrustHelp);
  arguments.known(given->known);
  arguments.testbed(given->testbed);
  arguments.json(given->json);
  return [given, arguments] {
    const Case c = load_defined_case(case_file_in(given->path), given->trust);
    if (c.source && !given->trust) note(kRunsAsImported);
    std::vector<KnownIssue> issues = load_known_issues(given->testbed.installation, given->known);
    const std::function<bool()> interrupted = catch_interrupts();
    const Testbed testbed(given->testbed);
    const Stopwatch stopwatch;
    const CaseTrials verdict = replay(testbed, c);
    if (verdict.distinct_failures().empty()) {
      throw BadInput("{} does not fail on {}, so there is nothing to reduce", given->path,
                     fmt::join(testbed.backend_names(), " or "));
    }
    // A bug that is new comes before one that is known, and a device's before the interpreter's.
    const KnownIssues known(testbed, std::move(issues));
    const std::vector<const Trial*> failed = verdict.distinct_failures();
    const auto fresh =
        std::ranges::find_if(failed, [&](const Trial* trial) { return known.explain(c, *trial) == nullptr; });
    const Trial& trial = **(fresh == failed.end() ? failed.begin() : fresh);
    if (is_unjudged(c) && !try_case(*trial.backend, {c, {0}}, verdict.expected).failure)
      throw BadInput("{} fails only under other launch options, and cannot be reduced: {}", given->path,
                     c.source->unjudged);
    const FailingCase failing = FailingCase::of(c, trial.failure.value());
    const std::vector<Cause> causes = known.causes(trial.backend->name());
    const Match attribution = match_cause(*trial.backend, failing, causes);

    const std::filesystem::path folder = make_folder(given->out, !arguments.given("--out"));
    note(fmt::format("Reducing the {} on {}; the best case so far is {}.", name_of(failing.failure.kind),
                     trial.backend->name(), (folder / "case.json").string()));
    Investigation investigation(testbed, *trial.backend, attribution.rest.value_or(failing), folder, testbed.jobs());
    if (!investigation.confirm()) throw CannotTest("the failure did not happen again in a fresh worker");
    investigation.reduce(causes, {}, [&] { return interrupted() || stopwatch.seconds() > given->seconds; });
    Summary summary = start_summary(testbed);
    verdict.count_in(summary);
    Finding& finding = summary.findings.emplace_back(investigation.conclude(folder));
    if (attribution.cause) {
      finding.known = true;
      finding.upstream = known.find(causes[*attribution.cause].id)->upstream;
    }
    summary.seconds = stopwatch.seconds();
    const Case reduced = load_case(folder / "case.json");
    if (reduced.source) note("Its statements could not be reduced, so the result still holds its own source.");
    const std::string is_known =
        attribution.cause ? fmt::format("It is the known issue {}.\n", causes[*attribution.cause].id) : "";
    print(given->json ? summary_json(summary) + "\n"
                      : annotated_source(reduced) + "\n" + printable(finding_text(finding) + is_known));
    return finding.known ? kNothingNew : kNewFindings;
  };
}

}  // namespace tridiff
