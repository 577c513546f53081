// Cases for a campaign that are made from the user's own.
#pragma once

#include <string>
#include <vector>

#include "harness/campaign/campaign.h"

namespace tridiff {

// One of the cases with other inputs, and often other launch options and a changed program. It is valid, and has no
// source of its own. Throws BadInput only if `from` is not valid.
Case vary(const Case& from, std::uint64_t seed, std::size_t input_sets);

// Varies the cases below these paths in turn. Those that the model cannot judge are named to `say` and left out.
// Throws BadInput if none is left.
CaseSource variations_of(const std::vector<std::string>& paths, std::size_t input_sets,
                         const std::function<void(std::string_view)>& say);

}  // namespace tridiff
