// tridiff reduce
#include <algorithm>

#include "harness/capture/case_files.h"
#include "harness/cli/commands.h"
#include "harness/run/modules.h"
#include "harness/run/run.h"
#include "kernel/case_file/case_file.h"
#include "kernel/printing/source.h"
#include "kernel/program/own_source.h"
#include "reports/summary/summary.h"
#include "support/files.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

// A new folder, so that no earlier result is overwritten.
std::filesystem::path make_new_folder(const std::filesystem::path& wanted, bool may_number) {
  std::filesystem::path folder = wanted;
  for (int n = 2;
       std::filesystem::exists(folder) && !(std::filesystem::is_directory(folder) && std::filesystem::is_empty(folder));
       ++n) {
    if (!may_number) throw BadInput("{} exists and is not an empty folder; choose another --out", wanted.string());
    folder = fmt::format("{}.{}", wanted.string(), n);
  }
  make_folders(folder);
  return folder;
}

struct ReduceOptions {
  TestbedSettings testbed;
  std::string path;
  std::string out = "tridiff-out/reduced";
  std::vector<std::string> known;
  double seconds = 600;
  bool trust = false;
  bool json = false;
};

// A bug that is new comes before one that is known, and a device's before the interpreter's.
KnownMatch choose_failure(const Testbed& testbed, const Case& c, const CaseTrials& trials, const ActiveIssues& known) {
  std::optional<KnownMatch> chosen;
  for (const Trial* trial : trials.distinct_failures()) {
    KnownMatch match = match_known(testbed, c, *trial, known);
    if (!match.cause) return match;
    if (!chosen) chosen = std::move(match);
  }
  return chosen.value();
}

// Nothing if the case does not fail on that backend this time.
std::optional<KnownMatch> match_again(const Testbed& testbed, const Backend& backend, const Case& c,
                                      const ActiveIssues& known) {
  for (const Trial& trial : replay(testbed, c).trials) {
    if (trial.backend == &backend && trial.failure) return match_known(testbed, c, trial, known);
  }
  return std::nullopt;
}

// The results of a reduction are not stored, but are concluded as a campaign's are.
ExitStatus present(const ReduceOptions& options, StoredCampaign campaign, const Finding& finding,
                   const std::string& before, const std::string& after) {
  campaign.summary.findings.push_back(finding);
  campaign.finished = true;
  print(options.json ? summary_output(campaign.summary, conclude(campaign), true)
                     : printable(before + "\n" + finding_text(finding) + after));
  return conclude(campaign).status();
}

ExitStatus reduce_ir(const ReduceOptions& options, bool may_number_folder) {
  const std::string module = load_module(options.path);
  const std::function<bool()> interrupted = catch_interrupts();
  const Testbed testbed(options.testbed);
  const Stopwatch stopwatch;
  std::optional<FailureRecord> record =
      try_module(testbed, options.path, module, [&] { return interrupted() || stopwatch.seconds() > options.seconds; });
  if (!record) throw BadInput("{} compiles, so there is nothing to reduce", options.path);
  record->finding.dir = make_new_folder(options.out, may_number_folder);
  record->finding.reduce_seconds = stopwatch.seconds();
  write_files(record->finding.dir, record->files);
  StoredCampaign campaign = LocalExecutor(testbed).platform().new_campaign(CommandName::Fuzz);
  campaign.summary.cases = campaign.summary.judged = 1;
  campaign.summary.seconds = stopwatch.seconds();
  return present(options, std::move(campaign), record->finding, record->files.lower_bound("kernel.")->second, "");
}

ExitStatus reduce_case(const ReduceOptions& options, bool may_number_folder) {
  const Case c = load_defined_case(case_file_in(options.path), options.trust);
  if (c.source && !options.trust) note(kRunsAsImported);
  std::vector<KnownIssue> issues = load_known_issues(options.testbed.installation, options.known);
  const std::function<bool()> interrupted = catch_interrupts();
  const Testbed testbed(options.testbed);
  const Stopwatch stopwatch;
  const CaseTrials trials = replay(testbed, c);
  if (trials.distinct_failures().empty())
    throw BadInput("{} does not fail on {}, so there is nothing to reduce", options.path,
                   fmt::join(testbed.backend_names(), " or "));
  const ActiveIssues known = probe_known_issues(testbed, std::move(issues));
  const KnownMatch match = choose_failure(testbed, c, trials, known);
  const FailureRecord& chosen = match.records.front();
  Backend& backend = *testbed.find(chosen.failing.backend);
  if (is_unjudged(c) && !try_case(backend, {c, {0}}, trials.expected).failure)
    throw BadInput("{} fails only under other launch options, and cannot be reduced: {}", options.path,
                   c.source->unjudged);

  const std::filesystem::path folder = make_new_folder(options.out, may_number_folder);
  note(fmt::format("Reducing the {} on {}; the best case so far is {}.", name_of(chosen.failing.failure.kind),
                   backend.name(), (folder / "case.json").string()));
  for (const char* const name : {"original.json", "case.json"}) save_case(chosen.failing.c, folder / name);
  const auto triage = [&](const FailureRecord& record) {
    TriageResult found =
        investigate(testbed, backend, known, {{record.failing, record.finding}, {}, true, true},
                    {testbed.jobs(), [&] { return interrupted() || stopwatch.seconds() > options.seconds; },
                     [&](const Case& best) { save_case(best, folder / "case.json"); }});
    if (found.files.empty())
      throw CannotTest("the {} happened once, and not again when it was repeated",
                       name_of(record.failing.failure.kind));
    return found;
  };
  TriageResult result = triage(chosen);
  write_files(folder, result.files);
  std::optional<Cause> issue = match.cause;
  if (issue && !interrupted()) {
    // A kernel that meets two bugs may have been reduced to the other one.
    const std::optional<KnownMatch> own = match_again(testbed, backend, load_case(folder / "case.json"), known);
    if (own && (!own->cause || own->cause->id != issue->id)) {
      issue = own->cause;
      result = triage(own->records.front());
      result.files.erase("original.json");
      write_files(folder, result.files);
    }
  }

  StoredCampaign campaign = LocalExecutor(testbed).platform().new_campaign(CommandName::Fuzz);
  Summary& summary = campaign.summary;
  trials.count_in(summary);
  summary.seconds = stopwatch.seconds();
  Finding finding = result.finding.value();
  finding.dir = folder;
  const Case reduced = load_case(folder / "case.json");
  if (reduced.source) note("Its statements could not be reduced, so the result still holds its own source.");
  const std::string is_known = issue ? fmt::format("It is the known issue {}.\n", issue->id) : "";
  return present(options, std::move(campaign), finding, annotated_source(reduced), is_known);
}

}  // namespace

Action reduce_command(Arguments arguments) {
  const auto given = std::make_shared<ReduceOptions>();
  arguments.option("case", given->path, "A failing case file, a finding's folder, or a file of IR", true);
  arguments.option("--out", given->out, "A new folder for the result");
  arguments.duration("--time", given->seconds, "When to settle for the best case so far (default: 10m)");
  arguments.flag("--trust-source", given->trust, kTrustHelp);
  arguments.known(given->known);
  arguments.testbed(given->testbed);
  arguments.json(given->json);
  return [=] { return (is_module_file(given->path) ? reduce_ir : reduce_case)(*given, !arguments.given("--out")); };
}

}  // namespace tridiff
