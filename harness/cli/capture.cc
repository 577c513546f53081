// tridiff capture
#include "harness/capture/capture.h"

#include <algorithm>
#include <cstdlib>

#include "harness/cli/capture_output.h"
#include "harness/cli/commands.h"
#include "harness/execute/arch.h"
#include "reports/summary/summary.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

struct CaptureOptions {
  std::string out = "tridiff-out/captured";
  std::string toolchain;
  std::string arch;
  std::uint64_t most_cases = CaptureSettings().most_cases;
  bool json = false;

  // Takes our own options out of the script's words. None after "--" is ours.
  std::vector<std::string> take_from(const std::vector<std::string>& words) {
    std::vector<std::string> theirs;
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (*word == "--") {
        theirs.insert(theirs.end(), word + 1, words.end());
        break;
      }
      const std::string name = word->substr(0, word->find('='));
      const auto value = [&] {
        if (name != *word) return word->substr(name.size() + 1);
        if (++word == words.end()) throw BadInput("{} needs a value", name);
        return *word;
      };
      if (std::string* const text = name == "--out"         ? &out
                                    : name == "--toolchain" ? &toolchain
                                    : name == "--arch"      ? &arch
                                                            : nullptr) {
        *text = value();
      } else if (name == "--max-cases") {
        most_cases = parse_number<std::uint64_t>(value());
      } else if (*word == "--json") {
        json = true;
      } else {
        theirs.push_back(*word);
      }
    }
    return theirs;
  }
};

bool has_accelerator() {
  return std::ranges::any_of(std::array{"/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/davinci_manager"},
                             [](const char* device) { return fs::exists(device); });
}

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

ExitStatus run_capture(CaptureOptions options, const std::vector<std::string>& words) {
  CaptureSettings settings{.arguments = options.take_from(words), .out = options.out};
  if (settings.arguments.empty()) throw BadInput("name a script, or a module after -m");
  const std::string& first = settings.arguments.front();
  if (first.starts_with('-') ? !first.starts_with("-m") : !fs::exists(first))
    throw BadInput("'{}' is neither a script nor -m MODULE; see --help", first);
  settings.most_cases = options.most_cases;
  settings.keep_stdout = !options.json;
  settings.jobs = usable_cores();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here sets it
  settings.interpret = !has_accelerator() && std::getenv("TRITON_INTERPRET") == nullptr;
  const Toolchain toolchain = Toolchain::probe(Installation::of_this_executable(), options.toolchain);
  settings.arch = arch_for(options.arch, toolchain);
  if (settings.interpret) note("There is no GPU, so the script runs in Triton's interpreter.");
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
  const auto words = arguments.rest(
      "Name SCRIPT or -m MODULE, and its arguments. It RUNS with your rights. Its own options go after --, if tridiff "
      "has "
      "the same.");
  return [=] { return run_capture(*options, words()); };
}

}  // namespace tridiff
