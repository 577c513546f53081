// The values for a report's pictures, which templates/evidence.html and templates/index.html draw.
#pragma once

#include <vector>

#include "reports/formats/template.h"
#include "reports/site/overview.h"

namespace tridiff {

// The model's result and each backend's, with the bits marked in which a wrong one differs, and the tile's map.
Values evidence_figures(const StoredEvidence& evidence);

// The speed of these campaigns, and their findings, over time.
Values chart_figures(const std::vector<const StoredCampaign*>& campaigns);

}  // namespace tridiff
