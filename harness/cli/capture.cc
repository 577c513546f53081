// tridiff capture
#include "harness/capture/capture.h"

#include <cstdlib>

#include "harness/cli/capture_output.h"
#include "harness/cli/commands.h"
#include "harness/execute/arch.h"
#include "reports/summary/summary.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

struct CaptureOptions {
  std::string out = "tridiff-out/captured";
  std::string toolchain;
  std::string arch;
  std::uint64_t most_cases = CaptureSettings().most_cases;
  bool json = false;
};

std::string text_of(const Captured& captured, const std::string& out) {
  std::string text;
  for (const Captured::Launch& launch : captured.launches) {
    text += fmt::format("{}: {}\n", launch.file.string(),
                        launch.is_new ? assessment_text(launch.assessment) : "it was there already, and is kept");
  }
  for (const std::string& reason : captured.left_out) text += fmt::format("Left out {}.\n", reason);
  return text + fmt::format("\nThe script ended with {}. {} in {}, with its code and data.\n", captured.ending,
                            counted(std::ssize(captured.launches), "case"), out);
}

std::string json_of(const Captured& captured) {
  Json kernels = Json::array();
  for (const Captured::Launch& launch : captured.launches) {
    kernels.push_back(launch.is_new ? assessment_json(launch.file, launch.assessment)
                                    : Json{{"file", launch.file.string()}});
    kernels.back()["new"] = launch.is_new;
  }
  return json_text(
      {{"script", captured.ending}, {"cases", kernels.size()}, {"kernels", kernels}, {"left_out", captured.left_out}});
}

ExitStatus run_capture(const CaptureOptions& options, const std::vector<std::string>& words) {
  check_script_arguments(words);
  CaptureSettings settings{.script = {.arguments = words, .keeps_stdout = !options.json}, .out = options.out};
  settings.most_cases = options.most_cases;
  settings.jobs = usable_cores();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here sets it
  const bool interprets = !has_accelerator() && std::getenv("TRITON_INTERPRET") == nullptr;
  const Toolchain toolchain = Toolchain::probe(Installation::of_this_executable(), options.toolchain);
  settings.arch = arch_for(options.arch, toolchain);
  if (interprets) {
    settings.script.variables.emplace_back("TRITON_INTERPRET=1");
    note("There is no GPU, so the script runs in Triton's interpreter.");
  }
  // The first Ctrl-C ends the script, and what it has launched is kept.
  catch_interrupts();
  const Captured captured = capture(toolchain, settings);
  print(options.json ? json_of(captured) + "\n" : printable(text_of(captured, options.out)));
  if (captured.launches.empty()) throw CannotTest("the script made no launch that could be saved");
  return ExitStatus::Pass;
}

}  // namespace

Action capture_command(Arguments arguments) {
  const auto options = std::make_shared<CaptureOptions>();
  arguments.option("--out", options->out, "The folder for the cases");
  arguments.option("--toolchain", options->toolchain,
                   "The Python that runs the script (default: the one beside tridiff, else python3)");
  arguments.option("--arch", options->arch, "What the kernels are imported for (default: sm_90, or Ascend910B4)");
  arguments.option("--max-cases", options->most_cases, 1, UINT64_MAX, "Later launches are left out (default: 1000)");
  arguments.json(options->json);
  const ScriptWords& script = arguments.script();
  return [=, &script] { return run_capture(*options, script.words); };
}

}  // namespace tridiff
