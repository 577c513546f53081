#include "harness/campaign/replays.h"

#include <algorithm>
#include <set>

#include "backends/core/backend_info.h"
#include "support/lists.h"

namespace tridiff {

std::vector<DueReplay> replays_due(std::vector<StoredCampaign> all, const StoredCampaign& campaign) {
  constexpr std::size_t kMostUntriaged = 1000;
  std::erase_if(all, [&](const StoredCampaign& other) {
    const bool is_sibling =
        other.shard_count > 1 && other.identity == campaign.identity && other.summary.seed == campaign.summary.seed;
    return other.id == campaign.id || is_sibling || other.order(other.started) > campaign.order(campaign.started);
  });
  std::map<std::int64_t, const StoredCampaign*> by_id;
  for (const StoredCampaign& each : all) by_id[each.id] = &each;
  std::vector<FindingHistory> histories = history_of(all);
  std::ranges::sort(histories, std::greater(), [](const FindingHistory& each) { return each.last.time; });
  std::vector<DueReplay> due;
  std::size_t untriaged = 0;
  for (const FindingHistory& history : histories) {
    const Finding& finding = history.finding;
    const StoredCampaign& last = *by_id.at(history.last.campaign);
    const auto is_its_own = [&](const std::string& backend) {
      return implementation_of(backend) == implementation_of(finding.backend);
    };
    // That it passes on another kind of device says nothing.
    const bool can_show = std::ranges::any_of(campaign.summary.backends, is_its_own) &&
                          (is_interpreter(finding.backend) || last.setup.target == campaign.setup.target);
    const bool is_steady = finding.blame && finding.failure_rate == 1;
    const bool has_changed =
        last.setup.fingerprint != campaign.setup.fingerprint || last.summary.device != campaign.summary.device;
    if (!can_show || finding.withheld || campaign.replays.contains(finding.id) || (finding.known && !has_changed))
      continue;
    // Any other finding that is still open is run once, since a known issue may account for it by now.
    if (history.fixed && !is_steady && !has_changed) continue;
    if (finding.blame || finding.known || (!history.fixed && ++untriaged <= kMostUntriaged))
      due.push_back({finding, is_steady || has_changed});
  }
  return due;
}

void add_history(Summary& summary, const std::vector<StoredCampaign>& all, const std::vector<std::int64_t>& ids) {
  std::map<std::string, std::string> first_seen;
  std::set<std::string> met;
  for (const Finding& finding : summary.findings) met.insert(finding.id);
  for (const FindingHistory& history : history_of(all)) {
    const Finding& finding = history.finding;
    first_seen[finding.id] = finding.first_seen;
    if (history.fixed && contains(ids, history.fixed->campaign)) summary.now_fixed.push_back(finding.id);
    if (!finding.known && !history.fixed && contains(ids, history.last.campaign) && !met.contains(finding.id))
      summary.findings.emplace_back(finding).count = 1;  // the case that was replayed
  }
  for (Finding& finding : summary.findings) finding.first_seen = first_seen[finding.id];
}

}  // namespace tridiff
