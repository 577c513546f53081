#include "harness/gate/coverage.h"

#include <algorithm>
#include <utility>

#include "reports/summary/summary.h"
#include "support/text.h"

namespace tridiff {

void state_coverage(StoredCampaign& campaign, BySide<const Testbed*> testbeds, const Agenda& agenda,
                    const Coverage& coverage) {
  const Testbed& testbed = *testbeds[kCandidate];
  GateRecord& record = campaign.gate.value();
  std::vector<std::string>& untested = record.untested;
  std::ranges::move(untested_parts(campaign.summary), std::back_inserter(untested));
  std::vector<std::string> left;
  for (const Suite suite : {Suite::User, Suite::Known, Suite::Corpus, Suite::Sweeps, Suite::Fresh, Suite::Smaller}) {
    const auto size = agenda.suites.find(suite);
    if (size == agenda.suites.end()) {
      if (suite != Suite::User && suite != Suite::Smaller) left.push_back(fmt::format("all of {}", name_of(suite)));
      continue;
    }
    record.suites.push_back({std::string(name_of(suite)), coverage.done_of(suite), size->second});
    if (size->second > coverage.done_of(suite))
      left.push_back(fmt::format("{} of {}", *size->second - coverage.done_of(suite), name_of(suite)));
  }
  if (!left.empty()) untested.push_back(fmt::format("Cases that did not run: {}.", fmt::join(left, ", ")));
  const auto& before = testbeds[kBaseline]->toolchain().missing;
  const auto& now = testbed.toolchain().missing;
  std::vector<std::string> gained;
  std::ranges::set_difference(before, now, std::back_inserter(gained));
  if (!gained.empty() && !agenda.suites.empty())
    untested.push_back(fmt::format("What the baseline lacks: {}.", fmt::join(gained, ", ")));
  for (const std::string& name : now) {
    if (!before.contains(name))
      record.notices.push_back({Topic::Features, name, "the candidate lacks it, or gives it another meaning"});
  }
  if (campaign.summary.invalid != 0)
    untested.push_back(fmt::format("{} that the generator got wrong.", counted(campaign.summary.invalid, "case")));
  for (const Finding& finding : campaign.summary.findings) {
    // A noisy GPU must not fail a gate.
    if (finding.is(Change::Undecided) && !finding.difference->slower_by)
      record.notices.push_back(
          {Topic::Undecided, finding.id, fmt::format("{}; {}", finding.title, finding.difference->remark)});
  }
  std::ranges::sort(record.notices, {}, [](const Notice& notice) { return std::tie(notice.topic, notice.subject); });
}

void state_obstacles(StoredCampaign& campaign, BySide<const Testbed*> testbeds, const Agenda& agenda,
                     const Coverage& coverage, const GateSettings& settings) {
  const GateRecord& record = campaign.gate.value();
  std::vector<std::string>& obstacles = campaign.summary.obstacles;
  std::ranges::copy(settings.obstacles, std::back_inserter(obstacles));
  // Ctrl-C may have come before the cases started.
  if (settings.console.interrupted()) obstacles.emplace_back("The run was interrupted before its end.");
  for (const auto& [suite, size] : agenda.suites) {
    const bool must_finish = suite == Suite::User || suite == Suite::Known;
    if (coverage.done_of(suite) >= (must_finish ? size.value() : std::min<std::int64_t>(size.value_or(1), 1))) continue;
    obstacles.push_back(fmt::format("Too little ran: {} of the suite {}. Give it more --time.",
                                    counted(coverage.done_of(suite), "case"), name_of(suite)));
  }
  for (const auto& [name, compared, tried] : record.compared) {
    if (std::cmp_less(compared, settings.least_cases)) {
      obstacles.push_back(fmt::format("Too little ran: {} compared on {}, and --min-cases is {}.",
                                      counted(compared, "case"), name, settings.least_cases));
    } else if (2 * compared < tried) {
      obstacles.push_back(fmt::format("Too little ran: most cases on {} were skipped, or failed on both sides.", name));
    }
  }
  const bool same_files = testbeds[kBaseline]->toolchain().files == testbeds[kCandidate]->toolchain().files;
  // Triton's own launcher does not show us the code.
  const bool hides_code =
      record.kernels == 0 && std::ranges::any_of(campaign.summary.backends, [](const std::string& name) {
        return backend_info(name).uses_tritons_launcher;
      });
  const auto is_in_both = [](const Finding& finding) { return finding.is(Change::Both); };
  const bool changed =
      coverage.code_changed || hides_code || !std::ranges::all_of(record.own_launches, &OwnLaunch::has_same_code) ||
      !std::ranges::all_of(campaign.summary.findings, is_in_both) || !record.about(Topic::Results).empty();
  if (same_files && !changed && !settings.allow_same && !(agenda.suites.empty() && record.own_launches.empty())) {
    obstacles.emplace_back(
        "The sides differ only in settings, and those had no effect on any kernel without num_ctas. If that is "
        "expected, add --allow-same.");
  }
}

}  // namespace tridiff
