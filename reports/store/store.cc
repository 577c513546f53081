#include "reports/store/store.h"

#include <algorithm>

#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;
constexpr std::int64_t kChoice = 0;

std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code absent;
  if (fs::is_symlink(folder, absent)) return paths;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (entry.is_regular_file() && !entry.is_symlink()) paths.push_back(entry);
  }
  return paths;
}

// Those of write_file(), which are named NAME.THREAD.part.
void remove_half_written(const fs::path& folder, std::string_view prefix = {}) {
  std::error_code ignored;
  if (fs::is_symlink(folder, ignored)) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& path = entry.path();
    if (path.extension() == ".part" && path.filename().string().starts_with(prefix)) fs::remove(path, ignored);
  }
}

}  // namespace

void write_files(const fs::path& folder, const Files& files) {
  for (const auto& [name, text] : files) {
    const fs::path path = path_inside(folder, name);
    make_folders(path.parent_path());
    write_synced(path, text);
  }
}

Files read_files(const fs::path& folder) {
  Files files;
  for (const fs::path& path : files_below(folder))
    files[path.lexically_relative(folder)] = read_file(path, kMaxFileBytes);
  return files;
}

Store::Store(const fs::path& dir) : dir_(dir), locks_(dir), database_(dir, Database::Access::Write) {
  lock_choice();
  tidy();
  locks_.unlock(kChoice);
}

void Store::lock_choice() const { locks_.lock(kChoice); }

void Store::begin(CommandName command) {
  const std::string now = utc_now();
  StoredCampaign attempt{.setup = {command}, .started = now, .updated = now, .finished = false};
  if (command == CommandName::Gate) attempt.gate.emplace();
  if (command != CommandName::Gate) make_folders(path_inside(dir_, "findings"));
  // A clock that is behind an earlier run's must not make this run look old.
  const std::int64_t ahead =
      database_.number(
          "SELECT max(strftime('%s', updated) + coalesce(json_extract(details, '$.clock_shift'), 0)) FROM campaigns") -
      seconds_of(now);
  attempt.clock_shift = clock_shift_ = ahead > 0 ? ahead + 1 : 0;
  commit(attempt);
  attempt_ = std::move(attempt);
}

void Store::abandon(const std::string& reason) {
  if (!attempt_) return;
  attempt_->summary.obstacles = {reason};
  attempt_->updated = utc_now();
  if (reason.empty()) {
    database_.run("DELETE FROM campaigns WHERE id = ?", {attempt_->id});
  } else {
    database_.put(*attempt_);
  }
  attempt_.reset();
}

void Store::tidy() {
  std::vector<std::int64_t> unfinished;
  database_.run("SELECT id FROM campaigns WHERE NOT finished UNION SELECT campaign FROM loose_folders", {},
                [&](const Database::Row& row) { unfinished.push_back(row.integer(0)); });
  bool alone = true;
  for (const std::int64_t campaign : unfinished) {
    if (campaign <= kChoice || !locks_.try_lock(campaign)) {
      alone = false;
      continue;
    }
    remove_loose_folders(campaign);
    database_.run("SELECT dir FROM findings WHERE campaign = ?", {campaign}, [&](const Database::Row& row) {
      const fs::path folder = database_.folder(row.text(0));
      remove_half_written(folder);
      if (!fs::is_symlink(folder)) remove_half_written(folder / "ir");
    });
    locks_.unlock(campaign);
  }
  if (!alone || unfinished.empty()) return;
  remove_half_written(dir_, "invalid-");
  for (const char* const shared : {"unconfirmed", "corpus"}) remove_half_written(dir_ / shared);
}

void Store::remove_loose_folders(std::int64_t campaign) {
  bool any = false;
  database_.run("SELECT dir FROM loose_folders WHERE campaign = ?", {campaign}, [&](const Database::Row& row) {
    std::error_code ignored;
    fs::remove_all(database_.folder(row.text(0)), ignored);
    any = true;
  });
  if (any) database_.run("DELETE FROM loose_folders WHERE campaign = ?", {campaign});
}

std::optional<StoredCampaign> Store::take(std::int64_t id) {
  if (!locks_.try_lock(id)) return {};
  StoredCampaign campaign = database_.campaign(id);
  id_ = id;
  taken_.insert(id);
  for (const Finding& finding : campaign.summary.findings) {
    stored_.emplace(finding.key(), finding);
    folders_.insert(finding.dir);
  }
  return campaign;
}

// Each gate has a folder of its own, since an earlier one's findings may even be its cases.
fs::path Store::parent_folder(const Finding& finding) {
  if (!finding.difference) return "findings";
  for (int n = 1; gate_folder_.empty(); ++n) {
    const fs::path name = fmt::format("findings-{}", n);
    if (fs::exists(fs::symlink_status(dir_ / name))) continue;
    make_folders(dir_ / name);
    gate_folder_ = name;
  }
  return gate_folder_ / name_of(finding.difference->change);
}

// It is loose until a finding's row names it, so a run that is killed before that leaves nothing for long.
fs::path Store::reserve_folder(const Finding& finding) {
  constexpr std::size_t kLongestName = 200;
  std::string name = finding.id.substr(0, kLongestName);
  std::ranges::replace(name, '/', '-');
  const fs::path plain = database_.folder(parent_folder(finding) / name);
  const auto is_used = [&](const fs::path& folder) {
    return fs::exists(fs::symlink_status(folder)) ||
           database_.number(
               "SELECT count(*) FROM (SELECT dir FROM loose_folders UNION ALL SELECT dir FROM findings) "
               "WHERE dir = ?",
               {database_.stored(folder)}) != 0;
  };
  // An earlier campaign's folder for the same finding stays as it is.
  fs::path folder = plain;
  for (int& n = suffixes_.try_emplace(plain, 1).first->second; is_used(folder);)
    folder = fmt::format("{}.{}", plain.string(), ++n);
  database_.run("INSERT INTO loose_folders VALUES (?, ?)", {database_.stored(folder), id_});
  return folder;
}

void Store::fill_folders(std::vector<Finding>& findings, const Changes& changes) {
  std::vector<std::pair<const Finding*, fs::path>> to_fill;  // each with where it was
  database_.transact([&] {
    for (Finding& finding : findings) {
      const auto before = stored_.find(finding.key());
      const bool is_ours = before != stored_.end() && folders_.contains(finding.dir);
      if (!is_ours || changes.folders.contains(finding.key())) to_fill.emplace_back(&finding, finding.dir);
      if (!is_ours) finding.dir = before != stored_.end() ? before->second.dir : reserve_folder(finding);
    }
  });
  for (const auto& [finding, source] : to_fill) {
    const auto given = changes.folders.find(finding->key());
    const Files files = given != changes.folders.end() ? given->second : read_files(source);
    make_folders(path_inside(dir_, database_.stored(finding->dir)));
    write_files(finding->dir, files);
    for (const fs::path& path : files_below(finding->dir)) {
      if (!files.contains(path.lexically_relative(finding->dir))) fs::remove(path);
    }
  }
}

void Store::write_failures(const Changes& changes) const {
  for (const auto& [key, failure] : changes.failures) {
    if (failure.state.empty()) {
      database_.run("DELETE FROM failures WHERE campaign = ? AND key = ?", {id_, key});
    } else if (failure.body.empty()) {
      database_.run("UPDATE failures SET state = ? WHERE campaign = ? AND key = ?", {failure.state, id_, key});
    } else {
      database_.run("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?)", {id_, key, failure.state, failure.body});
    }
  }
}

void Store::commit(StoredCampaign& campaign, const Changes& changes) {
  if (attempt_) {
    campaign.clock_shift = clock_shift_;
    campaign.resumed = attempt_->started;
    if (campaign.id == 0) campaign.id = attempt_->id;
    taken_.insert(attempt_->id);
  }
  if (campaign.id == 0) {
    lock_choice();
    campaign.id = database_.number("SELECT max(id) FROM campaigns") + 1;
    while (!locks_.try_lock(campaign.id)) ++campaign.id;
  }
  id_ = campaign.id;
  taken_.erase(id_);
  std::vector<Finding>& findings = campaign.summary.findings;
  fill_folders(findings, changes);
  write_files(dir_, changes.others);

  std::map<std::string, Finding> stored;
  std::set<fs::path> folders;
  database_.transact([&] {
    database_.put(campaign);
    for (const Finding& finding : findings) {
      const auto before = stored_.find(finding.key());
      if (!taken_.empty() || before == stored_.end() || before->second != finding) {
        database_.put(id_, finding);
        database_.run("DELETE FROM loose_folders WHERE dir = ?", {database_.stored(finding.dir)});
      }
      stored[finding.key()] = finding;
      folders.insert(finding.dir);
    }
    for (const auto& [id, finding] : stored_) {
      if (!stored.contains(id)) database_.run("DELETE FROM findings WHERE campaign = ? AND id = ?", {id_, id});
    }
    for (const fs::path& folder : folders_) {
      if (!folders.contains(folder))
        database_.run("INSERT OR REPLACE INTO loose_folders VALUES (?, ?)", {database_.stored(folder), id_});
    }
    for (const std::int64_t replaced : taken_) {
      database_.run("DELETE FROM campaigns WHERE id = ?", {replaced});
      for (const char* const table : {"findings", "failures"})
        database_.run(fmt::format("DELETE FROM {} WHERE campaign = ?", table), {replaced});
    }
    write_failures(changes);
  });
  stored_ = std::move(stored);
  folders_ = std::move(folders);
  taken_.clear();
  attempt_.reset();
  remove_loose_folders(id_);
  locks_.unlock(kChoice);
}

void Store::release() {
  locks_.unlock(std::exchange(id_, 0));
  stored_.clear();
  folders_.clear();
  gate_folder_.clear();
}

std::string Store::failure_body(const std::string& key) const {
  std::string body;
  database_.run("SELECT body FROM failures WHERE campaign = ? AND key = ?", {id_, key},
                [&](const Database::Row& row) { body = row.text(0); });
  return body;
}

}  // namespace tridiff
