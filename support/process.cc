#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <thread>
#include <utility>

#include "support/channel.h"
#include "support/error.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr int kLifelineFd = kChannelFd + 1;
// What a user, a batch system, a resource limit or the kernel's out-of-memory killer sends. As in workers/machine.py.
constexpr std::array kOutsideSignals{SIGKILL, SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

std::string reason(int error) { return std::generic_category().message(error); }

std::vector<std::string> environment_for(const Command& command) {
  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::string name = text.substr(0, text.find('='));
    if (!command.environment.contains(name) && !command.unset.contains(name)) entries.push_back(text);
  }
  for (const auto& [name, value] : command.environment) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string read_at(int fd, off_t offset, off_t size) {
  std::string text(static_cast<std::size_t>(size), '\0');
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(0, pread(fd, text.data(), text.size(), offset))));
  return text;
}

// As the leader of a new process group. `outputs` become its descriptors from 1 on; -1 stands for /dev/null.
pid_t spawn(const Command& command, int input, const std::vector<int>& outputs) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd <= std::ssize(outputs); ++fd) {
    const int source = fd == 0 ? input : outputs[static_cast<std::size_t>(fd - 1)];
    if (source < 0) posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    if (source >= 0) posix_spawn_file_actions_adddup2(&actions, source, fd);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_for(command);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0].c_str(), &actions, &attributes, c_strings(arguments).data(),
                                 c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw CannotTest("cannot start {}: {}", arguments[0], reason(error));
  return pid;
}

// Whether the child ends in that time. It is left to be collected.
bool ends_within(pid_t pid, std::chrono::seconds time) {
  using namespace std::chrono_literals;
  for (auto waited = 0us;; waited += 100us + waited / 8) {
    siginfo_t child{};
    if (waitid(P_PID, static_cast<id_t>(pid), &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid != 0)
      return true;
    if (waited >= time) return false;
    std::this_thread::sleep_for(100us + waited / 8);
  }
}

// Kills a process group, and gives its leader's status. A process that is stuck in the driver of a device
// that does not answer cannot die, and is left behind.
int kill_and_collect(pid_t pid) {
  kill(-pid, SIGKILL);
  int status = SIGKILL;
  if (ends_within(pid, std::chrono::seconds(30))) waitpid(pid, &status, WNOHANG);
  return status;
}

// Empty if it is not set.
std::string variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets it
  return value != nullptr ? value : "";
}

// Its reading end first.
std::pair<FileDescriptor, FileDescriptor> make_pipe() {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) ends = {-1, -1};
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

// Nothing if the folder is gone, is another user's, or is locked already.
std::optional<FileDescriptor> lock_folder(const std::filesystem::path& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd < 0) return {};
  FileDescriptor folder(fd);
  struct stat facts{};
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0 || lstat(path.c_str(), &facts) != 0 || facts.st_uid != geteuid())
    return {};
  return folder;
}

std::filesystem::path make_folder(const std::filesystem::path& parent, const std::string& prefix) {
  std::string name = std::filesystem::absolute(parent) / (prefix + "XXXXXX");
  if (mkdtemp(name.data()) != nullptr) return name;
  const std::string why = reason(errno);
  throw CannotTest("cannot make a folder in {}: {}{}", parent.string(), why,
                   parent == temporary_folder() ? "; set TMPDIR to a folder that you can write to" : "");
}

}  // namespace

// It is moved above the numbers that a child's descriptors get, so that none overwrites another.
FileDescriptor::FileDescriptor(int fd) : fd_(fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, kLifelineFd + 1)) {
  const int error = errno;
  if (fd >= 0) close(fd);
  if (fd_ < 0) throw CannotTest("cannot open a channel to a worker: {}", reason(error));
}

FileDescriptor::FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}

FileDescriptor& FileDescriptor::operator=(FileDescriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

Process::Process(const Command& command) : output_(memfd_create("output", MFD_CLOEXEC)) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  channel_ = FileDescriptor(ends[0]);
  const FileDescriptor their_channel(ends[1]);
  FileDescriptor their_lifeline;
  std::tie(their_lifeline, lifeline_) = make_pipe();
  fcntl(output_.get(), F_SETFL, O_APPEND);
  pid_ = spawn(command, -1, {output_.get(), output_.get(), their_channel.get(), their_lifeline.get()});

  // When our end of the pipe closes, however that comes about, the kernel kills the whole group.
  // PR_SET_PDEATHSIG would follow the starting thread, and would spare grandchildren.
  fcntl(their_lifeline.get(), F_SETOWN, -pid_);
  fcntl(their_lifeline.get(), F_SETSIG, SIGKILL);
  fcntl(their_lifeline.get(), F_SETFL, O_ASYNC);
}

std::string Process::take_output() {
  constexpr off_t kEachEnd = 256 << 10;
  const int fd = output_.get();
  const off_t size = lseek(fd, 0, SEEK_END);
  if (size <= 0) return {};
  std::string text = size <= 2 * kEachEnd
                         ? read_at(fd, 0, size)
                         : read_at(fd, 0, kEachEnd) + "\n[...]\n" + read_at(fd, size - kEachEnd, kEachEnd);
  if (ftruncate(fd, 0) != 0) throw CannotTest("cannot clear a worker's output: {}", reason(errno));
  return text;
}

void Process::abort() const { kill(-pid_, SIGABRT); }

std::string Process::stop(std::chrono::seconds grace) {
  if (!ending_.empty()) return ending_;
  const bool ended = ends_within(pid_, grace);
  const int status = kill_and_collect(pid_);
  const int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  if (ended && std::ranges::count(kOutsideSignals, number) != 0)
    killed_by_ = fmt::format("SIG{}", sigabbrev_np(number));
  const char* signal = WIFSIGNALED(status) ? sigabbrev_np(number) : nullptr;
  ending_ =
      signal != nullptr ? fmt::format("signal SIG{}", signal) : fmt::format("exit status {}", WEXITSTATUS(status));
  return ending_;
}

std::filesystem::path temporary_folder() {
  const std::string named = variable("TMPDIR");
  std::filesystem::path folder = named.empty() ? "/tmp" : named;
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder, ignored))
    throw CannotTest("the temporary folder {} does not exist; set TMPDIR to a folder that does", folder.string());
  return folder;
}

std::filesystem::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return access(name.c_str(), X_OK) == 0 ? name : "";
  const std::string folders = variable("PATH");
  for (const std::string_view folder : split(folders, ":")) {
    std::filesystem::path file = std::filesystem::path(folder) / name;
    if (access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

ScratchDir::ScratchDir(const std::filesystem::path& parent) {
  if (parent != temporary_folder()) {
    path_ = make_folder(parent, "tridiff-");
    return;
  }
  // A lock on a folder says nothing to other machines that share it.
  utsname machine{};
  uname(&machine);
  const std::string prefix = fmt::format("tridiff-{:.8}-", stable_hash(machine.nodename));
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
    if (!entry.path().filename().string().starts_with(prefix)) continue;
    if (const std::optional<FileDescriptor> abandoned = lock_folder(entry)) std::filesystem::remove_all(entry, ignored);
  }
  // Until it is locked, another run may take it for abandoned. Where nothing can be locked, none does.
  for (int tries = 0; tries < 5 && lock_.get() < 0; ++tries) {
    if (!path_.empty()) std::filesystem::remove(path_, ignored);
    path_ = make_folder(parent, prefix);
    lock_ = lock_folder(path_).value_or(FileDescriptor());
  }
  FileDescriptor listener;
  std::tie(listener, alarm_) = make_pipe();
  // A dying worker may add a file while the first attempt is under way.
  const char* const script = R"(read x; remove() { command -p rm -rf -- "$1"; }; remove "$1" || remove "$1")";
  janitor_ = spawn({{"/bin/sh", "-c", script, "sh", path_}}, listener.get(), {-1, -1});
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  if (janitor_ != 0) kill_and_collect(janitor_);
}

}  // namespace tridiff
