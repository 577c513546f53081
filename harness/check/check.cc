#include "harness/check/check.h"

#include <algorithm>

#include "backends/core/named_toolchain.h"
#include "harness/check/faults.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

using Kind = LaunchVerdict::Kind;

void reduce_failures(const CheckSettings& settings, CheckResults& results) {
  const auto has_material = [](const LaunchRecord& each) { return each.verdict.can_be_reduced(); };
  if (std::ranges::none_of(results.launches, has_material) || settings.console.interrupted()) return;
  settings.console.say("Reducing and blaming Triton's faults. Ctrl-C leaves that out.");
  TestbedSettings machine = settings.testbed;
  machine.backends = {results.simulated_arch.empty() ? "cuda" : "cuda-sim"};
  const auto is_interpreters = [](const LaunchRecord& each) { return each.verdict.kind == Kind::Interpreter; };
  if (std::ranges::any_of(results.launches, is_interpreters)) machine.backends.emplace_back("interpreter");
  const Testbed testbed(machine);
  std::vector<const LaunchVerdict*> faults;
  for (LaunchRecord& launch : results.launches) {
    if (!launch.verdict.failing_module.empty()) confirm_crash(testbed, launch.verdict);
    if (has_material(launch)) faults.push_back(&launch.verdict);
  }
  if (faults.empty()) return;
  results.findings = reduce_faults(testbed, faults, settings.out,
                                   {.known = load_known_issues(machine.installation, settings.known),
                                    .share_captured = settings.share_captured,
                                    .console = settings.console})
                         .findings;
  if (results.findings.empty() && !settings.console.interrupted())
    settings.console.say(
        "Nothing was reduced: the wrong program is right as a case by itself, and needs the script's own code.");
}

}  // namespace

Conclusion CheckResults::conclusion() const {
  Conclusion found{std::ranges::any_of(launches, [](const LaunchRecord& each) { return each.verdict.fails(); })};
  std::int64_t unjudged = 0;
  for (const LaunchRecord& launch : launches) unjudged += launch.verdict.kind == Kind::NotJudged ? launch.count : 0;
  if (launches.empty()) found.obstacles.emplace_back("The script launched no Triton kernel.");
  if (unjudged != 0) found.obstacles.push_back(fmt::format("{} of the launches could not be judged.", unjudged));
  if (ending != "exit status 0")
    found.obstacles.push_back(
        fmt::format("The script ended with {}, so it may not have made all of its launches.", ending));
  return found;
}

std::string simulated_arch(const TestbedSettings& settings) {
  const std::vector<std::string>& named = settings.checked().backends;
  if (named.size() > 1 || (named.size() == 1 && named[0] != "cuda" && named[0] != "cuda-sim"))
    throw BadInput("check takes one backend, which is cuda or cuda-sim");
  const Arch arch = Arch::parse(settings.arch.empty() ? "sm_90" : settings.arch);
  if (arch.is_ascend()) throw BadInput("check knows only NVIDIA's architectures; for Ascend, use capture and run");
  const char* const visible =
      std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe): nothing here sets it
  const bool has_gpu = has_accelerator() && (visible == nullptr || (*visible != '\0' && *visible != '-'));
  if (named.empty()) return has_gpu && settings.arch.empty() ? "" : arch.name();
  if (named[0] == "cuda-sim") return arch.name();
  if (!settings.arch.empty()) throw BadInput("--arch is for the simulator, and cannot go with --backend cuda");
  if (!has_gpu) throw CannotTest("there is no GPU; leave out --backend cuda to use the simulator");
  return "";
}

CheckResults check_script(const CheckSettings& settings) {
  const TestbedSettings& machine = settings.testbed;
  load_known_issues(machine.installation, settings.known);  // so that a wrong folder shows at once
  const std::string arch = simulated_arch(machine);
  CheckServer server(machine.jobs != 0 ? machine.jobs : usable_cores(), settings.seconds);
  ScriptCommand script = settings.script;
  script.variables.push_back(fmt::format("TRIDIFF_CHECK={} {}", server.name(), arch));
  const std::string python = python_for(machine.installation, machine.toolchain);
  CheckResults results{run_script(machine.installation, python, script), arch};
  results.are_anonymous = !settings.share_captured;
  results.launches = server.finish();
  try {
    if (settings.reduces) reduce_failures(settings, results);
  } catch (const Error& error) {
    settings.console.say(fmt::format("Triton's faults could not be reduced: {}", error.what()));
  }
  return results;
}

}  // namespace tridiff
