// The campaign of `fuzz`: generated cases, in an order that can be stopped, continued and split into shards.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "harness/capture/variations.h"
#include "harness/pipeline/pipeline.h"

namespace tridiff {

struct CampaignSettings {
  std::uint64_t seed = 0;
  // It ends at whichever comes first. Both count what earlier runs of the campaign did.
  std::uint64_t cases = UINT64_MAX;
  double seconds = kForever;
  Profile profile = Profile::Default;
  std::size_t input_sets = 16;
  std::vector<KnownIssue> known = {};
  // If set, the campaign is guided, and keeps its corpus in this folder.
  std::filesystem::path corpus = {};
  // The percentage of the cores' time that triage may take. If it is not 0, triage also goes on after the
  // last case: to its end, or if `seconds` is set for a minute or a tenth of the time, whichever is longer.
  std::uint64_t triage_share = 50;
  Console console = {};
  // Nobody chose the seed, so an unfinished campaign with any other is continued.
  bool any_seed = false;
  std::optional<CaseSource> source = {};
  bool share_captured = false;  // variations of captured kernels are stored as they are
  // It takes only the indices that leave the remainder `shard` - 1 on division by `shards`.
  std::uint64_t shard = 1;
  std::uint64_t shards = 1;
};

// Continues the store's campaign that has the same setup, if there is one. The summary of the result also has the
// earlier findings that failed again. Throws CannotTest, or BadInput if it is to be guided and cannot be.
StoredCampaign run_campaign(Executor& executor, Store& store, const CampaignSettings& settings);

// Regroups the failures of a merged campaign, and replays the findings from before it. It runs no new case.
void settle_campaign(Executor& executor, Store& store, std::int64_t id, const Console& console);

}  // namespace tridiff
