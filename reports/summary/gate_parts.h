// What the forms of a gate's verdict for people have in common.
#pragma once

#include "reports/store/conclusion.h"

namespace tridiff {

inline constexpr std::string_view kExposureHeading = "Known bugs of the candidate that your kernels are exposed to";

std::string_view heading_of(Change change);
std::string_view heading_of(Topic topic);

std::vector<const Finding*> findings_with(const StoredCampaign& gate, Change change);

// The verdict and its reason, in a line.
std::string headline_of(const StoredCampaign& gate, const Conclusion& conclusion);

// What was tested, as labels and texts.
std::vector<std::pair<std::string_view, std::string>> scope_of(const StoredCampaign& gate);

// Empty if the finding has no waiver.
std::string waiver_text(const Finding& finding);
// The entry to paste into a waiver file. Empty if the finding needs none.
std::string entry_to_waive(const Finding& finding, const StoredCampaign& gate);

// Its id, its backend and its title.
std::string line_of(const Finding& finding);
std::string facts_and_blame(const Finding& finding);

}  // namespace tridiff
