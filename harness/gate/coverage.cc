#include "harness/gate/coverage.h"

#include <algorithm>
#include <utility>

#include "support/text.h"

namespace tridiff {

void state_coverage(GateReport& report, BySide<const Testbed*> testbeds, const Agenda& agenda,
                    const Coverage& coverage) {
  const Testbed& testbed = *testbeds[kCandidate];
  std::vector<std::string>& untested = report.untested;
  if (!testbed.device()) untested.emplace_back("What compiled kernels compute: nothing ran on a device.");
  if (testbed.backend_names() == std::vector<std::string>{"interpreter"}) untested.emplace_back("The compiler.");
  if (testbed.find("interpreter") == nullptr) untested.emplace_back("The interpreter.");
  if (testbed.find("cuda") != nullptr && testbed.find("cuda-jit") == nullptr)
    untested.emplace_back("Triton's own launcher (the backend cuda-jit).");
  std::vector<std::string> left;
  for (const Suite suite : {Suite::User, Suite::Known, Suite::Corpus, Suite::Sweeps, Suite::Fresh, Suite::Smaller}) {
    const auto size = agenda.suites.find(suite);
    if (size == agenda.suites.end()) {
      if (suite != Suite::User && suite != Suite::Smaller) left.push_back(fmt::format("all of {}", name_of(suite)));
      continue;
    }
    report.suites.push_back({std::string(name_of(suite)), coverage.done_of(suite), size->second});
    if (size->second > coverage.done_of(suite))
      left.push_back(fmt::format("{} of {}", *size->second - coverage.done_of(suite), name_of(suite)));
  }
  if (!left.empty()) untested.push_back(fmt::format("Cases that did not run: {}.", fmt::join(left, ", ")));
  const auto& before = testbeds[kBaseline]->toolchain().missing;
  const auto& now = testbed.toolchain().missing;
  std::vector<std::string> gained;
  std::ranges::set_difference(before, now, std::back_inserter(gained));
  if (!gained.empty()) untested.push_back(fmt::format("What the baseline lacks: {}.", fmt::join(gained, ", ")));
  for (const std::string& name : now) {
    if (!before.contains(name))
      report.notices.push_back({Topic::Features, name, "the candidate lacks it, or gives it another meaning"});
  }
  if (coverage.hiding != 0)
    untested.push_back(
        fmt::format("{} that both sides fail, which may hide a regression.", counted(coverage.hiding, "run")));
  if (report.summary.invalid != 0)
    untested.push_back(fmt::format("{} that the generator got wrong.", counted(report.summary.invalid, "case")));
  for (const GateFinding* entry : report.with(Change::Undecided))
    report.notices.push_back(
        {Topic::Undecided, entry->finding.id, fmt::format("{}; {}", entry->finding.title, entry->remark)});
  std::ranges::sort(report.notices, {}, [](const Notice& notice) { return std::tie(notice.topic, notice.subject); });
}

void state_obstacles(GateReport& report, BySide<const Testbed*> testbeds, const Agenda& agenda,
                     const Coverage& coverage, const GateSettings& settings) {
  std::vector<std::string>& obstacles = report.obstacles;
  for (const auto& [suite, size] : agenda.suites) {
    const bool must_finish = suite == Suite::User || suite == Suite::Known;
    if (coverage.done_of(suite) >= (must_finish ? size.value() : std::min<std::int64_t>(size.value_or(1), 1))) continue;
    obstacles.push_back(fmt::format("Too little ran: {} of the suite {}. Give it more --time.",
                                    counted(coverage.done_of(suite), "case"), name_of(suite)));
  }
  for (const auto& [name, compared, tried] : report.backends) {
    if (std::cmp_less(compared, settings.least_cases)) {
      obstacles.push_back(fmt::format("Too little ran: {} compared on {}, and --min-cases is {}.",
                                      counted(compared, "case"), name, settings.least_cases));
    } else if (2 * compared < tried) {
      obstacles.push_back(fmt::format("Too little ran: most cases on {} were skipped, or failed on both sides.", name));
    }
  }
  const bool same_files = testbeds[kBaseline]->toolchain().files == testbeds[kCandidate]->toolchain().files;
  // Triton's own launcher does not show us the code.
  const bool changed = coverage.code_changed ||
                       (report.kernels == 0 && (testbeds[kCandidate]->find("cuda-jit") != nullptr ||
                                                testbeds[kCandidate]->find("ascend") != nullptr)) ||
                       !report.with(Change::Regression).empty() || !report.with(Change::Fixed).empty() ||
                       !report.about(Topic::Results).empty();
  if (same_files && !changed && !settings.allow_same && !agenda.suites.empty()) {
    obstacles.emplace_back(
        "The sides differ only in settings, and those had no effect on any kernel without num_ctas. If that is "
        "expected, add "
        "--allow-same.");
  }
}

}  // namespace tridiff
