// Which stored campaign a command continues. docs/campaigns.md.
#pragma once

#include <string>

#include "harness/campaign/campaign.h"
#include "harness/triage/executor.h"
#include "reports/store/store.h"

namespace tridiff {

bool has_case_limit(const CampaignSettings& settings);

// These two as a campaign stores them.
std::string limits_of(const CampaignSettings& settings);
std::string setup_of(const Platform& platform, const CampaignConfig& brief, const CampaignSettings& settings);

// The campaign that these settings continue, or else a new one. Throws CannotTest if another run has it.
StoredCampaign find_campaign(Store& store, const Platform& platform, const CampaignSettings& settings);

}  // namespace tridiff
