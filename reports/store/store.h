// Writing a results folder: results.db, and a folder for each finding. docs/campaigns.md describes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "reports/store/database.h"
#include "reports/store/folder_lock.h"

namespace tridiff {

// What a folder holds, by path below it.
using Files = std::map<std::string, std::string>;

// Its plain files. A folder that is not there has none.
Files read_files(const std::filesystem::path& folder);
// They are on disk when it returns. Throws BadInput for a name that leads out of the folder.
void write_files(const std::filesystem::path& folder, const Files& files);

// What has happened in a campaign since it was last stored, beyond what its summary shows.
struct Changes {
  std::map<std::string, Files> folders = {};  // all that each should hold, by its finding's key
  // By key. One without a state is dropped, and one without a body keeps the one that it has.
  std::map<std::string, KeptFailure> failures = {};
  Files others = {};  // by path below the results folder
};

// Writes one campaign at a time, while other processes may write others in the same folder. Every write is on disk
// when it returns, and one that is cut short leaves the campaign as it was. Not for several threads at
// once. Throws BadInput for a database that is not ours, or CannotTest.
class Store {
 public:
  // Clears away what killed runs left.
  explicit Store(const std::filesystem::path& dir);

  const std::filesystem::path& dir() const { return dir_; }
  const Database& database() const { return database_; }

  // Stores that a run of the command is starting. Unless its campaign replaces that entry, the folder's latest run is
  // one that tested nothing.
  void begin(CommandName command);
  // Says why that run ended without a campaign, or drops its entry if `reason` is empty. Does nothing after a commit.
  void abandon(const std::string& reason);

  // Keeps other runs from choosing a campaign until the next commit, so that two never both start the same.
  void lock_choice() const;
  // Takes over a campaign, unless a live run has it. The next commit replaces all that were taken.
  std::optional<StoredCampaign> take(std::int64_t id);
  // Stores the campaign with exactly these findings. It fills in the campaign's id if that is 0, and each
  // finding's `dir`; one that names a folder elsewhere gets a copy of it.
  void commit(StoredCampaign& campaign, const Changes& changes = {});
  // Lets go of the campaign, so that the next commit is of another.
  void release();

  // Of one of the campaign's kept failures.
  std::string failure_body(const std::string& key) const;

 private:
  void tidy();
  std::filesystem::path parent_folder(const Finding& finding);
  std::filesystem::path reserve_folder(const Finding& finding);
  void fill_folders(std::vector<Finding>& findings, const Changes& changes);
  void write_failures(const Changes& changes) const;
  void remove_loose_folders(std::int64_t campaign);

  std::filesystem::path dir_;
  FolderLock locks_;  // number 0 for choosing a campaign, and the id of each campaign that is being written
  Database database_;
  std::optional<StoredCampaign> attempt_;  // from begin() to the next commit
  std::int64_t clock_shift_ = 0;           // for the campaign that replaces it
  std::int64_t id_ = 0;
  std::set<std::int64_t> taken_;
  std::map<std::string, Finding> stored_;          // by key
  std::set<std::filesystem::path> folders_;        // that are ours
  std::filesystem::path gate_folder_;              // findings-N
  std::map<std::filesystem::path, int> suffixes_;  // the last that was tried for each name of a folder
};

}  // namespace tridiff
