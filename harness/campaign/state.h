// What a campaign of `fuzz` stores in order to be continued.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "harness/triage/executor.h"

namespace tridiff {

// Which of a shard's cases are done. They are numbered from 0 within the shard.
struct ShardProgress {
  std::string origin;  // random, and the same in every copy of the folder
  std::uint64_t next = 0;
  std::set<std::uint64_t> open = {};  // those below `next` that are not done
  double seconds = 0;
  // Each run that has worked on it, by a random name, with the shard's seconds when that run last wrote.
  std::map<std::string, double> runs = {};

  // Whether this is the other, or what further work has made of it.
  bool continues(const ShardProgress& other) const;
};

struct CampaignState {
  std::optional<CampaignConfig> config = {};  // once the known issues have been probed
  std::map<std::uint64_t, ShardProgress> shards = {};
  std::string limits = {};   // on its cases and its time, as its last run had them
  double renewed_after = 0;  // seconds; its time limit counts from there
  // Its failures are all grouped as if they had been triaged one by one, in the order of their cases.
  bool in_order = false;
  bool to_regroup = false;  // that holds only within each of the shards that it was merged from
  std::string build = {};   // of the tridiff that started it
};

std::string campaign_state_text(const CampaignState& state);
// Throws BadInput.
CampaignState parse_campaign_state(std::string_view text);

}  // namespace tridiff
