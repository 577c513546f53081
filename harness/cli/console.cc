#include "harness/cli/console.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <ctime>

#include "reports/formats/printable.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

// On a terminal, it removes the line of progress that the cursor is in.
void clear_line() {
  if (isatty(STDERR_FILENO) != 0) std::fputs("\r\033[K", stderr);
}

}  // namespace

void print(std::string_view text) {
  clear_line();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw CannotTest("cannot write to stdout: {}", std::generic_category().message(errno));
  }
}

void note(std::string_view text) {
  clear_line();
  std::fputs((printable(text) + "\n").c_str(), stderr);
}

std::function<bool()> catch_interrupts() {
  static std::atomic<std::time_t> interrupted_at = 0;  // a signal handler can reach nothing else
  struct sigaction action{};
  action.sa_handler = [](int number) {
    // `timeout` sends its signal twice at once. Only one that comes later means that someone insists.
    if (interrupted_at == 0) interrupted_at = std::time(nullptr);
    if (std::time(nullptr) > interrupted_at + 1) _exit(128 + number);
  };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  return [] { return interrupted_at != 0; };
}

std::function<void(const std::string&)> progress_writer() {
  return [clock = Stopwatch(), next = 0.0](const std::string& line) mutable {
    if (isatty(STDERR_FILENO) != 0) {
      clear_line();
      std::fputs(line.c_str(), stderr);
    } else if (clock.seconds() >= next) {
      note(line);
      next = clock.seconds() + std::clamp(clock.seconds() / 10, 10.0, 600.0);
    }
  };
}

Console terminal_console(const std::function<std::string(const Summary&)>& line) {
  return {[line, write = progress_writer()](const Summary& summary) { write(line(summary)); }, catch_interrupts(),
          note};
}

}  // namespace tridiff
