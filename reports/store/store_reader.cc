#include "reports/store/store_reader.h"

#include <algorithm>
#include <array>

#include "reports/store/database.h"

namespace tridiff {
namespace {

// One finding's history, while the campaigns are gone through in order.
struct Trail {
  FindingHistory history;
  const StoredCampaign* last = nullptr;  // that saw it
  bool before_tonight = false;
  bool tonight = false;
  bool returned = false;

  void see(const StoredCampaign& campaign, const std::string& time) {
    history.last = {campaign.id, time, campaign.summary.triton, campaign.fingerprint};
    last = &campaign;
    tonight |= campaign.tonight;
    returned |= campaign.tonight && history.fixed;
    history.fixed.reset();
    history.fixed_tonight = false;
  }

  void meet(const StoredCampaign& campaign, const Finding& finding) {
    if (last == nullptr || finding.found_at < history.first.time)
      history.first = {campaign.id, finding.found_at, campaign.summary.triton, campaign.fingerprint};
    const std::int64_t count = (last == nullptr ? 0 : history.finding.count) + (campaign.tonight ? finding.count : 0);
    if (finding.blame || !history.finding.blame) history.finding = finding;
    history.finding.known = finding.known;
    history.finding.count = count;
    history.total += finding.count;
    before_tonight |= !campaign.tonight || finding.found_at < campaign.renewed;
    see(campaign, finding.last_at);
  }

  void replay(const StoredCampaign& campaign, bool passed) {
    if (last == &campaign) return;
    if (!passed) {
      before_tonight = true;
      see(campaign, std::max(campaign.started, campaign.renewed));
      return;
    }
    // One case of it may pass while another shard meets it.
    if (history.fixed || (campaign.tonight && last->tonight && last->command == campaign.command)) return;
    history.fixed = {campaign.id, campaign.started, campaign.summary.triton, campaign.fingerprint};
    history.fixed_tonight = campaign.tonight;
  }

  Standing standing() const {
    if (history.fixed) return Standing::Fixed;
    if (!tonight) return Standing::Unseen;
    return returned ? Standing::Returned : before_tonight ? Standing::Recurring : Standing::New;
  }
};

}  // namespace

std::string_view name_of(Standing standing) {
  constexpr std::array<std::string_view, 5> kNames{"new", "returned", "recurring", "unseen", "fixed"};
  return kNames.at(static_cast<std::size_t>(standing));
}

std::vector<FindingHistory> history_of(const std::vector<StoredCampaign>& campaigns) {
  std::vector<const StoredCampaign*> order;
  order.reserve(campaigns.size());
  for (const StoredCampaign& campaign : campaigns) order.push_back(&campaign);
  std::ranges::sort(order, {}, [](const StoredCampaign* each) { return std::pair(each->updated, each); });
  std::map<std::string, Trail> trails;
  for (const StoredCampaign* campaign : order) {
    for (const Finding& finding : campaign->summary.findings) trails[finding.id].meet(*campaign, finding);
    for (const auto& [id, passed] : campaign->replays) {
      if (const auto trail = trails.find(id); trail != trails.end()) trail->second.replay(*campaign, passed);
    }
  }
  std::vector<FindingHistory> histories;
  for (auto& [id, trail] : trails) {
    trail.history.standing = trail.standing();
    if (trail.before_tonight) trail.history.finding.first_seen = trail.history.first.time;
    histories.push_back(std::move(trail.history));
  }
  std::ranges::sort(histories, {}, [](const FindingHistory& each) {
    const Finding& finding = each.finding;
    return std::tuple(finding.known, each.standing, !finding.blame, -finding.count, -each.total,
                      std::string_view(finding.id));
  });
  return histories;
}

StoredResults read_results(const std::filesystem::path& dir) {
  StoredResults results{Database(dir, Database::Access::Read).campaigns(), {}};
  for (StoredCampaign& campaign : results.campaigns) {
    const Checkpoint end = checkpoint_of(campaign.summary);
    std::erase_if(campaign.samples, [&](const Checkpoint& each) { return each.seconds >= end.seconds; });
    campaign.samples.push_back(end);
  }
  results.findings = history_of(results.campaigns);
  return results;
}

Checkpoint checkpoint_of(const Summary& summary) {
  return {summary.seconds, summary.cases, summary.executions,
          std::ranges::count_if(summary.findings, [](const Finding& each) { return each.known || each.blame; })};
}

StoredCampaign read_campaign(const std::filesystem::path& dir, std::int64_t id, std::vector<KeptFailure>& failures) {
  const Database database(dir, Database::Access::Read);
  StoredCampaign campaign;
  database.transact([&] {
    campaign = database.campaign(id);
    if (campaign.identity.empty()) return;
    database.run("SELECT key, state, body FROM failures WHERE campaign = ?", {id},
                 [&](const Database::Row& row) { failures.push_back({row.text(0), row.text(1), row.text(2)}); });
  });
  return campaign;
}

}  // namespace tridiff
