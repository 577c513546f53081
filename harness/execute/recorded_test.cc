// Holds the model and the oracles to what a real GPU did, on machines that have none.
#include <gtest/gtest.h>

#include "bench/recording.h"
#include "harness/capture/case_files.h"
#include "oracles/judge.h"
#include "reports/finding/failing_case.h"
#include "support/files.h"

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
