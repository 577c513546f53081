#include "harness/scripts/timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tridiff {
namespace {

using Speed = Timing::Speed;

constexpr int kFirstRounds = 16;  // an interval at kTimingConfidence needs 11
constexpr int kMostRounds = 512;
constexpr double kMostSeconds = 2;     // of the kernels' own time, after which no further rounds are started
constexpr double kMostSpread = 0.2;    // between the quartiles of one side's times, as a share of their median
constexpr double kUsualJitter = 3e-6;  // between the quartiles too, however short the kernel is

template <typename Value>
std::vector<double> sorted(const std::vector<Round>& rounds, const Value& value_of) {
  std::vector<double> values(rounds.size());
  std::ranges::transform(rounds, values.begin(), value_of);
  std::ranges::sort(values);
  return values;
}

double median_of(const std::vector<double>& values) {
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// How many of `count` sorted values lie outside the median's interval at each end, by the sign test.
std::size_t left_outside(std::size_t count) {
  double chance = std::ldexp(1, -static_cast<int>(count));  // that just `outside` values lie below the true median
  double tail = chance;
  for (std::size_t outside = 0;; ++outside) {
    chance *= static_cast<double>(count - outside) / static_cast<double>(outside + 1);
    tail += chance;
    if (2 * tail > 1 - kTimingConfidence) return outside;
  }
}

Timing judge(const std::vector<Round>& rounds, double slower_by) {
  Timing timing{Speed::CouldNotTell};
  for (const std::size_t side : {kBaseline, kCandidate}) {
    const std::vector<double> times = sorted(rounds, [&](const Round& round) { return round.at(side); });
    if (times.empty() || times.front() <= 0) return {Speed::CouldNotTell, "the GPU reported no time"};
    const double median = timing.seconds.at(side) = median_of(times);
    const double spread = times[3 * times.size() / 4] - times[times.size() / 4];
    if (spread > std::max(kMostSpread * median, kUsualJitter))
      timing.why_not = fmt::format("the GPU is noisy: the times of one side vary by {:.0f}%", 100 * spread / median);
  }
  const std::vector<double> ratios =
      sorted(rounds, [](const Round& round) { return round[kCandidate] / round[kBaseline]; });
  const std::size_t outside = left_outside(ratios.size());
  timing.ratio = median_of(ratios);
  timing.low = ratios[outside];
  timing.high = ratios[ratios.size() - 1 - outside];
  if (!timing.why_not.empty()) return timing;
  const double limit = 1 + std::max(slower_by / 100, kLeastDifference / timing.seconds[kBaseline]);
  timing.speed = timing.low > limit ? Speed::Slower : timing.high <= limit ? Speed::NoSlower : Speed::CouldNotTell;
  if (timing.speed == Speed::CouldNotTell)
    timing.why_not = fmt::format("its change in time lies between {:+.1f}% and {:+.1f}%", 100 * (timing.low - 1),
                                 100 * (timing.high - 1));
  return timing;
}

}  // namespace

Timing time_sides(const std::function<std::vector<Round>(int rounds)>& measure, double slower_by) {
  double spent = 0;
  // Each batch is judged by itself, so that a short disturbance spoils only one.
  for (int count = kFirstRounds;; count *= 2) {
    const std::vector<Round> rounds = measure(count);
    for (const auto& [before, now] : rounds) spent += before + now;
    Timing timing = judge(rounds, slower_by);
    if (timing.speed != Speed::CouldNotTell || count == kMostRounds || (count > kFirstRounds && spent > kMostSeconds))
      return timing;
  }
}

}  // namespace tridiff
