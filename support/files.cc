#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "support/error.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {errno, std::generic_category()}; }

// Some file systems cannot sync a folder, and a folder may be writable without being readable.
std::error_code sync(const fs::path& path) {
  const int fd = open(path.empty() ? "." : path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return errno == EACCES ? std::error_code() : last_error();
  const std::error_code error = fsync(fd) != 0 && errno != EINVAL ? last_error() : std::error_code();
  close(fd);
  return error;
}

std::error_code write_through(const fs::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  return file ? std::error_code() : last_error();
}

void check_written(const fs::path& path, std::error_code error) {
  if (error) throw CannotTest("cannot write {}: {}", path.string(), error.message());
}

void replace_file(const fs::path& path, std::string_view text, bool synced) {
  const std::string part = fmt::format("{}.{}.part", path.string(), gettid());
  unlink(part.c_str());  // it may be a link
  std::error_code error = write_through(part, text);
  if (!error && synced) error = sync(part);
  if (!error) fs::rename(part, path, error);
  if (error) unlink(part.c_str());
  check_written(path, !error && synced ? sync(path.parent_path()) : error);
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) throw BadInput("cannot read {}: {}", path.string(), error.message());
  if (size > max_bytes) {
    throw BadInput("{} is too large: {} bytes, and the limit is {} MiB", path.string(), size, max_bytes >> 20);
  }
  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), static_cast<std::streamsize>(size))) {
    throw BadInput("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  }
  return text;
}

void write_file(const fs::path& path, std::string_view text) { replace_file(path, text, false); }

void write_synced(const fs::path& path, std::string_view text) { replace_file(path, text, true); }

void write_output(const fs::path& path, std::string_view text) {
  std::error_code absent;
  if (!fs::is_other(path, absent) && !fs::is_symlink(path, absent)) {
    write_synced(path, text);
    return;
  }
  check_written(path, write_through(path, text));
  if (fs::is_regular_file(path, absent)) check_written(path, sync(path));
}

void make_folders(const fs::path& folder) {
  std::error_code error;
  if (folder.empty() || fs::is_directory(folder, error)) return;
  make_folders(folder.parent_path());
  fs::create_directory(folder, error);
  if (!error) error = sync(folder.parent_path());
  if (error) throw CannotTest("cannot make the folder {}: {}", folder.string(), error.message());
}

fs::path path_inside(const fs::path& folder, const fs::path& relative) {
  fs::path path = folder;
  for (const fs::path& name : relative) {
    if (name == "/" || name == ".." || name.native().find('\0') != std::string::npos)
      throw BadInput("'{:.80}' is not a path inside {}", relative.string(), folder.string());
    std::error_code absent;
    path /= name;
    if (fs::is_symlink(path, absent))
      throw BadInput("{} is a symbolic link, which could lead out of {}; remove it", path.string(), folder.string());
  }
  return path;
}

}  // namespace tridiff
