// Kernels with explicit layouts, through real Gluon and the simulator.
#include "kernel/program/gluon.h"

#include <gmock/gmock.h>

#include "fuzzers/generator/generator.h"
#include "harness/execute/trial.h"
#include "harness/testing.h"
#include "kernel/printing/source.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using testing::HasSubstr;

const Testbed& simulator() {
  static const Testbed kTestbed(test_settings({"cuda-sim"}));
  return kTestbed;
}

// `x` is a 32 x 32 tile of int32, and `y` the same in that layout.
Case with_layout(std::string_view layout, std::string_view rest) {
  return sketch(fmt::format("r = arange start=0 shape=[1024]; x = reshape r shape=[32,32]; y = convert_layout x {}; {}",
                            layout, rest));
}

constexpr std::string_view kBlocked = "per_thread=[2,1] lanes=[8,4] warps=[2,2] order=[0,1]";

TEST(Gluon, EachKindOfLayoutServesEachKindOfOp) {
  if (simulator().target().missing.contains("gluon")) GTEST_SKIP() << "this Triton has no Gluon";
  for (const std::string& layout :
       {std::string(kBlocked), std::string("mma=2 warps=[2,2]"), std::string("mma=3 warps=[4,1]"),
        std::string("mma=2 warps=[2,2] operand=1 k_width=2"),
        std::string("slice=1 per_thread=[1,1,2] lanes=[4,2,4] warps=[4,1,1] order=[2,1,0]"),
        fmt::format("{} swizzle=[4,1,8] shared_order=[1,0]", kBlocked),
        fmt::format("{} padding=[32,4] shared_order=[1,0]", kBlocked), std::string("bits=[3,4,0,9,5,1,7]"),
        std::string("nvmma=64 shared_order=[0,1] buffers=[3,1] parts=[0,2,1]"),
        std::string("shared_bits=[0,1,6,2] xor=[4,2] reshaped=1")}) {
    const Case c = with_layout(layout,
                               "s = sum y axis=1; e = expand_dims s axis=1; t = permute y order=[1,0]; a = add t e;"
                               "m = cummax y axis=0; z = for 0 3 1 y { i v; w = xor v t; yield w; };"
                               "result a; result m; result z");
    const Trial trial = try_case(*simulator().find("cuda-sim"), {c, {0}}, expect_all(c));
    EXPECT_TRUE(trial.passed()) << kernel_source(c) << trial.outcomes.front().log;
  }
}

TEST(Gluon, ADotTakesTheLayoutOfItsAccumulator) {
  if (simulator().target().missing.contains("gluon")) GTEST_SKIP() << "this Triton has no Gluon";
  for (const auto& [layout, precision, call] :
       {std::tuple(kBlocked, "input_precision=ieee", "gl.dot_fma("), {"mma=2 warps=[2,2]", "", " mma_v2("}}) {
    const Case c =
        with_layout(layout, fmt::format("m = and y 3; f = cast m to=fp32; d = dot f f f {}; result d", precision));
    EXPECT_THAT(kernel_source(c), HasSubstr(call));
    const Trial trial = try_case(*simulator().find("cuda-sim"), {c, {0}}, expect_all(c));
    EXPECT_TRUE(trial.passed()) << kernel_source(c) << trial.outcomes.front().log;
  }
}

TEST(Gluon, AViewThatTheTileHasNoRoomForIsLeftOut) {
  EXPECT_THAT(kernel_source(with_layout("swizzle=[4,2,8] parts=[0,2,1]", "result y")), HasSubstr(".slice(32, 32, 0)"));
  EXPECT_THAT(kernel_source(with_layout("swizzle=[4,8,8] parts=[0,2,1]", "result y")),
              testing::Not(HasSubstr(".slice(")));
}

TEST(Gluon, TheDefaultLayoutSuitsTheTilesThatAreLeft) {
  Case c = sketch(
      "r = arange start=0 shape=[64]; x = reshape r shape=[16,4]; y = convert_layout x; result y;"
      "w = broadcast 1 shape=[8,64]");
  EXPECT_THAT(kernel_source(c), HasSubstr("[1, 32], [4, 1]"));
  c.program.kernel.body.pop_back();
  EXPECT_THAT(kernel_source(c), HasSubstr("[8, 4], [2, 2]"));
}

TEST(Gluon, BlocksOfAClusterWaitForEachOthersSharedMemory) {
  Case c = with_layout("blocks=[0,0] nvmma=128 shared_blocks=[1,2]", "result y");
  EXPECT_THAT(kernel_source(c), testing::Not(testing::ContainsRegex("cga_layout|barrier")));
  c.options.num_ctas = 4;
  EXPECT_THAT(kernel_source(c), HasSubstr("NVMMASharedLayout(64, 32, 2, cga_layout=[[0, 1], [0, 0]])"));
  EXPECT_THAT(kernel_source(c), HasSubstr("cga_layout=[[1, 0], [2, 0]])"));
  EXPECT_THAT(kernel_source(c), testing::ContainsRegex(R"(barrier\(cluster=True\)\s+v[0-9]+ = shared0.load)"));
}

TEST(Gluon, TheFrontEndRefusesNoGeneratedKernelForItsLayouts) {
  if (simulator().target().missing.contains("gluon")) GTEST_SKIP() << "this Triton has no Gluon";
  GeneratorSettings settings{simulator().target(), Profile::Gluon, 1};
  // Known issues of the front end.
  settings.target.avoid = {{{"attr:parts", "attr:permuted"}}, {{"elements:1", "attr:permuted|attr:reshaped"}}};
  int tried = 0;
  for (std::uint64_t index = 0; tried < 30; ++index) {
    ASSERT_LT(index, 1000U);
    const Case c = generate(settings, 1, index);
    if (!is_gluon(c.program)) continue;
    ++tried;
    const Outcome outcome =
        simulator().find("cuda-sim")->run({.c = c, .sets = {0}, .through = Through::Passes}).front();
    EXPECT_THAT(outcome.log, testing::Not(testing::ContainsRegex("[Ll]ayout"))) << kernel_source(c);
  }
}

TEST(Gluon, TheInterpreterSkipsIt) {
  const Case c = with_layout(kBlocked, "result y");
  EXPECT_TRUE(try_offered(host_testbed(), *host_testbed().find("interpreter"), {c, {0}}, expect_all(c)).is_skipped());
}

TEST(Gluon, ACaseThatItCannotExpressIsRefused) {
  const auto refusal = [](std::string_view layout, std::string_view rest) {
    return error_of([&] { with_layout(layout, rest); });
  };
  EXPECT_THAT(refusal(kBlocked, "s = sort y; result s"), HasSubstr("cannot have this sort"));
  EXPECT_THAT(refusal("mma=2 warps=[1,2]", "result y"), HasSubstr("multiply to num_warps"));
  EXPECT_THAT(refusal("bits=[1,2,1]", "result y"), HasSubstr("names a bit twice"));
  EXPECT_THAT(refusal("bits=[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14]", "result y"), HasSubstr("more than 14"));
  EXPECT_THAT(refusal("bits=[64]", "result y"), HasSubstr("from 0 to 23"));
  EXPECT_THAT(refusal("nvmma=32 parts=[2,2,0]", "result y"), HasSubstr("needs an axis"));
  EXPECT_THAT(refusal("mma=3 warps=[2,2]", "result y"), HasSubstr("groups of four warps"));
  EXPECT_THAT(refusal("per_thread=[1,1] lanes=[4,4] warps=[2,2] order=[0,1]", "result y"), HasSubstr("to 32"));
  EXPECT_THAT(refusal("per_thread=[1] lanes=[32] warps=[4] order=[0]", "result y"), HasSubstr("needs 2 numbers"));
}

}  // namespace
}  // namespace tridiff
