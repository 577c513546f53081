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
#include "reports/store/record_json.h"
#include "reports/summary/summary.h"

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
std::vector<FalseFact> false_facts(const Case& c) { return check_facts(fact_compiler(), c).false_facts; }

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
    const FalseFact fact = false_facts(c).at(0);
    EXPECT_EQ(fact.property, property);
    const std::optional<Case> used = with_use_of(fact, c);
    ASSERT_TRUE(used);
    const std::optional<Failure> failure = simulate_first(*used).failure;
    ASSERT_TRUE(failure) << kernel_functions(*used);
    EXPECT_EQ(climb_ladder(fact_compiler(), {*used, *failure, "cuda-sim"}).blame.culprit,
              fmt::format("axis analysis of {}", op));
  }
}

TEST(FactUse, TakesTheInputSetOnWhichTheFactIsFalse) {
  Case c = sketch("n = scalar int32 16; r = arange start=0 shape=[32]; s = add r n; q = div s 8; result q");
  EXPECT_TRUE(false_facts(c).empty());
  c.inputs.push_back(c.inputs.front());
  c.inputs.back().scalars.front() = wrap(DType::I32, -16);
  EXPECT_TRUE(simulate_first(with_use_of(false_facts(c).at(0), c).value()).failure);
}

TEST(FactUse, GoesOnPastAFalseFactButNotToThoseThatFollowFromIt) {
  const Case c = sketch(
      "n = scalar int32 -16; r = arange start=0 shape=[32]; s = add r n; q = div s 8; x = xor q n; result x; "
      "m = rem s 8; result m");
  std::vector<std::string> ops;
  for (const FalseFact& fact : false_facts(c)) ops.push_back(fact.op);
  EXPECT_EQ(ops, (std::vector<std::string>{"arith.divsi", "arith.remsi"}));
}

// The minimum is not contiguous where the sum wraps. But no vector is loaded from offsets that are not aligned.
TEST(FactUse, PassesIfNoCodeCanRelyOnTheFact) {
  const Case c = sketch(
      "n = scalar int32 -3; r = arange start=0 shape=[32]; s = add r n; u = cast s to=uint32; v = cast r to=uint32; "
      "m = min u v; result m");
  EXPECT_TRUE(simulate_first(with_use_of(false_facts(c).at(0), c).value()).passed());
}

// A kernel that is right by itself, and whose facts a campaign checks.
const CampaignConfig& checked_campaign() {
  static const CampaignConfig kConfig{.seed = 8003, .input_sets = 5};
  return kConfig;
}
constexpr std::uint64_t kCheckedIndex = 2653;

TEST(FactUse, ACampaignFailsOnAKernelThatIsRightByItself) {
  LocalExecutor executor(simulated());
  const CampaignConfig& config = checked_campaign();
  const CaseResult result = executor.test(config, kCheckedIndex, {});
  EXPECT_EQ(result.failures.size(), 1U);
  EXPECT_NE(summary_text(result.counts, {}).find("axis facts were checked in 1 kernel."), std::string::npos);
  const Case c = campaign_case(executor.generator(config), config.seed, kCheckedIndex);
  EXPECT_TRUE(executor.test(config, kCheckedIndex, c).failures.empty());
}

// Triton's compiler, without the log of a build with assertions.
class CompilerWithoutLog final : public Compiler {
 public:
  Compilation compile(const Job& job) override { return fact_compiler().compile(job); }
  std::optional<Steps> compile_in_steps(const Job& job, bool each_llvm_pass) override {
    return fact_compiler().compile_in_steps(job, each_llvm_pass);
  }
};

TEST(FactUse, ACampaignSaysWhyItCouldNotCheckAKernel) {
  const Precompiled without_log{[](int) { return std::make_unique<CompilerWithoutLog>(); }, self_test_case()};
  const Testbed testbed(test_settings({"cuda-sim"}), simulated().toolchain(), &without_log);
  const Summary counts = LocalExecutor(testbed).test(checked_campaign(), kCheckedIndex, {}).counts;
  Summary total;
  read_counts(counts_json(counts), total);
  total.add_counts(counts);
  EXPECT_EQ(total.facts_checked, 0);
  EXPECT_EQ(losses_of(total),
            std::vector<std::string>{"Skipped the check of axis facts in 2 kernels: Triton logged no facts, as happens "
                                     "when it is built without assertions."});
}

}  // namespace
}  // namespace tridiff
