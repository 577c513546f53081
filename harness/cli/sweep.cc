// tridiff sweep
#include "harness/sweep/sweep.h"

#include "harness/cli/commands.h"
#include "harness/triage/known.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr double kProgressSeconds = 5;

struct SweepOptions {
  TestbedSettings testbed;
  std::vector<std::string> ops;
  std::vector<std::string> types;
  std::vector<std::string> known;
  std::string out = "tridiff-out";
  bool exhaustive = false;
  bool json = false;
};

ExitStatus sweep(const SweepOptions& options) {
  SweepSettings settings{select_operations(options.ops, options.types), {}, options.out, options.exhaustive};
  std::vector<KnownIssue> issues = load_known_issues(options.testbed.installation, options.known);
  const Testbed testbed(options.testbed);
  const KnownIssues known(testbed, std::move(issues));
  settings.explain = [&](const Case& c, const Trial& trial) {
    const KnownIssue* const issue = known.explain(c, trial);
    return issue != nullptr ? std::optional(issue->cause.id) : std::nullopt;
  };
  for (const auto& backend : testbed.backends()) {
    // Compiling every cell takes minutes and checks no value, so it is done only on request.
    if (!backend->only_compiles() || !options.testbed.backends.empty()) settings.backends.push_back(backend.get());
  }
  if (!testbed.no_device_reason().empty() && !options.exhaustive) {
    note(fmt::format("No device ({}), so only the interpreter is swept.", testbed.no_device_reason()));
  }
  settings.progress = [interrupted = catch_interrupts(), clock = Stopwatch(), next = kProgressSeconds](
                          std::size_t done, std::size_t all) mutable {
    if (interrupted()) throw CannotTest("interrupted after {} of {} rows", done, all);
    if (clock.seconds() < next) return;
    next = clock.seconds() + kProgressSeconds;
    note(fmt::format("{:.0f} s: {} of {} rows", clock.seconds(), done, all));
  };
  SweepReport report = run_sweep(testbed, settings);
  report.summary.fixed = known.fixed();
  write_file(settings.out / kSweepTable, sweep_json(report) + "\n");
  print(options.json ? sweep_json(report) + "\n" : sweep_text(report));
  return report.summary.new_findings() != 0 ? kNewFindings : kNothingNew;
}

}  // namespace

Action sweep_command(Arguments arguments) {
  const auto options = std::make_shared<SweepOptions>();
  arguments.option("--op", options->ops,
                   "Only this op, such as cast or fadd, or this family, such as math; may repeat");
  arguments.option("--type", options->types, "Only ops on this type, and conversions from or to it; may repeat");
  arguments.flag("--exhaustive", options->exhaustive, "Also narrow all 2^32 fp32 inputs, on a device");
  arguments.option("--out", options->out, "The folder for the table and the failing cells' cases");
  arguments.known(options->known);
  arguments.json(options->json);
  arguments.testbed(options->testbed);
  return [=] { return sweep(*options); };
}

}  // namespace tridiff
