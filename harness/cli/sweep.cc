// tridiff sweep
#include "harness/sweep/sweep.h"

#include "harness/cli/commands.h"
#include "reports/summary/summary.h"

namespace tridiff {
namespace {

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
  SweepTable table;
  const StoredCampaign campaign = with_results(options.out, CommandName::Sweep, [&](const auto& open_store) {
    SweepSettings settings{select_operations(options.ops, options.types),
                           {},
                           options.exhaustive,
                           load_known_issues(options.testbed.checked().installation, options.known),
                           terminal_console(progress_line)};
    Store& store = open_store();
    const Testbed testbed(options.testbed);
    for (const auto& backend : testbed.backends()) {
      // Compiling every cell takes minutes and checks no value, so it is done only on request.
      if (!backend->only_compiles() || !options.testbed.backends.empty()) settings.backends.push_back(backend.get());
    }
    if (settings.backends.size() < testbed.backends().size() && !options.exhaustive)
      note(fmt::format("No device ({}), so only the interpreter is swept.", testbed.no_device_reason()));
    SweepResults results = run_sweep(testbed, store, settings);
    table = std::move(results.table);
    return results.campaign;
  });
  const Conclusion conclusion = conclude(campaign);
  print(!campaign.finished ? summary_output(campaign.summary, conclusion, options.json)
        : options.json     ? campaign.table
                           : sweep_text(table, campaign));
  return conclusion.status();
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
