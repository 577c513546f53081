// False facts of the real Triton, in kernels whose own code is right.
#include "harness/triage/fact_use.h"

#include <gtest/gtest.h>

#include "fuzzers/guidance/steering.h"
#include "harness/execute/trial.h"
#include "harness/testing.h"
#include "harness/triage/blame.h"
#include "harness/triage/executor.h"
#include "harness/triage/ladder.h"
#include "kernel/printing/source.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using enum FalseFact::Property;

const Testbed& simulated() {
  static const Testbed kTestbed(test_settings({"cuda-sim"}));
  return kTestbed;
}

Backend& simulator() { return *simulated().find("cuda-sim"); }
Compiler& fact_compiler() { return *compiler_of(simulated(), simulator()); }
Trial simulate_first(const Case& c) { return try_case(simulator(), {c, {0}}, expect_all(c)); }

struct Unused {
  std::string_view kernel;
  FalseFact::Property property;
  std::string_view op;
};

TEST(FactUse, MakesEachKindOfFalseFactAFailureThatIsBlamedOnIt) {
  constexpr std::array<Unused, 5> kKernels{{
      {"n = scalar int32 -16; r = arange start=0 shape=[32]; s = add r n; q = div s 8; result q", Constancy,
       "arith.divsi"},
      {"n = scalar int32 -16; r = arange start=0 shape=[32]; s = add r n; q = rem s 8; result q", Contiguity,
       "arith.remsi"},
      {"r = arange start=0 shape=[32]; s = add r r; result s", Divisibility, "arith.addi"},
      {"n = scalar int32 -16; r = arange start=0 shape=[32]; c = expand_dims r axis=1; s = add c n; "
       "b = broadcast s shape=[32,2]; q = div b 8; result q",
       Constancy, "arith.divsi"},
      {"grid 2 1 1; n = scalar int32 -16; r = arange start=0 shape=[32]; s = add r n; y = for 0 3 1 r { i a; "
       "k = mul i 16; t = add s k; q = rem t 8; b = xor a q; yield b; }; result y",
       Contiguity, "arith.remsi"},
  }};
  for (const auto& [kernel, property, op] : kKernels) {
    SCOPED_TRACE(kernel);
    const Case c = sketch(kernel);
    ASSERT_TRUE(simulate_first(c).passed());
    const std::optional<FalseFact> fact = find_false_fact(fact_compiler(), c);
    ASSERT_TRUE(fact);
    EXPECT_EQ(fact->property, property);
    const std::optional<Case> used = with_use_of(*fact, c);
    ASSERT_TRUE(used);
    const std::optional<Failure> failure = simulate_first(*used).failure;
    ASSERT_TRUE(failure) << kernel_functions(*used);
    EXPECT_EQ(climb_ladder(fact_compiler(), {*used, *failure, "cuda-sim"}).blame.culprit,
              fmt::format("axis analysis of {}", op));
  }
}

TEST(FactUse, TakesTheInputSetOnWhichTheFactIsFalse) {
  Case c = sketch("n = scalar int32 16; r = arange start=0 shape=[32]; s = add r n; q = div s 8; result q");
  EXPECT_FALSE(find_false_fact(fact_compiler(), c));
  c.inputs.push_back(c.inputs.front());
  c.inputs.back().scalars.front() = wrap(DType::I32, -16);
  EXPECT_TRUE(simulate_first(with_use_of(find_false_fact(fact_compiler(), c).value(), c).value()).failure);
}

// The minimum is not contiguous where the sum wraps. But no vector is loaded from offsets that are not aligned.
TEST(FactUse, PassesIfNoCodeCanRelyOnTheFact) {
  const Case c = sketch(
      "n = scalar int32 -3; r = arange start=0 shape=[32]; s = add r n; u = cast s to=uint32; v = cast r to=uint32; "
      "m = min u v; result m");
  EXPECT_TRUE(simulate_first(with_use_of(find_false_fact(fact_compiler(), c).value(), c).value()).passed());
}

TEST(FactUse, ACampaignFailsOnAKernelThatIsRightByItself) {
  LocalExecutor executor(simulated());
  const CampaignConfig config{.seed = 8003, .input_sets = 5};
  constexpr std::uint64_t kIndex = 5989;
  EXPECT_EQ(executor.test(config, kIndex, {}).failures.size(), 1U);
  const Case c = campaign_case(executor.generator(config), config.seed, kIndex);
  EXPECT_TRUE(executor.test(config, kIndex, c).failures.empty());
}

}  // namespace
}  // namespace tridiff
