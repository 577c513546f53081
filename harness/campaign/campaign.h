// A campaign: generated cases on all cores, with their failures triaged as they come.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>

#include "fuzzers/generator/policy.h"
#include "harness/triage/known.h"

namespace tridiff {

class Executor;

// Makes a campaign's cases in place of the generator.
struct CaseSource {
  std::string identity;  // changes whenever `make` may give other cases
  // The same case for the same arguments, on any number of threads at once. May throw BadInput.
  std::function<Case(std::uint64_t seed, std::uint64_t index)> make;
};

struct CampaignSettings {
  std::filesystem::path out;
  std::uint64_t seed = 0;
  // It ends at whichever comes first. Both count what earlier runs of the campaign did.
  std::uint64_t cases = std::numeric_limits<std::uint64_t>::max();
  double seconds = std::numeric_limits<double>::infinity();
  Profile profile = Profile::Default;
  std::size_t input_sets = 16;
  std::vector<KnownIssue> known = {};
  // If set, the campaign is guided, and keeps its corpus in this folder.
  std::filesystem::path corpus = {};
  // The percentage of the cores' time that triage may take. If it is not 0, triage also goes on after the
  // last case: to its end, or if `seconds` is set for a minute or a tenth of the time, whichever is longer.
  std::uint64_t triage_share = 50;
  // Called about once a second.
  std::function<void(const Summary&)> progress = [](const Summary&) {};
  // Once it returns true the campaign ends soon, with everything stored.
  std::function<bool()> interrupted = [] { return false; };
  // Called with a sentence for the user, such as that a campaign is being continued.
  std::function<void(std::string_view)> say = [](std::string_view) {};
  // Nobody chose the seed, so an unfinished campaign with any other is continued.
  bool any_seed = false;
  std::optional<CaseSource> source = {};
  // It takes only the indices that leave the remainder `shard` - 1 on division by `shards`.
  std::uint64_t shard = 1;
  std::uint64_t shards = 1;
};

// Continues the campaign in `out` that has the same setup, if there is one (docs/campaigns.md).
// Throws CannotTest, or BadInput if it is to be guided and cannot be.
Summary run_campaign(const Testbed& testbed, const CampaignSettings& settings);
Summary run_campaign(Executor& executor, const CampaignSettings& settings);

// Regroups the failures of a merged campaign in `out`, and replays the findings from before it. It runs no new case.
void settle_campaign(Executor& executor, const CampaignSettings& settings, std::int64_t id);

}  // namespace tridiff
