// Findings and campaigns as JSON, as results.db, verdict.json and --json have them. Include it from .cc files only.
#pragma once

#include "reports/store/campaign.h"
#include "support/json.h"

namespace tridiff {

// The readers take what every release wrote. They throw BadInput or one of the JSON library's exceptions.
Json finding_json(const Finding& finding);
Finding parse_finding(const Json& json);

// The counts, skips and obstacles, but not the features.
Json counts_json(const Summary& summary);
void read_counts(const Json& json, Summary& summary);

// With the seed, the toolchain and the backends of its summary. A campaign's identity is a hash of this text.
std::string setup_text(const StoredCampaign& campaign);
void read_setup(const Json& json, StoredCampaign& campaign);

Json gate_record_json(const GateRecord& gate);
GateRecord parse_gate_record(const Json& json);

// What has no column of its own in results.db.
Json details_json(const StoredCampaign& campaign);
void read_details(const Json& json, StoredCampaign& campaign);

}  // namespace tridiff
