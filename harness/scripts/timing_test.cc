#include "harness/scripts/timing.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace tridiff {
namespace {

using Speed = Timing::Speed;

// Each time is off by about `jitter`, one in twenty is an outlier, and the clock drifts for both sides alike.
struct Gpu {
  double seconds = 50e-6;
  double ratio = 1;
  double jitter = 0.02;
  double tick = 32e-9;
  int noisy_batches = 0;

  Timing time(std::uint64_t seed, double slower_by = 10) const {
    std::mt19937_64 random(seed);
    int batch = 0;
    const auto measure = [&](int count) {
      std::normal_distribution<double> error(0, batch++ < noisy_batches ? 0.6 : jitter);
      const auto once = [&](double exact) {
        const double outlier = random() % 20 == 0 ? 5 : 1;
        return tick * std::round(exact * outlier * std::exp(error(random)) / tick);
      };
      std::vector<Round> rounds;
      for (int n = 0; n < count; ++n) {
        const double drifted = seconds * (1 + 0.1 * n / count);
        rounds.push_back({once(drifted), once(drifted * ratio)});
      }
      return rounds;
    };
    return time_sides(measure, slower_by);
  }

  std::set<Speed> speeds(double slower_by = 10) const {
    std::set<Speed> found;
    for (std::uint64_t seed = 0; seed < 100; ++seed) found.insert(time(seed, slower_by).speed);
    return found;
  }
};

TEST(Timing, TellsTheSameSpeedFromASlowdown) {
  EXPECT_EQ(Gpu{}.speeds(), std::set{Speed::NoSlower});
  EXPECT_EQ(Gpu{.ratio = 0.5}.speeds(), std::set{Speed::NoSlower});
  EXPECT_EQ(Gpu{.ratio = 1.15}.speeds(), std::set{Speed::Slower});
  EXPECT_EQ(Gpu{.ratio = 1.15}.speeds(20), std::set{Speed::NoSlower});
}

TEST(Timing, ANoisyGpuNeitherPassesNorFails) {
  for (const double ratio : {0.3, 1.0, 3.0}) {
    const Gpu noisy{.ratio = ratio, .jitter = 0.6};
    EXPECT_EQ(noisy.speeds(), std::set{Speed::CouldNotTell});
    EXPECT_THAT(noisy.time(1).why_not, testing::HasSubstr("noisy"));
  }
}

TEST(Timing, OutlastsAShortDisturbance) { EXPECT_EQ(Gpu{.noisy_batches = 2}.speeds(), std::set{Speed::NoSlower}); }

TEST(Timing, AStepOfACoarseTimerIsNoSlowdown) {
  const Gpu coarse{.seconds = 4.5e-6, .ratio = 1.04, .jitter = 0.001, .tick = 1.024e-6};
  EXPECT_EQ(coarse.speeds(), std::set{Speed::NoSlower});
}

TEST(Timing, TheJitterOfAShortKernelIsNoNoise) {
  EXPECT_EQ((Gpu{.seconds = 5.5e-6, .jitter = 0.2}.speeds()), std::set{Speed::NoSlower});
}

TEST(Timing, CannotTellAtTheThreshold) {
  const Timing timing = Gpu{.ratio = 1.1}.time(1);
  EXPECT_EQ(timing.speed, Speed::CouldNotTell);
  EXPECT_LT(timing.low, 1.1);
  EXPECT_GT(timing.high, 1.1);
}

TEST(Timing, TheIntervalOfSixteenRoundsLeavesOutOneAtEachEnd) {
  // Of 16 fair coins, at most one is heads with a chance of 17 / 65,536, and at most two with 137 / 65,536.
  const auto measure = [](int count) {
    std::vector<Round> rounds(static_cast<std::size_t>(count), {1, 1});
    for (std::size_t n = 0; n < rounds.size(); ++n) rounds[n][kCandidate] += static_cast<double>(n) / 1024;
    return rounds;
  };
  const Timing timing = time_sides(measure, 10);
  EXPECT_EQ(timing.low, 1 + 1.0 / 1024);
  EXPECT_EQ(timing.high, 1 + 14.0 / 1024);
}

}  // namespace
}  // namespace tridiff
