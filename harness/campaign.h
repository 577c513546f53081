// A campaign: generated cases on all cores, with their failures triaged as they come.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>

#include "fuzzers/policy.h"
#include "harness/known.h"

namespace tridiff {

struct CampaignSettings {
  std::filesystem::path out;
  std::uint64_t seed = 0;
  // It ends at whichever comes first.
  std::uint64_t cases = std::numeric_limits<std::uint64_t>::max();
  double seconds = std::numeric_limits<double>::infinity();
  Profile profile = Profile::Default;
  std::size_t input_sets = 16;
  std::vector<KnownIssue> known = {};
  // If set, the campaign is guided, and keeps its corpus in this folder.
  std::filesystem::path corpus = {};
  // The percentage of the cores' time that triage may take. If it is not 0, triage also goes on
  // after the last case, for a minute or a tenth of the campaign's time, whichever is longer.
  std::uint64_t triage_share = 40;
  // Called about once a second.
  std::function<void(const Summary&)> progress = [](const Summary&) {};
  // Once it returns true the campaign ends soon, with everything stored.
  std::function<bool()> interrupted = [] { return false; };
};

// Throws CannotTest, or BadInput if it is to be guided and cannot be.
Summary run_campaign(const Rig& rig, const CampaignSettings& settings);

}  // namespace tridiff
