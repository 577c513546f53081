// The locks by which runs share a results folder. They end with the process, however that ends.
#pragma once

#include <cstdint>
#include <filesystem>

#include "support/process.h"

namespace tridiff {

// False on a file system such as Lustre mounted without `flock`.
bool has_file_locks(const std::filesystem::path& dir);

// Each number is a lock. On a file system without locks, one object at a time has the folder, and so has them all.
class FolderLock {
 public:
  // Makes the folder if need be. Throws CannotTest, or BadInput for a link in it.
  explicit FolderLock(const std::filesystem::path& dir);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  // False if another holds it.
  bool try_lock(std::int64_t number) const;
  void lock(std::int64_t number) const;
  void unlock(std::int64_t number) const;

 private:
  bool set(std::int64_t number, short type, int command) const;

  FileDescriptor file_;
  std::filesystem::path claim_;  // a link that names this process, if there are no locks
};

}  // namespace tridiff
