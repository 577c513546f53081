#include "harness/check/check.h"

#include <algorithm>
#include <regex>

#include "backends/core/named_toolchain.h"
#include "harness/run/modules.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Kind = LaunchVerdict::Kind;

constexpr std::size_t kMostReduced = 8;

// Triton's IR names nothing else of the user's, once its locations are gone.
std::string without_names(std::string module) {
  static const std::regex kSymbol(R"(@("[^"]*"|[\w.$]+))");
  std::map<std::string, std::size_t> numbers;
  std::string renamed;
  for (std::smatch match; std::regex_search(module, match, kSymbol); module = match.suffix()) {
    renamed += fmt::format("{}@function{}", match.prefix().str(),
                           numbers.try_emplace(match.str(), numbers.size()).first->second);
  }
  static const std::regex kMessage(R"-((tt\.(assert|print)[^"\n]*)"[^"\n]*")-");
  return std::regex_replace(renamed + module, kMessage, R"-($1"message")-");
}

// Compiles the module again, since a script that dies while it compiles may have been killed for another reason.
void confirm_crash(const Testbed& testbed, LaunchVerdict& verdict) {
  verdict.failing_module = without_names(verdict.failing_module);
  std::optional<FailureRecord> record;
  try {
    record = try_module(testbed, "the kernel", verdict.failing_module, [] { return true; });
  } catch (const BadInput&) {
    record.reset();
  }
  if (!record) {
    verdict.failing_module.clear();
    return;
  }
  verdict.kind = Kind::Compiler;
  verdict.judged_share = 1;
  verdict.reason = fmt::format("The compiler fails on it, in {}: {}", record->finding.blame.value().culprit,
                               record->failing.failure.signature);
}

void reduce_failures(const CheckSettings& settings, CheckResults& results) {
  const auto has_material = [](const LaunchRecord& each) {
    return each.verdict.failing_case || !each.verdict.failing_module.empty();
  };
  if (std::ranges::none_of(results.launches, has_material) || settings.console.interrupted()) return;
  settings.console.say("Reducing and blaming Triton's faults. Ctrl-C leaves that out.");
  TestbedSettings machine = settings.testbed;
  machine.backends = {results.simulated_arch.empty() ? "cuda" : "cuda-sim"};
  const auto is_interpreters = [](const LaunchRecord& each) { return each.verdict.kind == Kind::Interpreter; };
  if (std::ranges::any_of(results.launches, is_interpreters)) machine.backends.emplace_back("interpreter");
  const Testbed testbed(machine);
  std::vector<NamedCase> failures;
  std::set<std::string> seen;
  for (LaunchRecord& launch : results.launches) {
    LaunchVerdict& verdict = launch.verdict;
    if (!verdict.failing_module.empty()) confirm_crash(testbed, verdict);
    if (!has_material(launch) || failures.size() == kMostReduced || !seen.insert(verdict.reason).second) continue;
    failures.push_back({fmt::format("failure {}", failures.size() + 1),
                        verdict.failing_case ? *verdict.failing_case : Case(),
                        {},
                        verdict.failing_module});
  }
  if (failures.empty()) return;
  std::atomic<std::size_t> taken = 0;
  const RunSettings run{.next = [&]() -> std::optional<NamedCase> {
                          const std::size_t i = taken++;
                          return i < failures.size() ? std::optional(failures[i]) : std::nullopt;
                        },
                        .known = load_known_issues(machine.installation, settings.known),
                        .triages = true,
                        .share_captured = settings.share_captured,
                        .shares_modules = true,
                        .console = settings.console};
  results.findings = with_results(settings.out, CommandName::Run, [&](const auto& open) {
                       return run_cases(testbed, &open(), run).campaign;
                     }).summary.findings;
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
