#include "harness/check/faults.h"

#include <regex>

#include "harness/capture/case_files.h"
#include "harness/run/modules.h"
#include "support/lists.h"

namespace tridiff {
namespace {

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

}  // namespace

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
  verdict.kind = LaunchVerdict::Kind::Compiler;
  verdict.judged_share = 1;
  verdict.reason = fmt::format("The compiler fails on it, in {}: {}", record->finding.blame.value().culprit,
                               record->failing.failure.signature);
}

ReducedFaults reduce_faults(const Testbed& testbed, std::span<const LaunchVerdict* const> verdicts,
                            const std::filesystem::path& out, RunSettings settings) {
  std::vector<NamedCase> failures;
  std::map<std::string, std::string> labels;  // by reason: what the findings call its failure
  for (const LaunchVerdict* verdict : verdicts) {
    if (failures.size() == kMostReduced || labels.contains(verdict->reason)) continue;
    const NamedCase& named = failures.emplace_back(NamedCase{fmt::format("failure {}", failures.size() + 1),
                                                             verdict->failing_case ? *verdict->failing_case : Case(),
                                                             {},
                                                             verdict->failing_module});
    labels[verdict->reason] = named.c.source && !settings.share_captured ? private_name(named.c) : named.name;
  }
  std::atomic<std::size_t> taken = 0;
  settings.next = [&]() -> std::optional<NamedCase> {
    const std::size_t i = taken++;
    return i < failures.size() ? std::optional(failures[i]) : std::nullopt;
  };
  settings.triages = settings.shares_modules = true;
  const auto run = [&](const auto& open) { return run_cases(testbed, &open(), settings).campaign; };
  ReducedFaults reduced{with_results(out, CommandName::Run, run).summary.findings, {}};
  for (const LaunchVerdict* verdict : verdicts) {
    for (std::size_t n = 0; n < reduced.findings.size(); ++n) {
      if (contains(reduced.findings[n].cases, labels[verdict->reason])) reduced.numbers.try_emplace(verdict, n);
    }
  }
  return reduced;
}

}  // namespace tridiff
