// A results folder: results.db, and a folder for each finding. docs/results.md describes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "reports/finding.h"

struct sqlite3;

namespace tridiff {

inline constexpr int kStoreVersion = 1;

// Every write is on disk when it returns. Not for several threads at once. Throws CannotTest.
class Store {
 public:
  // Starts a new campaign in the folder, and keeps those that are there. `setup` is JSON that says
  // what the campaign's cases depend on.
  Store(const std::filesystem::path& dir, const std::string& setup);

  // A new, empty folder for a finding.
  std::filesystem::path make_folder(std::string_view id) const;
  void put(const Finding& finding);
  // Forgets a finding that turned out to be another's duplicate, and removes its folder.
  void remove(const Finding& finding);
  // Copies the case of a finding that did not recur into unconfirmed/, since it may be a rare one.
  void keep_unconfirmed(const std::filesystem::path& folder) const;
  // Stores the totals, and the counts of its findings.
  void put(const Summary& summary);

 private:
  std::filesystem::path dir_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::int64_t campaign_ = 0;
};

}  // namespace tridiff
