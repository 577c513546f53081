#include "support/process_table.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "support/text.h"

namespace tridiff {
namespace {

struct Task {
  pid_t pid;
  char state;
  pid_t parent;
  pid_t group;
  double ticks;
};

// The processes in /proc, or the threads in a process's task folder. One that ends meanwhile is left out.
std::vector<Task> tasks_in(const std::filesystem::path& folder) {
  // The fields of proc_pid_stat(5), counted from the state.
  constexpr std::size_t kFirstTime = 11;
  constexpr std::size_t kTimes = 4;
  std::vector<Task> tasks;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().string().find_first_not_of("0123456789") != std::string::npos) continue;
    std::ifstream stat(entry->path() / "stat");
    pid_t pid = 0;
    std::string rest;
    if (!(stat >> pid) || !std::getline(stat, rest, '\0')) continue;
    const auto fields = split(std::string_view(rest).substr(rest.rfind(')') + 1), " ");
    if (fields.size() < kFirstTime + kTimes) continue;
    Task task{pid, fields[0].front(), parse_number<pid_t>(fields[1]), parse_number<pid_t>(fields[2]), 0};
    for (std::size_t i = 0; i < kTimes; ++i) task.ticks += parse_number<double>(fields[kFirstTime + i]);
    tasks.push_back(task);
  }
  return tasks;
}

}  // namespace

Activity activity_of_group(pid_t group) {
  Activity activity;
  for (const Task& process : tasks_in("/proc")) {
    if (process.group != group) continue;
    activity.processor_seconds += process.ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
    activity.stopped |= process.state == 'T' || process.state == 't';
    for (const Task& thread : tasks_in(fmt::format("/proc/{}/task", process.pid)))
      activity.runnable |= thread.state == 'R';
  }
  return activity;
}

std::set<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  for (const Task& process : tasks_in("/proc")) children.emplace(process.parent, process.pid);
  std::vector<pid_t> found{getpid()};
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (auto [child, end] = children.equal_range(found[i]); child != end; ++child) found.push_back(child->second);
  }
  return {found.begin() + 1, found.end()};
}

}  // namespace tridiff
