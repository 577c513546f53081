// Each oracle passes what the model allows, and catches a fault planted in it.
#include "oracles/judge.h"

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "backends/core/image.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;
using testing::HasSubstr;

// A launch whose memory starts out as a correct backend would leave it.
struct Launched {
  explicit Launched(std::string_view text) : c(sketch(text)), expected(expect(c, 0)), image(ImageLayout(c).image(0)) {
    for (std::size_t b = 0; b < c.buffers.size(); ++b) {
      const Expectation::Contents& contents = expected.buffers[b];
      for (std::size_t i = 0; i < contents.written.size(); ++i) {
        if (!contents.written[i]) continue;
        put(b, static_cast<std::int64_t>(i), example_of(c.buffers[b].dtype, contents.allowed.allowed(i)));
      }
    }
  }

  Launched& put(std::size_t buffer, std::int64_t index, Bits bits) {
    const int size = size_of(c.buffers[buffer].dtype);
    std::memcpy(&image[ImageLayout(c).start(buffer)] + index * size, &bits, static_cast<std::size_t>(size));
    return *this;
  }

  std::optional<Failure> judged(Status status = Status::Ran, std::string log = {}) const {
    return judge(c, 0, expected, {status, std::move(log), image});
  }

  // "pass", or the kind of failure with its signature and its place.
  std::string verdict(Status status = Status::Ran, std::string log = {}) const {
    const std::optional<Failure> failure = judged(status, std::move(log));
    if (!failure) return "pass";
    std::string text(name_of(failure->kind));
    if (!failure->signature.empty()) text += ": " + failure->signature;
    if (const auto& at = failure->mismatch)
      text += fmt::format(" at {}[{}] x{}", buffer_name(c, at->buffer), at->index, at->count);
    return text;
  }

  Case c;
  Expectation expected;
  std::string image;
};

// Stores 2, 4 and 6, and leaves the last element alone.
constexpr std::string_view kMasked =
    "x = tile int16 1 2 3 4; y = add x x; o = output int16 4; r = arange start=0 shape=[4]; p = addptr o r; "
    "m = lt r 3; store p y m";

TEST(Values, EachBackendIsHeldToItsOwnMathBounds) {
  const auto passes = [](std::string_view backend, int steps) {
    Launched launched("x = tile fp32 3; y = log x; result y");
    launched.put(1, 0, step(DType::F32, encode(DType::F32, std::log(3.0)), steps));
    Outcome outcome{Status::Ran, {}, launched.image};
    return !judge_on(backend, launched.c, 0, launched.expected, outcome) && outcome.status == Status::Ran;
  };
  for (int steps = -6; steps <= 6; ++steps) {
    EXPECT_EQ(passes("cuda", steps), std::abs(steps) <= 1) << steps;
    EXPECT_EQ(passes("interpreter", steps), std::abs(steps) <= 4) << steps;
  }
}

TEST(Values, AMaskThatNumPysRoundingDecidesIsNotJudged) {
  // The limit is 3 ulp above log(3).
  Launched launched(
      "x = tile fp32 3; y = log x; m = lt y 0x3f8c9f57:fp32; o = output int32 1; "
      "r = arange start=0 shape=[1]; p = addptr o r; store p r m");
  Outcome outcome{Status::Ran, {}, ImageLayout(launched.c).image(0)};
  EXPECT_TRUE(judge_on("cuda", launched.c, 0, launched.expected, outcome));
  EXPECT_FALSE(judge_on("interpreter", launched.c, 0, launched.expected, outcome));
  EXPECT_EQ(outcome.status, Status::Skipped);
}

// One cell gets an addition of each of these, and as many maxima that change nothing. No old value is stored.
Status mixed_atomics(const std::vector<int>& terms, Bits last, std::optional<Failure>& failure) {
  Launched launched(
      fmt::format("p = buffer int32 0; x = tile int32 {}; z = mul x 0; q = addptr p z; "
                  "a = atomic_add q x; b = atomic_max q z",
                  fmt::join(terms, " ")));
  Outcome outcome{Status::Ran, {}, launched.put(0, 0, last).image};
  failure = judge_on("cuda", launched.c, 0, launched.expected, outcome);
  return outcome.status;
}

TEST(Atomics, ManyUpdatesOfMixedKindsAreCheckedOrElseSkipped) {
  std::optional<Failure> failure;
  const std::vector<int> alike(64, 3);
  EXPECT_EQ(mixed_atomics(alike, 192, failure), Status::Ran);
  EXPECT_FALSE(failure);
  EXPECT_EQ(mixed_atomics(alike, 189, failure), Status::Ran);
  EXPECT_EQ(failure.value().kind, FailureKind::AtomicOrder);

  std::vector<int> distinct(32);
  std::iota(distinct.begin(), distinct.end(), 1);
  EXPECT_EQ(mixed_atomics(distinct, 528, failure), Status::Ran);
  EXPECT_FALSE(failure);
  EXPECT_EQ(mixed_atomics(distinct, 527, failure), Status::Skipped);
}

TEST(Values, AWrongValue) {
  EXPECT_EQ(Launched(kMasked).verdict(), "pass");
  Launched launched(kMasked);
  EXPECT_EQ(launched.put(1, 1, 0x8004).put(1, 2, 7).verdict(), "wrong-result at out0[1] x2");
  const Mismatch mismatch = launched.judged().value_or(Failure()).mismatch.value_or(Mismatch());
  EXPECT_EQ(mismatch.expected, Allowed::exact(4));
  EXPECT_EQ(mismatch.actual, 0x8004);
}

TEST(Values, AMissingWrite) {
  Launched launched(kMasked);
  EXPECT_EQ(launched.put(1, 2, 0xA5A5).verdict(), "wrong-result at out0[2] x1");
  EXPECT_THAT(launched.judged().value_or(Failure()).rule, HasSubstr("left as they were"));
}

TEST(Values, AStrayWrite) {
  EXPECT_EQ(Launched(kMasked).put(1, 3, 8).verdict(), "stray-write at out0[3] x1");
  EXPECT_EQ(Launched(kMasked).put(1, 4, 0).put(1, 5, 0).verdict(), "stray-write at out0[4] x2");
  EXPECT_EQ(Launched(kMasked).put(1, -1, 0).verdict(), "stray-write at out0[-1] x1");
  EXPECT_EQ(Launched(kMasked).put(0, 2, 0).verdict(), "stray-write at in0[2] x1");
}

TEST(Values, EveryByteOfTheImageIsJudged) {
  Launched launched(kMasked);
  for (char& byte : launched.image) {
    byte ^= 1;
    EXPECT_NE(launched.verdict(), "pass") << &byte - launched.image.data();
    byte ^= 1;
  }
  launched.image.pop_back();
  EXPECT_THROW(launched.judged(), CannotTest);
}

TEST(Values, FloatsHaveNoTolerance) {
  constexpr std::string_view kFloats = "x = tile fp32 1 0 nan 3; y = fadd x x; result y";
  EXPECT_EQ(Launched(kFloats).put(1, 0, 0x40000001).verdict(), "wrong-result at out0[0] x1");
  EXPECT_EQ(Launched(kFloats).put(1, 1, 0x80000000).verdict(), "wrong-result at out0[1] x1");
  EXPECT_EQ(Launched(kFloats).put(1, 2, 0x7f800000).verdict(), "wrong-result at out0[2] x1");
  EXPECT_EQ(Launched(kFloats).put(1, 2, 0xffc12345).verdict(), "pass");
  constexpr std::string_view kApproximate = "x = tile fp32 3; y = fdiv x 2.0; result y";
  EXPECT_EQ(Launched(kApproximate).put(1, 0, 0x3fc00002).verdict(), "pass");
  EXPECT_EQ(Launched(kApproximate).put(1, 0, 0x3fc00003).verdict(), "wrong-result at out0[0] x1");
}

std::string assertion(std::string_view operation) {
  return fmt::format(
      "k.py:7: kernel: block: [0,0,0], thread: [1,0,0] Assertion `int8 overflow detected for operation {}` failed.\n",
      operation);
}

TEST(Traps, ALaunchThatMustTrap) {
  const Launched launched("debug; x = tile int8 127; y = add x x; result y");
  EXPECT_EQ(launched.verdict(Status::Trapped, assertion("add") + assertion("add")), "pass");
  EXPECT_EQ(launched.verdict(), "overflow-check: missed trap");
  EXPECT_EQ(launched.verdict(Status::Trapped, assertion("mul")), "overflow-check: wrong message");
  EXPECT_EQ(launched.verdict(Status::Trapped, assertion("add") + assertion("mul")), "overflow-check: wrong message");
  EXPECT_EQ(launched.verdict(Status::Trapped), "overflow-check: wrong message");
}

TEST(Traps, ALaunchThatMayTrap) {
  Launched launched("debug; x = tile int8 100 -100 100 -100; y = sum x axis=0; result y");
  EXPECT_EQ(launched.verdict(), "pass");
  EXPECT_EQ(launched.verdict(Status::Trapped, assertion("add")), "pass");
  EXPECT_EQ(launched.put(1, 0, 1).verdict(), "wrong-result at out0[0] x1");
}

TEST(Traps, ALaunchThatMustNotTrap) {
  const Launched launched("debug; x = tile int8 126; y = add x 1:int8; result y");
  EXPECT_EQ(launched.verdict(), "pass");
  EXPECT_EQ(launched.verdict(Status::Trapped, assertion("add")), "overflow-check: false trap");
}

TEST(Judge, CrashesFaultsAndHangsFailButSkipsDoNot) {
  const Launched launched(kMasked);
  EXPECT_THAT(launched.verdict(Status::CompileCrash, "LLVM ERROR: no"), testing::StartsWith("compile-crash"));
  EXPECT_THAT(launched.verdict(Status::Fault, "illegal address"), testing::StartsWith("fault"));
  EXPECT_EQ(launched.verdict(Status::CompileHang), "hang: hang while compiling");
  EXPECT_EQ(launched.verdict(Status::Hang), "hang: hang while running");
  EXPECT_EQ(launched.verdict(Status::Skipped), "pass");
  EXPECT_EQ(launched.verdict(Status::Compiled), "pass");
}

TEST(Atomics, OldValuesMustFitSomeOrder) {
  constexpr std::string_view kTickets = "grid 3; p = buffer int32 5; old = atomic_add p 1; result old";
  EXPECT_EQ(Launched(kTickets).put(1, 0, 7).put(1, 1, 5).put(1, 2, 6).verdict(), "pass");
  EXPECT_EQ(Launched(kTickets).put(1, 0, 5).put(1, 1, 5).put(1, 2, 7).verdict(), "atomic-order");
  EXPECT_EQ(Launched(kTickets).put(1, 0, 6).put(1, 1, 7).put(1, 2, 8).verdict(), "atomic-order");
  EXPECT_EQ(Launched(kTickets).put(0, 0, 7).verdict(), "wrong-result at in0[0] x1");
}

TEST(Atomics, CopiesOfAnOldValueMustAgree) {
  constexpr std::string_view kCopies =
      "p = buffer int32 5; old = atomic_add p 1; b = broadcast old shape=[2]; result b";
  EXPECT_EQ(Launched(kCopies).put(1, 0, 5).put(1, 1, 5).verdict(), "pass");
  EXPECT_EQ(Launched(kCopies).put(1, 0, 0).put(1, 1, 5).verdict(), "atomic-order");
}

TEST(Atomics, SubnormalsMayBeFlushed) {
  constexpr std::string_view kTiny = "p = buffer fp32 0x00800001; old = atomic_add p 0x80800000:fp32; result old";
  EXPECT_EQ(Launched(kTiny).put(1, 0, 0x00800001).put(0, 0, 0).verdict(), "pass");
  EXPECT_EQ(Launched(kTiny).put(1, 0, 0x00800001).put(0, 0, 1).verdict(), "pass");
}

}  // namespace
}  // namespace tridiff
