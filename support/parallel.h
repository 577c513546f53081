// Running work on several threads.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

namespace tridiff {

// The cores that this process may use.
std::size_t usable_cores();

// For a program's main(): with many threads, giving memory back after each case and taking it again is slow.
void keep_freed_memory();

// Calls `work` with 0 to `count` - 1 on up to `threads` threads. After an exception no more calls
// start, and it is thrown again here.
void parallel_for(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& work);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tridiff
