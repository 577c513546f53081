#include "reports/store/store.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;
constexpr std::int64_t kDoor = 0;

// These locks belong to the open file, so they also keep out other threads, and end with the process.
// False if another holds it.
bool set_lock(const FileDescriptor& file, std::int64_t byte, short type, int command = F_OFD_SETLK) {
  struct flock range{};
  range.l_type = type;
  range.l_start = byte;
  range.l_len = 1;
  while (fcntl(file.get(), command, &range) != 0) {
    if (errno == EAGAIN || errno == EACCES) return false;
    if (errno != EINTR) throw CannotTest("cannot lock the results: {}", std::generic_category().message(errno));
  }
  return true;
}

FileDescriptor enter(const fs::path& dir) {
  make_folders(dir / "findings");
  const fs::path path = dir / ".runs";
  const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0) throw CannotTest("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  FileDescriptor file(fd);
  set_lock(file, kDoor, F_WRLCK, F_OFD_SETLKW);
  return file;
}

std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code absent;
  if (fs::is_symlink(folder, absent)) return paths;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (entry.is_regular_file() && !entry.is_symlink()) paths.push_back(entry);
  }
  return paths;
}

void write_files(const fs::path& folder, const Files& files) {
  for (const auto& [name, text] : files) {
    if (name.starts_with('/') || ("/" + name).find("/../") != std::string::npos)
      throw BadInput("'{:.80}' is not a name for a file in {}", name, folder.string());
    make_folders((folder / name).parent_path());
    write_file(folder / name, text);
  }
}

// Those of write_file(), which are named NAME.THREAD.part.
void remove_half_written(const fs::path& folder, std::string_view prefix = {}) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& path = entry.path();
    if (path.extension() == ".part" && path.filename().string().starts_with(prefix)) fs::remove(path, ignored);
  }
}

}  // namespace

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

Files read_files(const fs::path& folder) {
  Files files;
  for (const fs::path& path : files_below(folder))
    files[path.lexically_relative(folder)] = read_file(path, kMaxFileBytes);
  return files;
}

Store::Store(const fs::path& dir) : dir_(dir), locks_(enter(dir)), database_(dir, Database::Access::Write) { tidy(); }

Store::Store(const fs::path& dir, const std::string& setup) : Store(dir) {
  plain_.setup = setup;
  plain_.started = plain_.updated = utc_now();
  plain_.finished = false;
  plain_.shards = {1};
  commit(plain_);
}

void Store::tidy() {
  std::vector<std::int64_t> unfinished;
  database_.run("SELECT id FROM campaigns WHERE NOT finished UNION SELECT campaign FROM loose_folders", {},
                [&](const Database::Row& row) { unfinished.push_back(row.integer(0)); });
  bool alone = true;
  for (const std::int64_t campaign : unfinished) {
    if (campaign <= kDoor || !set_lock(locks_, campaign, F_WRLCK)) {
      alone = false;
      continue;
    }
    remove_loose_folders(campaign);
    database_.run("SELECT dir FROM findings WHERE campaign = ?", {campaign}, [&](const Database::Row& row) {
      remove_half_written(database_.folder(row.text(0)));
      remove_half_written(database_.folder(row.text(0)) / "ir");
    });
    set_lock(locks_, campaign, F_UNLCK);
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
  if (!set_lock(locks_, id, F_WRLCK)) return {};
  StoredCampaign campaign = database_.campaign(id);
  id_ = id;
  taken_.insert(id);
  for (const Finding& finding : campaign.summary.findings) {
    stored_.emplace(finding.id, finding);
    folders_.insert(finding.dir);
  }
  return campaign;
}

// It is loose until a finding's row names it, so a run that is killed before that leaves nothing for long.
fs::path Store::reserve_folder(std::string_view id) {
  std::string name(id);
  std::ranges::replace(name, '/', '-');
  fs::path folder = database_.folder("findings/" + name);
  const auto is_used = [&] {
    return fs::exists(fs::symlink_status(folder)) ||
           database_.number(
               "SELECT count(*) FROM (SELECT dir FROM loose_folders UNION ALL "
               "SELECT dir FROM findings WHERE id = ?2) WHERE dir = ?1",
               {Database::stored(folder), std::string(id)}) != 0;
  };
  // An earlier campaign's folder for the same finding stays as it is.
  for (int n = 2; is_used(); ++n) folder.replace_filename(fmt::format("{}.{}", name, n));
  database_.run("INSERT INTO loose_folders VALUES (?, ?)", {Database::stored(folder), id_});
  return folder;
}

void Store::fill_folders(std::vector<Finding>& findings, const Changes& changes) {
  std::vector<std::pair<const Finding*, fs::path>> to_fill;  // each with where it was
  database_.transact([&] {
    for (Finding& finding : findings) {
      const bool is_ours = folders_.contains(finding.dir);
      if (!is_ours || changes.folders.contains(finding.id)) to_fill.emplace_back(&finding, finding.dir);
      if (is_ours) continue;
      const auto before = stored_.find(finding.id);
      finding.dir = before != stored_.end() ? before->second.dir : reserve_folder(finding.id);
    }
  });
  for (const auto& [finding, source] : to_fill) {
    const auto given = changes.folders.find(finding->id);
    const Files files = given != changes.folders.end() ? given->second : read_files(source);
    make_folders(finding->dir);
    write_files(finding->dir, files);
    for (const fs::path& path : files_below(finding->dir)) {
      if (!files.contains(path.lexically_relative(finding->dir))) fs::remove(path);
    }
  }
}

void Store::write_finding(const Finding& finding) const {
  database_.put(id_, finding);
  database_.run("DELETE FROM loose_folders WHERE dir = ?", {Database::stored(finding.dir)});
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
  if (campaign.id == 0) {
    id_ = database_.number("SELECT max(id) FROM campaigns") + 1;
    while (!set_lock(locks_, id_, F_WRLCK)) ++id_;
  } else {
    id_ = campaign.id;
  }
  campaign.id = id_;
  taken_.erase(id_);
  std::vector<Finding>& findings = campaign.summary.findings;
  fill_folders(findings, changes);
  write_files(dir_, changes.others);

  std::map<std::string, Finding> stored;
  std::set<fs::path> folders;
  database_.transact([&] {
    database_.put(campaign);
    for (const Finding& finding : findings) {
      const auto before = stored_.find(finding.id);
      if (!taken_.empty() || before == stored_.end() || before->second != finding) write_finding(finding);
      stored[finding.id] = finding;
      folders.insert(finding.dir);
    }
    for (const auto& [id, finding] : stored_) {
      if (!stored.contains(id)) database_.run("DELETE FROM findings WHERE campaign = ? AND id = ?", {id_, id});
    }
    for (const fs::path& folder : folders_) {
      if (!folders.contains(folder))
        database_.run("INSERT OR REPLACE INTO loose_folders VALUES (?, ?)", {Database::stored(folder), id_});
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
  remove_loose_folders(id_);
  set_lock(locks_, kDoor, F_UNLCK);
}

std::vector<KeptFailure> Store::failures() const {
  std::vector<KeptFailure> failures;
  database_.run("SELECT key, state FROM failures WHERE campaign = ?", {id_},
                [&](const Database::Row& row) { failures.push_back({row.text(0), row.text(1)}); });
  return failures;
}

std::string Store::failure_body(const std::string& key) const {
  std::string body;
  database_.run("SELECT body FROM failures WHERE campaign = ? AND key = ?", {id_, key},
                [&](const Database::Row& row) { body = row.text(0); });
  return body;
}

fs::path Store::make_folder(std::string_view id) {
  fs::path folder;
  database_.transact([&] { folder = reserve_folder(id); });
  make_folders(folder);
  folders_.insert(folder);
  return folder;
}

void Store::put(const Finding& finding) {
  database_.transact([&] { write_finding(finding); });
  stored_[finding.id] = finding;
}

void Store::put(Summary summary) {
  plain_.summary = std::move(summary);
  plain_.updated = utc_now();
  plain_.finished = true;
  commit(plain_);
}

}  // namespace tridiff
