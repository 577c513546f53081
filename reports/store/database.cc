#include "reports/store/database.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>

#include "reports/store/folder_lock.h"
#include "reports/store/history.h"
#include "reports/store/record_json.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr int kApplicationId = 0x54524446;  // "TRDF"

constexpr std::int64_t kOldestVersion = 2;

// The first makes the oldest format, and each of the others leads on to the next. Columns are only ever added, at the
// end, so one reader serves all. A finding's `id` is its key(), and `details` has what lacks a column.
constexpr std::array<const char*, kStoreVersion - kOldestVersion + 1> kMigrations{
    R"(CREATE TABLE campaigns (
  id INTEGER PRIMARY KEY, started TEXT NOT NULL, setup TEXT NOT NULL, seconds REAL, cases INTEGER, executions INTEGER,
  invalid INTEGER, exact_share REAL, updated TEXT, finished INTEGER, details TEXT, features TEXT, state TEXT);
CREATE TABLE findings (
  campaign INTEGER NOT NULL REFERENCES campaigns, id TEXT NOT NULL, title TEXT NOT NULL, kind TEXT NOT NULL,
  backend TEXT NOT NULL, status TEXT NOT NULL, count INTEGER NOT NULL, dir TEXT NOT NULL, blame TEXT, evidence TEXT,
  statements INTEGER, failure_rate REAL, reduce_seconds REAL, limitation INTEGER, upstream TEXT, found_after REAL,
  found_at TEXT, last_at TEXT, PRIMARY KEY (campaign, id));
CREATE TABLE failures (
  campaign INTEGER NOT NULL, key TEXT NOT NULL, state TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (campaign, key));
CREATE TABLE loose_folders (dir TEXT PRIMARY KEY, campaign INTEGER NOT NULL))",
    R"(ALTER TABLE campaigns ADD sweep_table TEXT; ALTER TABLE findings ADD details TEXT;
CREATE INDEX findings_by_dir ON findings (dir))"};

void check(sqlite3* handle, int code, const fs::path& dir) {
  if (code == SQLITE_OK || code == SQLITE_DONE) return;
  std::string message = fmt::format("cannot use {}: {}", (dir / "results.db").string(), sqlite3_errmsg(handle));
  if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT || code == SQLITE_ERROR)
    throw BadInput("{}; choose another folder", message);
  if (code == SQLITE_IOERR) message += "; check the disk, and any quota or limit on the size of files";
  throw CannotTest("{}", message);
}

void read_large_parts(const Database::Row& row, StoredCampaign& campaign) {
  // An ordered object takes quadratic time to fill.
  nlohmann::json::parse(row.text(11)).get_to(campaign.summary.features);
  campaign.table = row.text(13);
}

StoredCampaign campaign_in(const Database::Row& row, Database::Detail detail) {
  StoredCampaign campaign{.id = row.integer(0), .started = row.text(1), .updated = row.text(8)};
  read_setup(Json::parse(row.text(2)), campaign);
  Summary& summary = campaign.summary;
  summary.seconds = row.real(3);
  summary.cases = row.integer(4);
  summary.executions = row.integer(5);
  summary.invalid = row.integer(6);
  campaign.finished = row.integer(9) != 0;
  read_details(Json::parse(row.text(10)), campaign);
  campaign.state = row.text(12);
  if (detail == Database::Detail::Full) read_large_parts(row, campaign);
  return campaign;
}

// Format 2 has no details. There, only an id says that a finding is raw, and a campaign that varied the user's cases
// may have kept their data.
Finding finding_in(const Database::Row& row, const StoredCampaign& campaign) {
  Finding finding = row.has(18) ? parse_finding(Json::parse(row.text(18))) : Finding();
  if (!finding.difference) finding.id = row.text(1);
  if (!row.has(18)) {
    finding.is_raw = finding.id.find("-raw-") != std::string::npos;
    finding.withheld = !campaign.setup.source.empty();
  }
  finding.title = row.text(2);
  finding.kind = parse_failure_kind(row.text(3));
  finding.backend = row.text(4);
  finding.known = row.text(5) == "known";
  finding.count = row.integer(6);
  if (row.has(8)) {
    finding.blame = {row.text(8), row.text(9), finding.blame.value_or(Blame()).stage};
    finding.statements = static_cast<int>(row.integer(10));
    finding.failure_rate = row.real(11);
  }
  finding.reduce_seconds = row.real(12);
  finding.limitation = row.integer(13) != 0;
  finding.upstream = row.text(14);
  finding.found_after = row.real(15);
  finding.found_at = row.text(16);
  finding.last_at = row.text(17);
  if (finding.found_at.empty()) finding.found_at = finding.last_at = campaign.started;
  return finding;
}

}  // namespace

bool Database::Row::has(int column) const {
  return column < sqlite3_column_count(statement) && sqlite3_column_type(statement, column) != SQLITE_NULL;
}

std::int64_t Database::Row::integer(int column) const {
  return has(column) ? sqlite3_column_int64(statement, column) : 0;
}

double Database::Row::real(int column) const { return has(column) ? sqlite3_column_double(statement, column) : 0; }

std::string Database::Row::text(int column) const {
  if (!has(column)) return {};
  const auto* const first = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
  return {first, static_cast<std::size_t>(sqlite3_column_bytes(statement, column))};
}

Database::Database(const fs::path& dir, Access access) : dir_(dir), access_(access), handle_(nullptr, sqlite3_close) {
  const fs::path path = path_inside(dir, "results.db");
  if (access == Access::Read && !fs::is_regular_file(path))
    throw BadInput("{} holds no results: there is no {}", dir.string(), path.string());
  // A reader too may have to undo what a killed writer left half done. Without locks it could not tell that writer
  // from a live one.
  const bool has_locks = has_file_locks(dir);
  const int flags = access == Access::Write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE
                    : has_locks             ? SQLITE_OPEN_READWRITE
                                            : SQLITE_OPEN_READONLY;
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(fs::absolute(path).c_str(), &handle, flags, has_locks ? nullptr : "unix-none");
  handle_.reset(handle);
  check(handle, code, dir);
  sqlite3_busy_timeout(handle, 60'000);
  // The file may have been downloaded, and ours has no triggers and no views.
  for (const int option : {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW})
    sqlite3_db_config(handle, option, 0, nullptr);
  run("PRAGMA synchronous = EXTRA");
  transact([&] {
    if (access == Access::Write) migrate();
    if (checked_version() == 0) throw BadInput("{} holds no results: {} is empty", dir.string(), path.string());
  });
}

std::int64_t Database::checked_version() const {
  const std::string path = dir_ / "results.db";
  if (number("PRAGMA application_id") != kApplicationId) {
    if (number("SELECT count(*) FROM sqlite_master") == 0) return 0;
    throw BadInput("{} is not tridiff's; choose another folder", path);
  }
  const std::int64_t version = number("PRAGMA user_version");
  if (version < kOldestVersion || version > kStoreVersion) {
    throw BadInput("{} has format version {}, and this tridiff reads {} to {}; {}", path, version, kOldestVersion,
                   kStoreVersion, version < kOldestVersion ? "choose another folder" : "upgrade tridiff");
  }
  return version;
}

void Database::migrate() const {
  for (std::int64_t version = std::max(checked_version() + 1, kOldestVersion); version <= kStoreVersion; ++version) {
    const std::string script =
        fmt::format("{}; PRAGMA application_id = {}; PRAGMA user_version = {}",
                    kMigrations.at(static_cast<std::size_t>(version - kOldestVersion)), kApplicationId, version);
    check(handle_.get(), sqlite3_exec(handle_.get(), script.c_str(), nullptr, nullptr, nullptr), dir_);
  }
}

void Database::run(const std::string& sql, const std::vector<Cell>& cells,
                   const std::function<void(const Row&)>& each) const {
  sqlite3_stmt* raw = nullptr;
  int code = sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &raw, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(raw, sqlite3_finalize);
  for (int i = 0; code == SQLITE_OK && i < std::ssize(cells); ++i) {
    const Cell& cell = cells[static_cast<std::size_t>(i)];
    if (const auto* integer = std::get_if<std::int64_t>(&cell)) code = sqlite3_bind_int64(raw, i + 1, *integer);
    if (const auto* real = std::get_if<double>(&cell)) code = sqlite3_bind_double(raw, i + 1, *real);
    if (const auto* text = std::get_if<std::string>(&cell))
      code = sqlite3_bind_text64(raw, i + 1, text->c_str(), text->size(), nullptr, SQLITE_UTF8);
  }
  check(handle_.get(), code, dir_);
  while ((code = sqlite3_step(raw)) == SQLITE_ROW) {
    if (each) each({raw});
  }
  check(handle_.get(), code, dir_);
}

std::int64_t Database::number(const std::string& sql, const std::vector<Cell>& cells) const {
  std::int64_t value = 0;
  run(sql, cells, [&](const Row& row) { value = row.integer(0); });
  return value;
}

void Database::transact(const std::function<void()>& work) const {
  if (sqlite3_get_autocommit(handle_.get()) == 0) {  // within another
    work();
    return;
  }
  run(access_ == Access::Write ? "BEGIN IMMEDIATE" : "BEGIN");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

fs::path Database::folder(const std::string& stored) const {
  // These folders are copied and removed, so a database from elsewhere must not name any other.
  const std::vector<std::string_view> names = split(stored, "/");
  const bool is_gates = names.size() == 3 && names[0].starts_with("findings-");
  if ((!is_gates && (names.size() != 2 || names[0] != "findings")) || stored.ends_with('/') ||
      stored.find('\0') != std::string::npos ||
      std::ranges::any_of(names, [](std::string_view name) { return name == "." || name == ".."; })) {
    throw BadInput("{} is damaged: '{:.80}' is not a finding's folder", (dir_ / "results.db").string(), stored);
  }
  return path_inside(dir_, fs::path(stored).parent_path()) / names.back();
}

std::string Database::stored(const fs::path& folder) const { return folder.lexically_relative(dir_); }

std::vector<StoredCampaign> Database::select(const std::string& condition, Detail detail) const {
  std::vector<StoredCampaign> all;
  try {
    transact([&] {
      run(fmt::format("SELECT * FROM campaigns WHERE {} ORDER BY started, id", condition), {},
          [&](const Row& row) { all.push_back(campaign_in(row, detail)); });
      for (StoredCampaign& campaign : all) {
        run("SELECT * FROM findings WHERE campaign = ?", {campaign.id}, [&](const Row& row) {
          campaign.summary.findings.push_back(finding_in(row, campaign));
          campaign.summary.findings.back().dir = folder(row.text(7));
        });
        campaign.summary.sort_findings();
      }
      if (detail != Detail::ForSite) return;
      mark_tonight(all);
      for (StoredCampaign& each : all) {
        if (each.tonight || each.setup.command == CommandName::Sweep)
          run("SELECT * FROM campaigns WHERE id = ?", {each.id}, [&](const Row& row) { read_large_parts(row, each); });
      }
    });
  } catch (const Json::exception& error) {
    throw BadInput("{} is damaged: {}", (dir_ / "results.db").string(), error.what());
  }
  return all;
}

std::vector<StoredCampaign> Database::campaigns(Detail detail) const {
  std::vector<StoredCampaign> all = select("1", detail);
  mark_tonight(all);
  return all;
}

StoredCampaign Database::campaign(std::int64_t id) const {
  std::vector<StoredCampaign> found = select(fmt::format("id = {}", id), Detail::Full);
  if (found.empty()) throw CannotTest("another merge has changed {} meanwhile; try again", dir_.string());
  return std::move(found.front());
}

std::vector<KeptFailure> Database::failures(std::int64_t campaign, Detail detail) const {
  std::vector<KeptFailure> failures;
  run(fmt::format("SELECT key, state{} FROM failures WHERE campaign = ?", detail == Detail::Full ? ", body" : ""),
      {campaign}, [&](const Row& row) { failures.push_back({row.text(0), row.text(1), row.text(2)}); });
  return failures;
}

void Database::put(const StoredCampaign& campaign) const {
  const Summary& summary = campaign.summary;
  run("INSERT OR REPLACE INTO campaigns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {campaign.id, campaign.started, setup_text(campaign), summary.seconds, summary.cases, summary.executions,
       summary.invalid, summary.exact_share(), campaign.updated, campaign.finished ? 1 : 0,
       json_text(details_json(campaign)),
       nlohmann::json(summary.features).dump(-1, ' ', false, Json::error_handler_t::replace), campaign.state,
       campaign.table});
}

void Database::put(std::int64_t campaign, const Finding& finding) const {
  const auto triaged = [&](Cell cell) { return finding.blame ? std::move(cell) : Cell(); };
  const Blame blame = finding.blame.value_or(Blame());
  Json details = finding_json(finding);
  details.erase("dir");
  run("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {campaign, finding.key(), finding.title, std::string(name_of(finding.kind)), finding.backend,
       finding.known ? "known" : "new", finding.count, stored(finding.dir), triaged(blame.culprit),
       triaged(blame.evidence), triaged(finding.statements), triaged(finding.failure_rate),
       triaged(finding.reduce_seconds), finding.limitation ? 1 : 0, finding.upstream, finding.found_after,
       finding.found_at, finding.last_at, json_text(details)});
}

}  // namespace tridiff
