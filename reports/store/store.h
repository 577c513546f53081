// Writing a results folder: results.db, and a folder for each finding. docs/results.md describes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "reports/store/database.h"
#include "support/process.h"

namespace tridiff {

// As 2026-01-31T22:00:00Z.
std::string utc_now();

// What a folder holds, by path below it.
using Files = std::map<std::string, std::string>;

// Its plain files. A folder that is not there has none.
Files read_files(const std::filesystem::path& folder);

// What has happened in a campaign since it was last stored, beyond what its summary shows.
struct Changes {
  std::map<std::string, Files> folders = {};  // all that each should hold, by its finding's id
  // By key. One without a state is dropped, and one without a body keeps the one that it has.
  std::map<std::string, KeptFailure> failures = {};
  Files others = {};  // by path below the results folder
};

// Writes one campaign, while other processes may write others in the same folder. Every write is on disk
// when it returns, and one that is cut short leaves the campaign as it was. Not for several threads at
// once. Throws BadInput for a database that is not ours, or CannotTest.
class Store {
 public:
  // Clears away what killed runs left. No other can open the folder until the first commit, so that two
  // runs never both start the same campaign.
  explicit Store(const std::filesystem::path& dir);
  // Starts a campaign that cannot be continued. `setup` is JSON that says what its cases depend on.
  Store(const std::filesystem::path& dir, const std::string& setup);

  // Without their features.
  std::vector<StoredCampaign> campaigns() const { return database_.campaigns(0); }
  // Takes over a campaign, unless a live run has it. The next commit replaces all that were taken.
  std::optional<StoredCampaign> take(std::int64_t id);
  // Stores the campaign with exactly these findings. It fills in the campaign's id if that is 0, and each
  // finding's `dir`; one that names a folder elsewhere gets a copy of it.
  void commit(StoredCampaign& campaign, const Changes& changes = {});
  // The campaign's kept failures without their bodies, and the body of one.
  std::vector<KeptFailure> failures() const;
  std::string failure_body(const std::string& key) const;

  // For a campaign that was started with its setup.
  // A new, empty folder for a finding.
  std::filesystem::path make_folder(std::string_view id);
  void put(const Finding& finding);
  // Stores the totals and the findings, and ends the campaign.
  void put(Summary summary);

 private:
  void tidy();
  std::filesystem::path reserve_folder(std::string_view id);
  void fill_folders(std::vector<Finding>& findings, const Changes& changes);
  void write_finding(const Finding& finding) const;
  void write_failures(const Changes& changes) const;
  void remove_loose_folders(std::int64_t campaign);

  std::filesystem::path dir_;
  FileDescriptor locks_;  // byte 0 for opening the folder, and one for each campaign that is being written
  Database database_;
  std::int64_t id_ = 0;
  std::set<std::int64_t> taken_;
  std::map<std::string, Finding> stored_;    // by id
  std::set<std::filesystem::path> folders_;  // that are ours
  StoredCampaign plain_;                     // if it was started with its setup
};

}  // namespace tridiff
