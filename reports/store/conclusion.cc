#include "reports/store/conclusion.h"

#include <algorithm>
#include <map>
#include <set>

#include "backends/core/backend_info.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

// With fewer cases than this, a backend may skip most of them by chance.
constexpr std::int64_t kEnoughCases = 20;

// A known issue explains the candidate's failure on a case that the baseline could not even run.
bool is_open(const Finding& finding) {
  if (!finding.is(Change::Undecided) || finding.difference->is_waived()) return false;
  return !finding.known || finding.difference->tallies[kBaseline].tries != 0;
}

void add_missing_evidence(const StoredCampaign& campaign, std::vector<std::string>& obstacles) {
  const Summary& summary = campaign.summary;
  if (!campaign.finished) {
    if (obstacles.empty()) obstacles.emplace_back("The run has not finished: it is still going, or it was stopped.");
  } else if (summary.judged == 0 && obstacles.empty()) {
    obstacles.push_back(fmt::format("Nothing was judged: no backend ran any of the {} to a result that was checked.",
                                    counted(summary.cases, "case")));
  }
  for (const auto& [backend, counts] : summary.by_backend) {
    // A sweep tries every op on the interpreter, which lacks many. A gate and `run` account for each of their cases.
    const bool expects_skips = campaign.setup.command != CommandName::Fuzz &&
                               (campaign.setup.command != CommandName::Sweep || is_interpreter(backend));
    if (expects_skips || counts.skipped < kEnoughCases || counts.skipped <= counts.judged) continue;
    obstacles.push_back(
        fmt::format("The backend {} skipped {} of its {}; name the others with --backend to do without it.", backend,
                    counts.skipped, counted(counts.skipped + counts.judged, "case")));
  }
}

void add_unexplained(const Summary& summary, std::vector<std::string>& obstacles) {
  if (summary.unconfirmed != 0) {
    obstacles.push_back(fmt::format("{} crashed, faulted or hung once, and did not do so again when it was repeated.",
                                    counted(summary.unconfirmed, "case")));
  }
  for (const Finding& finding : summary.findings) {
    if (!is_open(finding)) continue;
    const Difference& difference = finding.difference.value();
    obstacles.push_back(
        difference.slower_by
            ? fmt::format("Could not tell whether {} is slower, since {}.", difference.kernel, difference.remark)
            : fmt::format("The candidate's failure {} is undecided: {}. Find its cause, or waive it.", finding.id,
                          difference.remark));
  }
}

}  // namespace

std::string_view name_of(ExitStatus status) {
  return status == ExitStatus::Pass ? "pass" : status == ExitStatus::Fail ? "fail" : "could-not-test";
}

ExitStatus Conclusion::status() const {
  if (has_failure) return ExitStatus::Fail;
  return obstacles.empty() ? ExitStatus::Pass : ExitStatus::CouldNotTest;
}

void Conclusion::add(const Conclusion& other) {
  has_failure |= other.has_failure;
  for (const std::string& obstacle : other.obstacles) add_once(obstacles, obstacle);
}

bool fails(const Finding& finding, CommandName command) {
  if (finding.difference) return finding.is(Change::Regression) && !finding.difference->is_waived();
  // `run` answers whether the user's cases fail, and the others whether there is anything new.
  return !finding.known || command == CommandName::Run;
}

Conclusion conclude(const StoredCampaign& campaign) {
  const Summary& summary = campaign.summary;
  Conclusion conclusion{summary.undefined != 0, summary.obstacles};
  for (const Finding& finding : summary.findings) conclusion.has_failure |= fails(finding, campaign.setup.command);
  for (const auto& [id, replay] : campaign.replays) conclusion.has_failure |= replay == Replay::Fails;
  if (const std::optional<GateRecord>& gate = campaign.gate)
    conclusion.has_failure |= std::ranges::any_of(gate->fail_on, [&](Topic topic) { return gate->fails_on(topic); });
  add_missing_evidence(campaign, conclusion.obstacles);
  add_unexplained(summary, conclusion.obstacles);
  return conclusion;
}

Conclusion conclude(std::span<const StoredCampaign* const> night) {
  Conclusion conclusion;
  if (night.empty()) conclusion.obstacles.emplace_back("These results hold no campaign.");
  // Shards that ran side by side may each be stored as a campaign.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::set<std::uint64_t>> shards;  // by seed and count
  for (const StoredCampaign* campaign : night) {
    conclusion.add(conclude(*campaign));
    shards[{campaign->summary.seed, campaign->shard_count}].insert(campaign->shards.begin(), campaign->shards.end());
  }
  for (const auto& [campaign, present] : shards) {
    if (present.size() < campaign.second)
      add_once(conclusion.obstacles,
               fmt::format("Of {} shards, only {} came in.", campaign.second, fmt::join(present, ", ")));
  }
  return conclusion;
}

}  // namespace tridiff
