// Reading a results folder, which a campaign may be writing meanwhile, and the history of each of its findings.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reports/store/conclusion.h"
#include "reports/store/database.h"

namespace tridiff {

struct Sighting {
  std::int64_t campaign = 0;
  std::string time;
  std::string triton;
  std::string fingerprint;
};

enum class Standing : std::uint8_t {
  New,        // seen tonight, and never before
  Returned,   // seen or replayed as failing tonight, after it was fixed
  Recurring,  // seen before, and tonight too
  Unseen,     // not met tonight, and nothing shows that it is gone
  Fixed,      // its case was replayed after it was last seen, and passed
};

// "new", "returned", "recurring", "unseen" or "fixed".
std::string_view name_of(Standing standing);

struct FindingHistory {
  // As the latest campaign that triaged it has it, else the latest that met it. `count` is
  // tonight's, which may be 0. `known` says whether it is a known issue, whatever its standing.
  Finding finding;
  Standing standing = Standing::New;
  Sighting first;
  Sighting last;                       // in a campaign's own cases, or in a replay
  std::int64_t total = 0;              // of cases, in all campaigns
  std::optional<Sighting> fixed = {};  // if Fixed: where its case first passed
  bool fixed_tonight = false;
  // It is no known issue, it was last seen on a toolchain that is tested tonight, and nothing shows that it is gone.
  bool is_open = false;
};

// Sets `tonight` in the campaign of each command that wrote last, in those that overlapped or were merged with it,
// and in the latest run of each of its other shards.
void mark_tonight(std::vector<StoredCampaign>& campaigns);

// One for each id, leaving out gates. Known issues come last; before that by standing, with the triaged and the
// frequent first.
std::vector<FindingHistory> history_of(std::span<const StoredCampaign> campaigns);

struct StoredResults {
  std::vector<StoredCampaign> campaigns;  // the oldest first
  std::vector<FindingHistory> findings;   // as from history_of()

  std::vector<const StoredCampaign*> tonight() const;
  // Of tonight's campaigns, and of the findings that are still open.
  Conclusion conclusion() const;
};

// Reads every format, and changes nothing. Each finding's `dir` begins with `dir`. Throws BadInput
// if the folder has no results, or damaged ones, or ones of a later format.
StoredResults read_results(const std::filesystem::path& dir, Database::Detail detail = Database::Detail::Full);

// The campaigns' counts and findings together. They take as long as the longest, since shards run side by side.
Summary sum_of(std::span<const StoredCampaign* const> campaigns);

}  // namespace tridiff
