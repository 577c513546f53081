// Pairing and replaying launches on a GPU. The script's process is a stand-in that answers as each test says.
#include "harness/scripts/recorder.h"

#include <gmock/gmock.h>

#include "support/json.h"

namespace tridiff {
namespace {

using Speed = Timing::Speed;

// scale(x, out, n, factor)
struct Call {
  Bits x = 0x10000;
  Bits out = 0x20000;
  Bits n = 4;
  float factor = 2;
  std::string code = "one";
  int programs = 1;
  bool is_trial = false;
  bool is_refused = false;  // by the launcher

  Message kernel() const {
    const auto param = [](const char* type, bool is_pointer) {
      return Json{{"type", type}, {"is_pointer", is_pointer}};
    };
    Json json =
        Json::parse(R"({"name": "scale", "entry": "scale", "is_gluon": false, "capability": 90, "fp_fusion": true,
        "debug": false, "sanitize_overflow": true, "flush_to_zero": true, "num_warps": 4, "num_stages": 3,
        "threads": 128, "cluster": [1, 1, 1], "shared": 0, "scratch": [], "ptx_bytes": 0, "registers": 9,
        "spilled_bytes": 0})");
    json.update({{"digest", code},
                 {"params", {param("fp32", true), param("fp32", true), param("int32", false), param("fp32", false)}}});
    return {json_text(json)};
  }

  Message request() const {
    const auto tensor = [](const char* name, Bits address) {
      return Json{{"name", name},
                  {"bits", address},
                  {"allocation", {{"address", address}, {"size", 16}, {"starts_unwritten", false}}},
                  {"shape", {4}},
                  {"strides", {1}},
                  {"element_bytes", 4}};
    };
    const Json arguments{tensor("x", x),
                         tensor("out", out),
                         {{"name", "n"}, {"bits", n}},
                         {{"name", "factor"}, {"bits", std::bit_cast<std::uint32_t>(factor)}}};
    return {json_text({{"kernel", code},
                       {"grid", {programs, 1, 1}},
                       {"arguments", arguments},
                       {"other_allocations", Json::array()},
                       {"runner", "device"},
                       {"is_trial", is_trial}})};
  }
};

class RecorderTest : public testing::Test, public Script {
 public:
  bool read(Bits /*address*/, std::span<char> /*bytes*/) override { return false; }
  void write(Bits /*address*/, std::span<char> /*bytes*/) override {}
  std::string launch() override { return ""; }

  Message ask(const Message& message) override {
    const Json request = Json::parse(message.header);
    if (!error_.empty()) return {json_text({{"error", error_}})};
    if (request["status"] == "time")
      return {
          json_text({{"seconds", std::vector(request["rounds"].get<std::size_t>(), std::array{1e-3, ratio_ * 1e-3})}})};
    replayed_ = request["launches"];
    const Json piece{replayed_[kCandidate]["arguments"][1]["bits"], 16};
    return {json_text({{"varies", varies_}, {"pieces", Json::array({piece})}}),
            {reinterpret_cast<const char*>(outputs_.data()), sizeof outputs_}};
  }

 protected:
  std::vector<RecordedLaunch> record(const std::vector<Call>& calls, std::span<const RecordedLaunch> baseline = {},
                                     bool is_made = true) {
    const RecorderSettings settings{.baseline = baseline};
    Recorder recorder(settings);
    std::vector<LaunchRecord> records;
    for (const Call& call : calls) {
      const Message description = call.kernel();
      const Message request = call.request();
      const ScriptKernel kernel(description);
      const ScriptLaunch launch(kernel, request);
      LaunchRecord& about =
          records.emplace_back(LaunchRecord{"scale", "", "", {}, 1, 1, std::to_string(&call - calls.data())});
      about.verdict.can_be_replayed = is_made;
      const auto after = recorder.watch({about, description, request, launch, *this});
      if (call.is_refused) records.pop_back();
      if (after && !call.is_refused) after();
    }
    return std::move(recorder).finish(records);
  }

  double ratio_ = 1;
  bool varies_ = false;
  std::string error_;
  std::array<float, 8> outputs_{1, 2, 3, -8, 1, 2, 3, -8};  // the baseline's, and then the candidate's
  Json replayed_;
};

TEST_F(RecorderTest, TheBaselinesBestConfigurationRunsOnTheCandidatesTensors) {
  const auto before = record({{.code = "trial", .is_trial = true}, {.programs = 4}, {.programs = 4}});
  ratio_ = 1.2;
  outputs_[5] = 2.5;
  const auto now = record({{.x = 0x50000, .out = 0x60000, .factor = 3, .code = "two"}}, before);
  ASSERT_EQ(before.size(), 2);
  EXPECT_EQ(before[1].count, 2);
  EXPECT_EQ(now.at(0).counterpart, 1);
  const Json& moved = replayed_[kBaseline];
  EXPECT_EQ(std::pair(moved["digest"], moved["grid"][0]), std::pair(Json("one"), Json(4)));
  EXPECT_EQ(moved["arguments"], replayed_[kCandidate]["arguments"]);
  EXPECT_EQ(now[0].timing.speed, Speed::Slower);
  EXPECT_EQ(std::pair(now[0].bits.kind, now[0].bits.largest), std::pair(BitsChange::Kind::Changed, 0.5 / 8));
}

TEST_F(RecorderTest, LaunchesWithOtherIntegersOrAliasingOrAlignmentAreNotPaired) {
  const auto before = record({{}});
  for (const Call& call : {Call{.n = 3}, Call{.out = Call().x}, Call{.x = 0x10004}})
    EXPECT_EQ(record({call}, before).at(0).counterpart, std::nullopt);
  EXPECT_TRUE(replayed_.is_null());
}

TEST_F(RecorderTest, VariantsArePairedInTheirOrderUnlessOneSideHasMore) {
  const auto before = record({{.code = "relu"}, {.code = "gelu"}});
  EXPECT_EQ(record({{.code = "new relu"}, {.code = "new gelu"}}, before).at(1).counterpart, 1);
  const RecordedLaunch alone = record({{.code = "new gelu"}}, before).at(0);
  EXPECT_EQ(alone.counterpart, std::nullopt);
  EXPECT_EQ(alone.timing.speed, Speed::Untested);
}

TEST_F(RecorderTest, ARefusedLaunchDoesNotUnpairItsFallback) {
  const std::vector<Call> calls{{.code = "with TMA", .is_refused = true}, {.code = "fallback"}};
  ratio_ = 1.2;
  const auto now = record(calls, record(calls));
  EXPECT_TRUE(now.at(0).verdict.has_raised);
  EXPECT_EQ(now[0].timing.speed, Speed::Untested);
  EXPECT_EQ(now.at(1).timing.speed, Speed::Slower);
}

TEST_F(RecorderTest, WhatCannotBeReplayedIsNoPass) {
  EXPECT_EQ(record({{}}, record({{}}, {}, false)).at(0).timing.speed, Speed::CouldNotTell);
  EXPECT_TRUE(replayed_.is_null());
  error_ = "out of memory";
  const RecordedLaunch launch = record({{}}, record({{}})).at(0);
  EXPECT_EQ(std::pair(launch.timing.speed, launch.bits.kind),
            std::pair(Speed::CouldNotTell, BitsChange::Kind::NotCompared));
  EXPECT_THAT(launch.timing.why_not, testing::HasSubstr(error_));
}

TEST_F(RecorderTest, BitsAreTheSameOnlyIfTheyDoNotVary) {
  const auto before = record({{}});
  EXPECT_EQ(record({{}}, before).at(0).bits.kind, BitsChange::Kind::Same);
  outputs_[4] = NAN;
  EXPECT_EQ(record({{}}, before).at(0).bits.largest, 1);
  varies_ = true;
  EXPECT_EQ(record({{}}, before).at(0).bits.kind, BitsChange::Kind::Vary);
}

}  // namespace
}  // namespace tridiff
