// tridiff check
#include <unistd.h>

#include "harness/check/report.h"
#include "harness/cli/commands.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

struct CheckOptions {
  CheckSettings settings;
  std::string out = CheckSettings().out;
  bool json = false;
  bool listens = false;
};

// For the Python module and the pytest plugin, whose own process is the script.
ExitStatus listen_until_stdin_ends(const CheckSettings& settings) {
  const TestbedSettings& machine = settings.testbed;
  const std::string arch = simulated_arch(machine);
  const CheckServer server(machine.jobs != 0 ? machine.jobs : usable_cores(), settings.seconds);
  print(fmt::format("{}\n{} {}\n", machine.installation.worker("capturing").string(), server.name(), arch));
  for (char ignored = 0; read(STDIN_FILENO, &ignored, 1) > 0;) {
  }
  return ExitStatus::Pass;
}

ExitStatus run_check(CheckOptions options, std::vector<std::string> words) {
  CheckSettings& settings = options.settings;
  settings.console = {.interrupted = catch_interrupts(), .say = note};
  if (options.listens) return listen_until_stdin_ends(settings);
  check_script_arguments(words);
  settings.script = {.arguments = std::move(words), .keeps_stdout = !options.json};
  settings.out = options.out;
  const CheckResults results = check_script(settings);
  print(options.json ? check_json(results) : check_text(results));
  return results.conclusion().status();
}

}  // namespace

Action check_command(Arguments arguments) {
  const auto options = std::make_shared<CheckOptions>();
  arguments.duration(
      "--budget", options->settings.seconds,
      "About how long to judge a launch; of a larger one, a sample of the programs is judged (default: 1s)");
  arguments.option("--out", options->out,
                   "The results folder for Triton's faults, reduced (default: tridiff-out/check)");
  arguments.flag("--share-captured", options->settings.share_captured,
                 "Store those faults with the real inputs of your launches");
  arguments.known(options->settings.known);
  arguments.testbed(options->settings.testbed);
  arguments.json(options->json);
  arguments.flag("--listen", options->listens, "Run no script, and judge for the Python module until stdin ends");
  const ScriptWords& script = arguments.script();
  return [=, &script] { return run_check(*options, script.words); };
}

}  // namespace tridiff
