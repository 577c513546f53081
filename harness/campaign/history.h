// What a campaign has to do with those before it in the same folder.
#pragma once

#include <vector>

#include "reports/store/store_reader.h"

namespace tridiff {

// The findings of earlier campaigns whose cases this one has yet to replay, to see whether they are fixed.
std::vector<Finding> replays_due(std::vector<StoredCampaign> all, const StoredCampaign& campaign);

// Fills in since when each of the summary's findings is known, and what those campaigns found to be fixed.
// Adds the findings that were fixed, and failed their replay in those.
void add_history(Summary& summary, const std::vector<StoredCampaign>& all, const std::vector<std::int64_t>& campaigns);

}  // namespace tridiff
