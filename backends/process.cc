#include "backends/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "backends/channel.h"
#include "kernel/error.h"

namespace tridiff {
namespace {

constexpr int kLifelineFd = kChannelFd + 1;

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

}  // namespace

// It is moved above the numbers that a child's descriptors get, so that none overwrites another.
Descriptor::Descriptor(int fd) : fd_(fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, kLifelineFd + 1)) {
  const int error = errno;
  if (fd >= 0) close(fd);
  if (fd_ < 0) throw CannotTest("cannot open a channel to a worker: {}", reason(error));
}

Descriptor::Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

Process::Process(const Command& command) : output_(memfd_create("output", MFD_CLOEXEC)) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  channel_ = Descriptor(ends[0]);
  const Descriptor their_channel(ends[1]);
  if (pipe2(ends.data(), O_CLOEXEC) != 0) ends = {-1, -1};
  const Descriptor their_lifeline(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  fcntl(output_.get(), F_SETFL, O_APPEND);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, their_channel.get(), kChannelFd);
  posix_spawn_file_actions_adddup2(&actions, their_lifeline.get(), kLifelineFd);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_for(command);
  const int error = posix_spawnp(&pid_, arguments[0].c_str(), &actions, &attributes, c_strings(arguments).data(),
                                 c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw CannotTest("cannot start {}: {}", arguments[0], reason(error));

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

std::string Process::stop() {
  if (!ending_.empty()) return ending_;
  kill(-pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  const char* signal = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : nullptr;
  ending_ =
      signal != nullptr ? fmt::format("signal SIG{}", signal) : fmt::format("exit status {}", WEXITSTATUS(status));
  return ending_;
}

ScratchDir::ScratchDir(const std::filesystem::path& parent) {
  std::string name = std::filesystem::absolute(parent) / "tridiff-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw CannotTest("cannot make a folder in {}: {}", parent.string(), reason(errno));
  path_ = name;
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tridiff
