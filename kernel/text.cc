#include "kernel/text.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tridiff {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string indent(std::string_view text, std::string_view prefix) {
  std::string result;
  for (const char c : text) {
    if (c != '\n' && (result.empty() || result.back() == '\n')) result += prefix;
    result += c;
  }
  return result;
}

std::string stable_hash(std::string_view text) { return fmt::format("{:016x}", XXH64(text.data(), text.size(), 0)); }

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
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

void write_file(const std::filesystem::path& path, std::string_view text) {
  // A device or a pipe, such as /dev/stdout, must be written through and never replaced.
  std::error_code error;
  const bool in_place = std::filesystem::is_other(path, error) || std::filesystem::is_symlink(path, error);
  const std::string written = in_place ? path.string() : fmt::format("{}.{}.part", path.string(), gettid());
  std::ofstream file(written, std::ios::binary);
  file << text;
  file.close();
  error = file ? std::error_code() : std::error_code(errno, std::generic_category());
  if (!error && !in_place) std::filesystem::rename(written, path, error);
  if (!error) return;
  if (!in_place) unlink(written.c_str());
  throw CannotTest("cannot write {}: {}", path.string(), error.message());
}

}  // namespace tridiff
