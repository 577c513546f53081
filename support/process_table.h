// What /proc says about the processes of this machine.
#pragma once

#include <sys/types.h>

#include <set>

namespace tridiff {

// Of all the processes and threads of a process group.
struct Activity {
  double processor_seconds = 0;  // so far, with those of the children that have ended
  bool runnable = false;         // a thread is running, or waits for a processor
  bool stopped = false;          // a process is stopped by a signal or a debugger
};

Activity activity_of_group(pid_t group);

// Our children, their children, and so on.
std::set<pid_t> descendants();

}  // namespace tridiff
