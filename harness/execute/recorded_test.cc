// Holds the model, the oracles and the simulator to what a real GPU did, on machines that have none.
#include <gtest/gtest.h>

#include "bench/recording.h"
#include "harness/capture/case_files.h"
#include "harness/execute/trial.h"
#include "harness/testing.h"
#include "oracles/judge.h"
#include "reports/finding/failing_case.h"
#include "support/files.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

struct Recorded {
  std::string name;
  Case c;
  std::vector<Expectation> expected;
  std::vector<Outcome> outcomes;
};

const std::vector<Recorded>& recordings() {
  static const std::vector<Recorded> kAll = [] {
    std::vector<Recorded> all;
    for (std::filesystem::path path : find_cases({TRIDIFF_SOURCE_DIR "/corpus/recorded"})) {
      const Case c = load_case(path);
      const std::string text = read_file(path.replace_extension(kRecordingExtension), kMaxCaseFileBytes);
      all.push_back({path.stem(), c, expect_all(c), parse_recording(c, text)});
    }
    return all;
  }();
  return kAll;
}

// The first element that the model holds to one bit pattern, or the last.
std::optional<Address> exact_element(const Expectation& expected, bool last) {
  std::optional<Address> found;
  for (std::size_t b = 0; b < expected.buffers.size(); ++b) {
    const Expectation::Contents& contents = expected.buffers[b];
    for (std::size_t i = 0; i < contents.written.size(); ++i) {
      if (!contents.written[i] || !contents.allowed.allowed(i).is_exact()) continue;
      if (last || !found) found = Address{b, static_cast<std::int64_t>(i)};
    }
  }
  return found;
}

TEST(Recorded, TheModelAllowsAllThatTheDeviceDid) {
  EXPECT_GE(recordings().size(), 200U);
  for (const auto& [name, c, expected, outcomes] : recordings()) {
    for (std::size_t set = 0; set < outcomes.size(); ++set) {
      if (const std::optional<Failure> failure = judge(c, set, expected[set], outcomes[set])) {
        ADD_FAILURE() << name << ": " << explain({c, *failure, "recording"});
      }
    }
  }
}

// It compiles each case again, so it holds for the release of Triton that made the recordings.
TEST(Recorded, TheSimulatorGivesTheDevicesBits) {
  const Testbed testbed(test_settings({"cuda-sim"}));
  if (testbed.toolchain().triton_version != "3.6.0") GTEST_SKIP() << "the recordings are of Triton 3.6.0";
  std::atomic<int> compared = 0;
  parallel_for(recordings().size(), testbed.jobs(), [&](std::size_t i) {
    const auto& [name, c, expected, recorded] = recordings()[i];
    const Trial trial = try_case(*testbed.find("cuda-sim"), {c, c.all_sets()}, expected);
    ASSERT_TRUE(trial.passed()) << name;
    for (std::size_t set = 0; set < recorded.size(); ++set) {
      const Outcome& simulated = trial.outcomes[set];
      EXPECT_EQ(simulated.status, recorded[set].status) << name;
      if (simulated.status != Status::Ran || !simulated.simulation->is_determined) continue;
      ++compared;
      Outcome device = recorded[set];
      device.simulation = std::make_shared<Simulation>(Simulation{.image = simulated.image});
      device.capability = 90;
      if (const auto failure = judge(c, set, expected[set], device))
        ADD_FAILURE() << name << ": " << explain({c, *failure, "recording"});
    }
  });
  EXPECT_GE(compared, 1000);
}

TEST(Recorded, AFlippedBitIsFoundWhereItIs) {
  std::size_t cases = 0;
  for (const auto& [name, c, expected, outcomes] : recordings()) {
    if (outcomes.front().status != Status::Ran || !exact_element(expected.front(), false)) continue;
    ++cases;
    for (const bool last : {false, true}) {
      const Address address = exact_element(expected.front(), last).value();
      const auto [buffer, index] = std::pair(address.buffer, address.index);
      std::vector<Outcome> flipped = outcomes;
      const auto offset = static_cast<std::size_t>(index * size_of(c.buffers[buffer].dtype));
      flipped.front().image[ImageLayout(c).start(buffer) + offset] ^= 1;
      const Outcome reread = parse_recording(c, recording_text(c, flipped)).front();
      const std::optional<Failure> failure = judge(c, 0, expected.front(), reread);
      ASSERT_TRUE(failure && failure->mismatch) << name;
      EXPECT_EQ(failure->mismatch->buffer, buffer) << name;
      EXPECT_EQ(failure->mismatch->index, index) << name;
    }
  }
  // A model that allowed everything would agree with any recording.
  EXPECT_GE(cases, recordings().size() * 3 / 4);
}

TEST(Recorded, ATrapWithAnotherMessageIsFound) {
  int traps = 0;
  for (const auto& [name, c, expected, outcomes] : recordings()) {
    for (std::size_t set = 0; set < outcomes.size(); ++set) {
      if (outcomes[set].status != Status::Trapped) continue;
      ++traps;
      Outcome changed = outcomes[set];
      changed.log.at(changed.log.find('`') + 1) ^= 1;
      EXPECT_EQ(judge(c, set, expected[set], changed).value_or(Failure{}).signature, "wrong message") << name;
    }
  }
  EXPECT_GE(traps, 10);
}

}  // namespace
}  // namespace tridiff
