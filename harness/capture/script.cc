#include "harness/capture/script.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace tridiff {

void check_script_arguments(const std::vector<std::string>& arguments) {
  if (arguments.empty()) throw BadInput("name a script, or a module after -m");
  const std::string& first = arguments.front();
  if (first.starts_with('-') ? !first.starts_with("-m") : !std::filesystem::exists(first))
    throw BadInput("'{}' is neither a script nor -m MODULE; see --help", first);
}

bool has_accelerator() {
  return std::ranges::any_of(std::array{"/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/davinci_manager"},
                             [](const char* device) { return std::filesystem::exists(device); });
}

std::string run_script(const Installation& installation, const std::string& python, const ScriptCommand& command) {
  if (find_program(python).empty()) throw CannotTest("cannot start {}: there is no such program", python);
  const char* const path = std::getenv("PYTHONPATH");  // NOLINT(concurrency-mt-unsafe): nothing here sets it
  std::vector<std::string> words{"env", fmt::format("PYTHONPATH={}{}{}", installation.worker("capturing").string(),
                                                    path != nullptr ? ":" : "", path != nullptr ? path : "")};
  for (const auto& [name, value] : kInductorSettings) words.push_back(fmt::format("{}={}", name, value));
  words.insert(words.end(), command.variables.begin(), command.variables.end());
  words.push_back(python);
  words.insert(words.end(), command.arguments.begin(), command.arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!command.keeps_stdout) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw CannotTest("cannot start {}: {}", python, std::generic_category().message(error));
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  const char* const signal = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : nullptr;
  return signal != nullptr ? fmt::format("signal SIG{}", signal) : fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace tridiff
