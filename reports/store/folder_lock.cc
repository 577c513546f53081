#include "reports/store/folder_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// Making a link is atomic on every file system, and its target can say who made it.
void claim_folder(const fs::path& claim) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string here = fmt::format("{} process ", host.data());
  std::error_code error;
  const std::string owner = fs::read_symlink(claim, error);
  if (owner.starts_with(here) && kill(parse_number<pid_t>(owner.substr(here.size())), 0) != 0 && errno == ESRCH)
    fs::remove(claim, error);
  fs::create_symlink(here + std::to_string(getpid()), claim, error);
  if (!error) return;
  throw CannotTest(
      "the file system of {} has no locks, so only one run can use that folder at a time, and {} has it; give each run "
      "its own --out, or remove {} if that run has ended",
      claim.parent_path().string(), owner.empty() ? "another" : owner, claim.string());
}

}  // namespace

bool has_file_locks(const fs::path& dir) {
  const int fd = open((dir / ".runs").c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (fd < 0) return true;
  const FileDescriptor file(fd);
  struct flock range{};
  range.l_type = F_RDLCK;
  range.l_start = INT32_MAX;  // no campaign has this number
  return fcntl(fd, F_OFD_SETLK, &range) == 0 || (errno != ENOLCK && errno != ENOSYS && errno != EOPNOTSUPP);
}

FolderLock::FolderLock(const fs::path& dir) {
  make_folders(dir);
  const fs::path path = path_inside(dir, ".runs");
  const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0) throw CannotTest("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  file_ = FileDescriptor(fd);
  if (has_file_locks(dir)) return;
  claim_folder(dir / ".owner");
  claim_ = dir / ".owner";
}

FolderLock::~FolderLock() {
  if (!claim_.empty()) unlink(claim_.c_str());
}

// These locks belong to the open file, so they also keep out other threads.
bool FolderLock::set(std::int64_t number, short type, int command) const {
  struct flock range{};
  range.l_type = type;
  range.l_start = number;
  range.l_len = 1;
  while (claim_.empty() && fcntl(file_.get(), command, &range) != 0) {
    if (errno == EAGAIN || errno == EACCES) return false;
    if (errno != EINTR) throw CannotTest("cannot lock the results: {}", std::generic_category().message(errno));
  }
  return true;
}

bool FolderLock::try_lock(std::int64_t number) const { return set(number, F_WRLCK, F_OFD_SETLK); }
void FolderLock::lock(std::int64_t number) const { set(number, F_WRLCK, F_OFD_SETLKW); }
void FolderLock::unlock(std::int64_t number) const { set(number, F_UNLCK, F_OFD_SETLK); }

}  // namespace tridiff
