#include "harness/campaign/history.h"

#include <algorithm>

#include "harness/execute/trial.h"

namespace tridiff {

std::vector<Finding> replays_due(std::vector<StoredCampaign> all, const StoredCampaign& campaign) {
  constexpr std::size_t kMostUntriaged = 1000;
  std::erase_if(all, [&](const StoredCampaign& other) {
    const bool is_sibling =
        other.shard_count > 1 && other.identity == campaign.identity && other.summary.seed == campaign.summary.seed;
    return other.id == campaign.id || is_sibling || other.started > campaign.started;
  });
  std::vector<FindingHistory> histories = history_of(all);
  std::ranges::sort(histories, std::greater(), [](const FindingHistory& each) { return each.last.time; });
  std::vector<Finding> due;
  std::size_t untriaged = 0;
  for (const FindingHistory& history : histories) {
    const Finding& finding = history.finding;
    const StoredCampaign& last = *std::ranges::find(all, history.last.campaign, &StoredCampaign::id);
    const auto is_its_side = [&](const std::string& backend) {
      return implementation_of(backend) == implementation_of(finding.backend);
    };
    // That it passes on another kind of device says nothing.
    const bool can_show = std::ranges::any_of(campaign.summary.backends, is_its_side) &&
                          (finding.backend == "interpreter" || last.target == campaign.target);
    // Nor does it on the same toolchain, unless it is known to fail there every time.
    const bool is_steady = finding.blame && finding.failure_rate == 1;
    const bool has_changed = last.fingerprint != campaign.fingerprint || last.summary.device != campaign.summary.device;
    if (!can_show || !(is_steady || has_changed) || campaign.replays.contains(finding.id)) continue;
    if (finding.blame || finding.known || (!history.fixed && ++untriaged <= kMostUntriaged)) due.push_back(finding);
  }
  return due;
}

void add_history(Summary& summary, const std::vector<StoredCampaign>& all, const std::vector<std::int64_t>& campaigns) {
  std::map<std::string, std::string> first_seen;
  for (const FindingHistory& history : history_of(all)) {
    first_seen[history.finding.id] = history.finding.first_seen;
    if (history.fixed && std::ranges::count(campaigns, history.fixed->campaign) != 0)
      summary.now_fixed.push_back(history.finding.id);
    const bool is_back = history.standing == Standing::Returned && !history.finding.known &&
                         std::ranges::count(campaigns, history.last.campaign) != 0;
    if (is_back && std::ranges::count(summary.findings, history.finding.id, &Finding::id) == 0)
      summary.findings.emplace_back(history.finding).count = 1;  // the case that was replayed
  }
  for (Finding& finding : summary.findings) finding.first_seen = first_seen[finding.id];
}

}  // namespace tridiff
