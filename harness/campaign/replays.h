// What a campaign has to do with the findings of those before it in the same folder.
#pragma once

#include <vector>

#include "reports/store/history.h"

namespace tridiff {

struct DueReplay {
  Finding finding;
  // If the case passes, the finding is fixed. A flaky one that passes on the same toolchain is not.
  bool passing_proves_fixed;
  std::optional<Replay> result = {};  // once it has run, if that showed anything
};

// The findings of earlier campaigns whose cases this one has yet to run again.
std::vector<DueReplay> replays_due(std::vector<StoredCampaign> all, const StoredCampaign& campaign);

// Fills in since when each of the summary's findings is known, and what the campaigns with these ids found to be fixed.
// Adds the earlier findings whose cases failed again in those.
void add_history(Summary& summary, const std::vector<StoredCampaign>& all, const std::vector<std::int64_t>& ids);

}  // namespace tridiff
