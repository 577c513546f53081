#include "support/parallel.h"

#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace tridiff {

std::size_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return std::max(1U, std::thread::hardware_concurrency());
  return static_cast<std::size_t>(CPU_COUNT(&cores));
}

void keep_freed_memory() {
  constexpr int kBytes = 8 << 20;
  for (const int option : {M_MMAP_THRESHOLD, M_TRIM_THRESHOLD})
    mallopt(option, kBytes);  // NOLINT(concurrency-mt-unsafe): no other thread runs yet
}

void parallel_for(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t t = 1; t < std::min(threads, count); ++t) others.push_back(std::async(std::launch::async, drain));
  drain();
  for (std::future<void>& other : others) other.get();
}

}  // namespace tridiff
