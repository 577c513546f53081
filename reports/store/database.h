// results.db, as the store and its reader share it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "reports/store/campaign.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tridiff {

inline constexpr int kStoreVersion = 3;

// A failure that awaits triage, or that may have to be grouped again. Triage gives the texts their meaning.
struct KeptFailure {
  std::string key;
  std::string state;
  std::string body = {};  // large
};

// Throws BadInput if the file is damaged, and otherwise CannotTest.
class Database {
 public:
  using Cell = std::variant<std::monostate, std::int64_t, double, std::string>;

  // A column that an older format lacks reads as NULL, and NULL as 0 or as no text.
  struct Row {
    sqlite3_stmt* statement;

    bool has(int column) const;
    std::int64_t integer(int column) const;
    double real(int column) const;
    std::string text(int column) const;
  };

  enum class Access : std::uint8_t { Read, Write };
  // A brief campaign lacks its features and a sweep's table, which are large. With ForSite, only tonight's campaigns
  // and the sweeps have them.
  enum class Detail : std::uint8_t { Brief, ForSite, Full };

  // To write, it makes the file if need be, and brings it to the present format.
  Database(const std::filesystem::path& dir, Access access);

  // Runs one statement.
  void run(const std::string& sql, const std::vector<Cell>& cells = {},
           const std::function<void(const Row&)>& each = {}) const;
  // The first column of its last row.
  std::int64_t number(const std::string& sql, const std::vector<Cell>& cells = {}) const;
  // All of what `work` does, or none.
  void transact(const std::function<void()>& work) const;

  // The oldest first.
  std::vector<StoredCampaign> campaigns(Detail detail = Detail::Brief) const;
  // In full. Throws CannotTest if it is gone.
  StoredCampaign campaign(std::int64_t id) const;
  std::vector<KeptFailure> failures(std::int64_t campaign, Detail detail) const;
  // These write one row. The first leaves the campaign's findings alone.
  void put(const StoredCampaign& campaign) const;
  void put(std::int64_t campaign, const Finding& finding) const;

  // A finding's folder, from the way in which it is stored and back.
  std::filesystem::path folder(const std::string& stored) const;
  std::string stored(const std::filesystem::path& folder) const;

 private:
  std::int64_t checked_version() const;
  void migrate() const;
  std::vector<StoredCampaign> select(const std::string& condition, Detail detail) const;

  std::filesystem::path dir_;
  Access access_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace tridiff
