// A child process that we can afford to lose.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/error.h"

namespace tridiff {

// The work in hand was given up on request.
struct Cancelled : Error {
  using Error::Error;
};

struct Command {
  std::vector<std::string> arguments;                   // the first is looked up in PATH
  std::map<std::string, std::string> environment = {};  // on top of ours
  std::set<std::string> unset = {};                     // of ours
};

class FileDescriptor {
 public:
  FileDescriptor() = default;
  // Takes over a new descriptor. Throws CannotTest if the call that made it failed.
  explicit FileDescriptor(int fd);
  FileDescriptor(FileDescriptor&& other) noexcept;
  FileDescriptor& operator=(FileDescriptor&& other) noexcept;
  ~FileDescriptor();
  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

// It leads its own process group, which is killed with this object, and also when we die without
// running any destructor.
class Process {
 public:
  // Throws CannotTest if it cannot be started.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { stop(); }

  pid_t pid() const { return pid_; }
  int channel() const { return channel_.get(); }
  // What it has written to stdout and stderr since the last call; the middle of a flood is cut.
  std::string take_output();
  // Asks it to die as if it had crashed. MLIR then says which pass was running.
  void abort() const;
  // Gives it that long to end by itself, and kills what is left of its group. Says how it ended: "signal SIGABRT"
  // or "exit status 1".
  std::string stop(std::chrono::seconds grace = {});
  // After stop(): "SIGKILL", "SIGTERM" or the like if it ended by a signal that no crash raises and that stop() did
  // not send. Otherwise empty. A shell passes such a signal on as the exit status 128 + N, which counts too.
  const std::string& killed_by() const { return killed_by_; }

 private:
  pid_t pid_ = 0;
  FileDescriptor channel_;
  FileDescriptor output_;
  FileDescriptor lifeline_;
  std::string ending_;
  std::string killed_by_;
};

// TMPDIR, or /tmp if that is unset or empty. Throws CannotTest if it is not a folder.
std::filesystem::path temporary_folder();

// The file that starting this program would run, by our PATH. Empty if there is none.
std::filesystem::path find_program(const std::string& name);

// A temporary folder, removed with this object. If its parent is temporary_folder(), it is also removed when
// we die without running any destructor: by a janitor process, or if that dies too, by the next run.
class ScratchDir {
 public:
  explicit ScratchDir(const std::filesystem::path& parent = temporary_folder());
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  FileDescriptor lock_;   // tells other runs that it is in use
  FileDescriptor alarm_;  // when it closes, the janitor removes the folder
  pid_t janitor_ = 0;
};

}  // namespace tridiff
