// How the check for a serial order scales with the number of updates of one address.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "oracles/serial_order.h"

int main() {
  using namespace tridiff;
  constexpr int kRuns = 5;
  std::mt19937_64 random(1);
  fmt::print("{:>9} {:>9} {:>13}\n", "updates", "best ms", "ns per update");
  for (std::size_t updates = 1000; updates <= 1'000'000; updates *= 10) {
    // Additions, so that every value is new: the most work for the check.
    std::vector<Transition> history(updates);
    Bits last = 0;
    for (Transition& transition : history) transition = {std::exchange(last, last + 1 + random() % 9), last};
    std::ranges::shuffle(history, random);
    double best = HUGE_VAL;
    for (int run = 0; run < kRuns; ++run) {
      const auto start = std::chrono::steady_clock::now();
      if (!has_serial_order(0, last, history)) return 1;
      best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    fmt::print("{:>9} {:>9.2f} {:>13.0f}\n", updates, best * 1e3, best * 1e9 / static_cast<double>(updates));
  }
}
