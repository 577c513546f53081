// A gate's verdict in the five forms in which it is written. Each is made from the gate's stored campaign.
#pragma once

#include <filesystem>
#include <string>

#include "reports/store/campaign.h"

namespace tridiff {

inline constexpr std::string_view kVerdictFile = "verdict.json";

std::string gate_text(const StoredCampaign& gate);
std::string gate_page(const StoredCampaign& gate);
std::string gate_markdown(const StoredCampaign& gate);
std::string gate_junit(const StoredCampaign& gate);
std::string gate_json(const StoredCampaign& gate);

// Writes the last four into the folder. Throws CannotTest.
void write_verdict(const StoredCampaign& gate, const std::filesystem::path& folder);

// The gate whose verdict.json is in the folder, for a folder that lacks its results.db. Throws BadInput.
StoredCampaign read_verdict(const std::filesystem::path& folder);

// "Triton 3.6.0 in old/bin/python, fingerprint ...".
std::string side_text(const GateRecord::Side& side);

}  // namespace tridiff
