// Turns what happened into an exit status. Every command that tests something, and every report, asks this.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "reports/store/campaign.h"

namespace tridiff {

enum class ExitStatus : std::uint8_t { Pass = 0, Fail = 1, BadInput = 2, CouldNotTest = 3 };

// "pass", "fail" or "could-not-test".
std::string_view name_of(ExitStatus status);

struct Conclusion {
  bool has_failure = false;
  std::vector<std::string> obstacles = {};  // sentences on why finding nothing would prove nothing

  ExitStatus status() const;
  void add(const Conclusion& other);
};

// Whether the finding makes that command end with status 1.
bool fails(const Finding& finding, CommandName command);

// A pass needs evidence: the campaign finished, something was judged, and nothing that failed is unexplained.
Conclusion conclude(const StoredCampaign& campaign);

// For the campaigns of one night, which must also have all their shards.
Conclusion conclude(std::span<const StoredCampaign* const> night);

}  // namespace tridiff
