#include "reports/store.h"

#include <sqlite3.h>

#include <variant>

#include "kernel/error.h"

namespace tridiff {
namespace {

constexpr int kApplicationId = 0x54524446;  // "TRDF"

constexpr const char* kCampaigns = R"(CREATE TABLE IF NOT EXISTS campaigns (
  id INTEGER PRIMARY KEY, started TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')), setup TEXT NOT NULL,
  seconds REAL, cases INTEGER, executions INTEGER, invalid INTEGER, exact_share REAL))";

constexpr const char* kFindings = R"(CREATE TABLE IF NOT EXISTS findings (
  campaign INTEGER NOT NULL REFERENCES campaigns, id TEXT NOT NULL, title TEXT NOT NULL, kind TEXT NOT NULL,
  backend TEXT NOT NULL, status TEXT NOT NULL, count INTEGER NOT NULL, dir TEXT NOT NULL,
  blame TEXT, evidence TEXT, statements INTEGER, failure_rate REAL, PRIMARY KEY (campaign, id)))";

using Cell = std::variant<std::monostate, std::int64_t, double, std::string>;

// Runs one statement, and returns the first column of its first row, if it has one.
std::int64_t execute(sqlite3* database, const std::string& sql, const std::vector<Cell>& cells = {}) {
  sqlite3_stmt* raw = nullptr;
  int code = sqlite3_prepare_v2(database, sql.c_str(), -1, &raw, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(raw, sqlite3_finalize);
  for (int i = 0; code == SQLITE_OK && i < std::ssize(cells); ++i) {
    const Cell& cell = cells[static_cast<std::size_t>(i)];
    if (const auto* integer = std::get_if<std::int64_t>(&cell)) code = sqlite3_bind_int64(raw, i + 1, *integer);
    if (const auto* real = std::get_if<double>(&cell)) code = sqlite3_bind_double(raw, i + 1, *real);
    if (const auto* text = std::get_if<std::string>(&cell))
      code = sqlite3_bind_text(raw, i + 1, text->c_str(), -1, nullptr);
  }
  if (code == SQLITE_OK) code = sqlite3_step(raw);
  if (code == SQLITE_ROW) return sqlite3_column_int64(raw, 0);
  if (code == SQLITE_DONE) return 0;
  const std::string message =
      fmt::format("cannot use {}: {}", sqlite3_db_filename(database, "main"), sqlite3_errmsg(database));
  if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT) throw BadInput("{}; choose another --out", message);
  throw CannotTest("{}", message);
}

}  // namespace

Store::Store(const std::filesystem::path& dir, const std::string& setup)
    : dir_(dir), database_(nullptr, sqlite3_close) {
  std::error_code error;
  std::filesystem::create_directories(dir / "findings", error);
  if (error) throw CannotTest("cannot make the folder {}: {}", dir.string(), error.message());
  const std::string path = dir / "results.db";
  sqlite3* database = nullptr;
  const int code = sqlite3_open(std::filesystem::absolute(path).c_str(), &database);
  database_.reset(database);
  if (code != SQLITE_OK) throw CannotTest("cannot open {}: {}", path, sqlite3_errstr(code));
  sqlite3_busy_timeout(database, 60'000);
  execute(database, "BEGIN IMMEDIATE");
  if (execute(database, "PRAGMA application_id") != kApplicationId &&
      execute(database, "SELECT count(*) FROM sqlite_master") != 0) {
    throw BadInput("{} is not tridiff's; choose another --out", path);
  }
  if (const std::int64_t version = execute(database, "PRAGMA user_version"); version > kStoreVersion) {
    throw BadInput("{} has format version {}, and this tridiff reads up to {}; upgrade tridiff", path, version,
                   kStoreVersion);
  }
  execute(database, fmt::format("PRAGMA application_id = {}", kApplicationId));
  execute(database, fmt::format("PRAGMA user_version = {}", kStoreVersion));
  execute(database, kCampaigns);
  execute(database, kFindings);
  execute(database, "INSERT INTO campaigns (setup) VALUES (?)", {setup});
  campaign_ = sqlite3_last_insert_rowid(database);
  execute(database, "COMMIT");
}

std::filesystem::path Store::make_folder(std::string_view id) const {
  std::filesystem::path folder = dir_ / "findings" / id;
  std::error_code error;
  // An earlier campaign's folder for the same finding stays as it is.
  for (int n = 2; !std::filesystem::create_directory(folder, error); ++n) {
    if (error) throw CannotTest("cannot make the folder {}: {}", folder.string(), error.message());
    folder.replace_filename(fmt::format("{}.{}", id, n));
  }
  return folder;
}

void Store::put(const Finding& finding) {
  std::vector<Cell> cells{campaign_,       finding.id,
                          finding.title,   std::string(name_of(finding.kind)),
                          finding.backend, finding.known ? "known" : "new",
                          finding.count,   finding.dir.lexically_relative(dir_).string()};
  if (finding.blame) {
    cells.insert(cells.end(),
                 {finding.blame->culprit, finding.blame->evidence, finding.statements, finding.failure_rate});
  }
  execute(database_.get(), "INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", cells);
}

void Store::remove(const Finding& finding) {
  execute(database_.get(), "DELETE FROM findings WHERE campaign = ? AND id = ?", {campaign_, finding.id});
  std::error_code ignored;
  std::filesystem::remove_all(finding.dir, ignored);
}

void Store::keep_unconfirmed(const std::filesystem::path& folder) const {
  const std::filesystem::path kept = dir_ / "unconfirmed";
  std::error_code error;
  std::filesystem::create_directories(kept, error);
  std::filesystem::path file = kept / fmt::format("{}.json", folder.filename().string());
  for (int n = 2; std::filesystem::exists(file, error); ++n)
    file.replace_filename(fmt::format("{}-{}.json", folder.filename().string(), n));
  std::filesystem::copy_file(folder / "case.json", file, error);
  if (error) throw CannotTest("cannot write {}: {}", file.string(), error.message());
}

void Store::put(const Summary& summary) {
  sqlite3* const database = database_.get();
  execute(database, "BEGIN IMMEDIATE");
  execute(database,
          "UPDATE campaigns SET seconds = ?, cases = ?, executions = ?, invalid = ?, exact_share = ? WHERE id = ?",
          {summary.seconds, summary.cases, summary.executions, summary.invalid, summary.exact_share(), campaign_});
  for (const Finding& finding : summary.findings) {
    execute(database, "UPDATE findings SET count = ? WHERE campaign = ? AND id = ?",
            {finding.count, campaign_, finding.id});
  }
  execute(database, "COMMIT");
}

}  // namespace tridiff
