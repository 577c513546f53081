#include "reports/store/database.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <set>

#include "support/error.h"
#include "support/json.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr int kApplicationId = 0x54524446;  // "TRDF"

// Each leads from one format to the next. Columns are only ever added, at the end, so one reader serves all.
constexpr std::array<const char*, kStoreVersion> kMigrations{
    R"(CREATE TABLE campaigns (
  id INTEGER PRIMARY KEY, started TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')), setup TEXT NOT NULL,
  seconds REAL, cases INTEGER, executions INTEGER, invalid INTEGER, exact_share REAL);
CREATE TABLE findings (
  campaign INTEGER NOT NULL REFERENCES campaigns, id TEXT NOT NULL, title TEXT NOT NULL, kind TEXT NOT NULL,
  backend TEXT NOT NULL, status TEXT NOT NULL, count INTEGER NOT NULL, dir TEXT NOT NULL,
  blame TEXT, evidence TEXT, statements INTEGER, failure_rate REAL, PRIMARY KEY (campaign, id)))",
    R"(ALTER TABLE campaigns ADD updated TEXT; ALTER TABLE campaigns ADD finished INTEGER;
ALTER TABLE campaigns ADD details TEXT; ALTER TABLE campaigns ADD features TEXT; ALTER TABLE campaigns ADD state TEXT;
ALTER TABLE findings ADD reduce_seconds REAL; ALTER TABLE findings ADD limitation INTEGER;
ALTER TABLE findings ADD upstream TEXT; ALTER TABLE findings ADD found_after REAL;
ALTER TABLE findings ADD found_at TEXT; ALTER TABLE findings ADD last_at TEXT;
CREATE TABLE failures (
  campaign INTEGER NOT NULL, key TEXT NOT NULL, state TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (campaign, key));
CREATE TABLE loose_folders (dir TEXT PRIMARY KEY, campaign INTEGER NOT NULL))"};

// Those that have no column of their own.
constexpr std::array<std::pair<const char*, std::int64_t Summary::*>, 5> kCounts{
    {{"trapped", &Summary::trapped},
     {"unconfirmed", &Summary::unconfirmed},
     {"compiled", &Summary::compiled},
     {"written", &Summary::written},
     {"tight", &Summary::tight}}};

void check(sqlite3* handle, int code, const fs::path& dir) {
  if (code == SQLITE_OK || code == SQLITE_DONE) return;
  std::string message = fmt::format("cannot use {}: {}", (dir / "results.db").string(), sqlite3_errmsg(handle));
  if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT || code == SQLITE_ERROR)
    throw BadInput("{}; choose another folder", message);
  if (code == SQLITE_IOERR) message += "; check the disk, and any quota or limit on the size of files";
  throw CannotTest("{}", message);
}

void read_setup(StoredCampaign& campaign) {
  const Json setup = Json::parse(campaign.setup);
  campaign.command = setup.value("command", "fuzz");
  campaign.fingerprint = setup.value("fingerprint", "");
  campaign.profile = setup.value("profile", "");
  campaign.guided = setup.value("guided", false);
  const Json target = setup.value("target", Json(""));
  campaign.target = target.is_object() ? target.at("name") : target;
  campaign.summary.seed = setup.value("seed", std::uint64_t{0});
  campaign.summary.triton = setup.value("triton", "");
  campaign.summary.device = setup.value("device", "");
  campaign.summary.backends = setup.value("backends", std::vector<std::string>());
}

std::string details_text(const StoredCampaign& campaign) {
  const Summary& summary = campaign.summary;
  Json details{{"identity", campaign.identity}, {"shards", campaign.shards},   {"shard_count", campaign.shard_count},
               {"renewed", campaign.renewed},   {"replays", campaign.replays}, {"device", summary.device},
               {"skips", summary.skips},        {"fixed", summary.fixed},      {"samples", Json::array()}};
  for (const auto& [name, count] : kCounts) details[name] = summary.*count;
  if (!campaign.night.empty()) details["night"] = campaign.night;
  if (summary.corpus) details["corpus"] = *summary.corpus;
  for (const Checkpoint& at : campaign.samples)
    details["samples"].push_back({at.seconds, at.cases, at.executions, at.findings});
  return json_text(details);
}

void read_details(StoredCampaign& campaign, const std::string& text) {
  Summary& summary = campaign.summary;
  // An ordered object takes quadratic time to fill.
  const auto details = nlohmann::json::parse(text);
  details.at("identity").get_to(campaign.identity);
  details.at("shards").get_to(campaign.shards);
  details.at("shard_count").get_to(campaign.shard_count);
  details.at("renewed").get_to(campaign.renewed);
  details.at("replays").get_to(campaign.replays);
  details.at("device").get_to(summary.device);
  details.at("skips").get_to(summary.skips);
  details.at("fixed").get_to(summary.fixed);
  for (const auto& [name, count] : kCounts) summary.*count = details.at(name);
  campaign.night = details.value("night", "");
  if (details.contains("corpus")) summary.corpus = details["corpus"].get<std::int64_t>();
  for (const auto& at : details.at("samples")) campaign.samples.push_back({at.at(0), at.at(1), at.at(2), at.at(3)});
}

StoredCampaign campaign_in(const Database::Row& row, bool with_features) {
  StoredCampaign campaign;
  campaign.id = row.integer(0);
  campaign.started = row.text(1);
  campaign.setup = row.text(2);
  read_setup(campaign);
  Summary& summary = campaign.summary;
  summary.seconds = row.real(3);
  summary.cases = row.integer(4);
  summary.executions = row.integer(5);
  summary.invalid = row.integer(6);
  if (!row.has(8)) {  // written in format 1
    campaign.updated = campaign.started;
    campaign.shards = {1};
    summary.written = row.has(7) ? std::int64_t{1} << 40 : 0;
    summary.tight = static_cast<std::int64_t>(row.real(7) * static_cast<double>(summary.written));
    return campaign;
  }
  campaign.updated = row.text(8);
  campaign.finished = row.integer(9) != 0;
  read_details(campaign, row.text(10));
  if (with_features) nlohmann::json::parse(row.text(11)).get_to(summary.features);
  campaign.state = row.text(12);
  return campaign;
}

Finding finding_in(const Database::Row& row, const StoredCampaign& campaign) {
  Finding finding{.id = row.text(1),
                  .title = row.text(2),
                  .kind = parse_failure_kind(row.text(3)),
                  .backend = row.text(4),
                  .known = row.text(5) == "known",
                  .count = row.integer(6),
                  .reduce_seconds = row.real(12),
                  .limitation = row.integer(13) != 0,
                  .upstream = row.text(14),
                  .found_after = row.has(15) ? row.real(15) : campaign.summary.seconds,
                  .found_at = row.text(16),
                  .last_at = row.text(17)};
  if (finding.found_at.empty()) finding.found_at = finding.last_at = campaign.started;
  if (row.has(8)) {
    finding.blame = {row.text(8), row.text(9)};
    finding.statements = static_cast<int>(row.integer(10));
    finding.failure_rate = row.real(11);
  }
  return finding;
}

// Tonight's are the one of each command that wrote last, those that overlapped or were merged with it, and the
// latest run of each of its other shards.
void mark_tonight(std::vector<StoredCampaign>& campaigns) {
  std::vector<StoredCampaign*> order;  // the latest first
  order.reserve(campaigns.size());
  for (StoredCampaign& each : campaigns) order.push_back(&each);
  std::ranges::sort(order, std::greater(), [](const StoredCampaign* each) { return std::pair(each->updated, each); });
  std::map<std::string, const StoredCampaign*> latest;
  std::set<std::uint64_t> shards;
  for (StoredCampaign* each : order) {
    const StoredCampaign& last = *latest.emplace(each->command, each).first->second;
    bool sibling = each->shard_count > 1 && each->identity == last.identity && each->summary.seed == last.summary.seed;
    if (sibling) {
      sibling = std::ranges::none_of(each->shards, [&](std::uint64_t shard) { return shards.contains(shard); });
      shards.insert(each->shards.begin(), each->shards.end());
    }
    each->tonight = each == &last || sibling || (!each->night.empty() && each->night == last.night) ||
                    each->updated > std::max(last.started, last.renewed);
  }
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
  const fs::path path = dir / "results.db";
  if (access == Access::Read && !fs::is_regular_file(path))
    throw BadInput("{} holds no results: there is no {}", dir.string(), path.string());
  // A reader too may have to undo what a killed writer left half done.
  const int flags = SQLITE_OPEN_READWRITE | (access == Access::Write ? SQLITE_OPEN_CREATE : 0);
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(fs::absolute(path).c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  check(handle, code, dir);
  sqlite3_busy_timeout(handle, 60'000);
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
  if (version < 1 || version > kStoreVersion) {
    throw BadInput("{} has format version {}, and this tridiff reads up to {}; upgrade tridiff", path, version,
                   kStoreVersion);
  }
  return version;
}

void Database::migrate() const {
  for (auto version = static_cast<std::size_t>(checked_version()); version < kMigrations.size(); ++version) {
    const std::string script = fmt::format("{}; PRAGMA application_id = {}; PRAGMA user_version = {}",
                                           kMigrations.at(version), kApplicationId, version + 1);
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
  const fs::path name = fs::path(stored).filename();
  if (stored != "findings/" + name.string() || name.empty() || name == "." || name == ".." ||
      stored.find('\0') != std::string::npos) {
    throw BadInput("{} is damaged: '{:.80}' is not a finding's folder", (dir_ / "results.db").string(), stored);
  }
  return dir_ / stored;
}

std::string Database::stored(const fs::path& folder) { return "findings/" + folder.filename().string(); }

std::vector<StoredCampaign> Database::campaigns(std::optional<std::int64_t> in_full) const {
  std::vector<StoredCampaign> all;
  try {
    transact([&] {
      run("SELECT * FROM campaigns ORDER BY started, id", {},
          [&](const Row& row) { all.push_back(campaign_in(row, !in_full || *in_full == row.integer(0))); });
      for (StoredCampaign& campaign : all) {
        run("SELECT * FROM findings WHERE campaign = ?", {campaign.id}, [&](const Row& row) {
          campaign.summary.findings.push_back(finding_in(row, campaign));
          campaign.summary.findings.back().dir = folder(row.text(7));
        });
      }
    });
  } catch (const Json::exception& error) {
    throw BadInput("{} is damaged: {}", (dir_ / "results.db").string(), error.what());
  }
  for (StoredCampaign& campaign : all) campaign.summary.sort_findings();
  mark_tonight(all);
  return all;
}

StoredCampaign Database::campaign(std::int64_t id) const {
  std::vector<StoredCampaign> all = campaigns(id);
  const auto found = std::ranges::find(all, id, &StoredCampaign::id);
  if (found == all.end()) throw CannotTest("another merge has changed {} meanwhile; try again", dir_.string());
  return std::move(*found);
}

void Database::put(const StoredCampaign& campaign) const {
  const Summary& summary = campaign.summary;
  run("INSERT OR REPLACE INTO campaigns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {campaign.id, campaign.started, campaign.setup, summary.seconds, summary.cases, summary.executions,
       summary.invalid, summary.exact_share(), campaign.updated, campaign.finished ? 1 : 0, details_text(campaign),
       nlohmann::json(summary.features).dump(-1, ' ', false, Json::error_handler_t::replace), campaign.state});
}

void Database::put(std::int64_t campaign, const Finding& finding) const {
  const auto triaged = [&](Cell cell) { return finding.blame ? std::move(cell) : Cell(); };
  const Blame blame = finding.blame.value_or(Blame());
  run("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {campaign, finding.id, finding.title, std::string(name_of(finding.kind)), finding.backend,
       finding.known ? "known" : "new", finding.count, stored(finding.dir), triaged(blame.culprit),
       triaged(blame.evidence), triaged(finding.statements), triaged(finding.failure_rate),
       triaged(finding.reduce_seconds), finding.limitation ? 1 : 0, finding.upstream, finding.found_after,
       finding.found_at, finding.last_at});
}

}  // namespace tridiff
