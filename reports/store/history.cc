#include "reports/store/history.h"

#include <algorithm>
#include <array>
#include <list>
#include <set>

#include "reports/store/database.h"
#include "support/lists.h"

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
    history.last = {campaign.id, time, campaign.summary.triton, campaign.setup.fingerprint};
    last = &campaign;
    tonight |= campaign.tonight;
    returned |= campaign.tonight && history.fixed;
    history.fixed.reset();
    history.fixed_tonight = false;
  }

  void meet(const StoredCampaign& campaign, const Finding& finding) {
    if (last == nullptr || finding.found_at < history.first.time)
      history.first = {campaign.id, finding.found_at, campaign.summary.triton, campaign.setup.fingerprint};
    const std::int64_t count = (last == nullptr ? 0 : history.finding.count) + (campaign.tonight ? finding.count : 0);
    if (finding.blame || !history.finding.blame) history.finding = finding;
    history.finding.known = finding.known;
    history.finding.count = count;
    history.total += finding.count;
    before_tonight |= !campaign.tonight || finding.found_at < campaign.renewed;
    see(campaign, finding.last_at);
  }

  void join(const Trail& other) {
    if (other.history.first.time < history.first.time) history.first = other.history.first;
    history.total += other.history.total;
    before_tonight |= other.before_tonight;
  }

  void replay(const StoredCampaign& campaign, Replay result) {
    if (last == &campaign) return;
    history.finding.known |= result == Replay::Known;
    if (result == Replay::Fails) {
      before_tonight = true;
      see(campaign, std::max(campaign.started, campaign.renewed));
    }
    // One case of it may pass while another shard meets it.
    const bool is_met_beside = campaign.tonight && last->tonight && last->setup.command == campaign.setup.command;
    if (result != Replay::Passes || history.fixed || is_met_beside) return;
    history.fixed = {campaign.id, campaign.started, campaign.summary.triton, campaign.setup.fingerprint};
    history.fixed_tonight = campaign.tonight;
  }

  Standing standing() const {
    if (history.fixed) return Standing::Fixed;
    if (!tonight) return Standing::Unseen;
    return returned ? Standing::Returned : before_tonight ? Standing::Recurring : Standing::New;
  }
};

// A finding whose id comes from its evidence continues the history that its source's name had. A known issue does not,
// since that would close a finding without any proof of its own.
void take_over_former_trails(std::map<std::string, Trail>& trails, const Summary& summary, const Finding& finding) {
  for (const std::string& id : finding.former_ids) {
    const auto former = trails.find(id);
    if (finding.known || former == trails.end() || std::ranges::count(summary.findings, id, &Finding::id) != 0)
      continue;
    const auto [own, is_first] = trails.emplace(finding.id, former->second);
    if (!is_first) own->second.join(former->second);
    trails.erase(former);
  }
}

// In the order in which they last wrote.
template <typename Campaign>
std::vector<Campaign*> in_order(std::span<Campaign> campaigns) {
  std::vector<Campaign*> order;
  for (Campaign& campaign : campaigns) order.push_back(&campaign);
  std::ranges::sort(order, {}, [](Campaign* each) { return std::pair(each->order(each->updated), each->id); });
  return order;
}

// A run that failed to start is made good by a later one, even if that continues an older campaign.
bool overlaps(const StoredCampaign& other, const StoredCampaign& last) {
  const std::string& resumed = other.summary.triton.empty() ? last.resumed : last.started;
  return other.order(other.updated) > last.order(std::max({last.started, last.renewed, resumed}));
}

}  // namespace

std::string_view name_of(Standing standing) {
  constexpr std::array<std::string_view, 5> kNames{"new", "returned", "recurring", "unseen", "fixed"};
  return kNames.at(static_cast<std::size_t>(standing));
}

void mark_tonight(std::vector<StoredCampaign>& campaigns) {
  std::vector<StoredCampaign*> order = in_order(std::span(campaigns));
  std::ranges::reverse(order);
  std::map<CommandName, const StoredCampaign*> latest;
  std::set<std::uint64_t> shards;
  for (StoredCampaign* each : order) {
    const StoredCampaign& last = *latest.emplace(each->setup.command, each).first->second;
    bool sibling = each->shard_count > 1 && each->identity == last.identity && each->summary.seed == last.summary.seed;
    if (sibling) {
      sibling = std::ranges::none_of(each->shards, [&](std::uint64_t shard) { return shards.contains(shard); });
      shards.insert(each->shards.begin(), each->shards.end());
    }
    each->tonight = each == &last || sibling || each->night == last.night_name() || overlaps(*each, last);
  }
}

std::vector<FindingHistory> history_of(std::span<const StoredCampaign> campaigns) {
  std::map<std::string, Trail> trails;
  std::set<std::string> toolchains;  // of tonight
  for (const StoredCampaign* campaign : in_order(campaigns)) {
    if (campaign->setup.command == CommandName::Gate) continue;
    if (campaign->tonight && !campaign->setup.fingerprint.empty()) toolchains.insert(campaign->setup.fingerprint);
    for (const Finding& finding : campaign->summary.findings) {
      take_over_former_trails(trails, campaign->summary, finding);
      trails[finding.id].meet(*campaign, finding);
    }
    for (const auto& [id, result] : campaign->replays) {
      if (const auto trail = trails.find(id); trail != trails.end()) trail->second.replay(*campaign, result);
    }
  }
  std::vector<FindingHistory> histories;
  for (auto& [id, trail] : trails) {
    FindingHistory& history = trail.history;
    history.standing = trail.standing();
    history.is_open =
        !history.finding.known && !history.fixed && (trail.tonight || toolchains.contains(history.last.fingerprint));
    if (trail.before_tonight) history.finding.first_seen = history.first.time;
    histories.push_back(std::move(history));
  }
  std::ranges::sort(histories, {}, [](const FindingHistory& each) {
    const Finding& finding = each.finding;
    return std::tuple(finding.known, each.standing, !finding.blame, -finding.count, -each.total,
                      std::string_view(finding.id));
  });
  return histories;
}

std::vector<const StoredCampaign*> StoredResults::tonight() const {
  std::vector<const StoredCampaign*> found;
  for (const StoredCampaign& campaign : campaigns) {
    if (campaign.tonight) found.push_back(&campaign);
  }
  return found;
}

Conclusion StoredResults::conclusion() const {
  // A later run of another command may have shown that one of their findings is fixed, or is now a known issue.
  std::set<std::string> closed;
  for (const FindingHistory& each : findings) {
    if (!each.is_open) closed.insert(each.finding.id);
  }
  std::list<StoredCampaign> copies;
  std::vector<const StoredCampaign*> night = tonight();
  for (const StoredCampaign*& campaign : night) {
    StoredCampaign& copy = copies.emplace_back(*campaign);
    std::erase_if(copy.summary.findings,
                  [&](const Finding& finding) { return !finding.known && closed.contains(finding.id); });
    campaign = &copy;
  }
  Conclusion conclusion = conclude(night);
  conclusion.has_failure |= std::ranges::any_of(findings, &FindingHistory::is_open);
  return conclusion;
}

StoredResults read_results(const std::filesystem::path& dir, Database::Detail detail) {
  StoredResults results{Database(dir, Database::Access::Read).campaigns(detail), {}};
  for (StoredCampaign& campaign : results.campaigns) {
    const Checkpoint end = checkpoint_of(campaign.summary);
    std::erase_if(campaign.samples, [&](const Checkpoint& each) { return each.seconds >= end.seconds; });
    campaign.samples.push_back(end);
  }
  results.findings = history_of(results.campaigns);
  return results;
}

Summary sum_of(std::span<const StoredCampaign* const> campaigns) {
  Summary sum;
  std::vector<std::string> versions;
  std::map<std::string, Finding> findings;
  for (const StoredCampaign* campaign : campaigns) {
    const Summary& summary = campaign->summary;
    sum.add_counts(summary);
    sum.seconds = std::max(sum.seconds, summary.seconds);
    if (!campaign->identity.empty()) std::tie(sum.seed, sum.corpus) = std::tie(summary.seed, summary.corpus);
    if (!summary.device.empty()) sum.device = summary.device;
    if (!summary.simulated.empty()) sum.simulated = summary.simulated;
    if (!summary.triton.empty()) add_once(versions, summary.triton);
    for (const std::string& backend : summary.backends) add_once(sum.backends, backend);
    for (const std::string& id : summary.fixed) add_once(sum.fixed, id);
    for (Finding finding : summary.findings) {
      const auto [place, is_first] = findings.emplace(finding.key(), finding);
      Finding& joined = place->second;
      if (!is_first) finding.count = joined.count += finding.count;
      if (finding.blame || !joined.blame) joined = std::move(finding);
    }
  }
  sum.triton = fmt::to_string(fmt::join(versions, " and "));
  for (auto& [key, finding] : findings) sum.findings.push_back(std::move(finding));
  sum.sort_findings();
  return sum;
}

}  // namespace tridiff
