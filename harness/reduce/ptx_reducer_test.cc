#include "harness/reduce/ptx_reducer.h"

#include <gtest/gtest.h>

#include "backends/simulator/testing.h"

namespace tridiff {
namespace {

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// `seen` is told of each candidate that has the wanted instruction.
std::string reduced(std::string_view lines, std::string_view wanted,
                    const std::function<void(const std::string&)>& seen, std::size_t threads = 1) {
  const auto fails = [&](const std::string& text) {
    if (has(text, wanted)) seen(text);
    return has(text, wanted);
  };
  return reduce_ptx(ptx::module_text(lines), fails, [] { return false; }, threads);
}

constexpr std::string_view kLoop = R"(
ld.global.b32 %r1, [%own];
mov.b32 %r2, 0;
add.s32 %r5, %tid, 3;
head:
add.s32 %r2, %r2, 1;
setp.gt.s32 %p1, %r2, 4;
@%p1 bra done;
add.s32 %r3, %r1, 7;  // this is not needed
div.u32 %r4, %r3, %r5;
popc.b32 %r1, %r4;
st.global.b32 [%own], %r1;
bra.uni head;
done:
ret;)";

TEST(PtxReducer, MakesOnlyKernelsThatEndAndReadWhatTheyWrote) {
  int candidates = 0;
  const std::string ptx = reduced(kLoop, "div.u32", [&](const std::string& text) {
    const ptx::Ran ran = ptx::run_module(text, {.most_steps = 10'000});
    EXPECT_NE(ran.end, ptx::Result::End::OutOfSteps) << text;
    EXPECT_EQ(ran.uninitialized_register, "") << text;
    EXPECT_TRUE(has(text, "add.s32 %r5, %tid, 3")) << "the divisor changed in\n" << text;
    ++candidates;
  });
  EXPECT_GT(candidates, 1);
  EXPECT_FALSE(has(ptx, "bra") || has(ptx, "setp") || has(ptx, "head") || has(ptx, "needed")) << ptx;
}

TEST(PtxReducer, GivesTheSameWithMoreThreads) {
  const auto ignore = [](const std::string&) {};
  const std::string ptx = reduced(kLoop, "popc", ignore);
  EXPECT_FALSE(has(ptx, "div") || has(ptx, "ld.global")) << ptx;
  EXPECT_EQ(reduced(kLoop, "popc", ignore, 3), ptx);
}

TEST(PtxReducer, KeepsAFenceOnlyAsLongAsItsAsynchronousInstruction) {
  constexpr std::string_view kDot = R"(
fence.proxy.async.shared::cta;
wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r1,%r2}, %d1, %d2, 1, 1, 1, 0, 0;
popc.b32 %r3, %r1;
st.global.b32 [%own], %r3;)";
  const auto ignore = [](const std::string&) {};
  EXPECT_TRUE(has(reduced(kDot, "wgmma", ignore), "fence"));
  EXPECT_FALSE(has(reduced(kDot, "popc", ignore), "fence"));
}

}  // namespace
}  // namespace tridiff
