#include "fuzzers/guidance/steering.h"

#include <gtest/gtest.h>

#include <set>

#include "fuzzers/generator/generator.h"
#include "kernel/case_file/case_file.h"
#include "kernel/program/gluon.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

GeneratorSettings usual() { return {.target = cuda_target(90), .input_sets = 1}; }

TEST(Steering, AnOpCombinesWithItsTypeItsLoopAndTheOptions) {
  const auto looped = [](std::string_view type, std::string_view attribute) {
    return sketch(
        fmt::format("t = tile {} 1 2; y = for 0 2 1 t {} {{ i a; b = add a t; yield b; }}; result y", type, attribute));
  };
  Case c = looped("int32", "");
  const std::vector<std::uint64_t> plain = combinations_in(c);
  EXPECT_NE(combinations_in(looped("int8", "")), plain);
  EXPECT_GT(combinations_in(looped("int32", "flatten=1")).size(), plain.size() + 1);
  c.options.debug = true;
  EXPECT_EQ(combinations_in(c), plain);
  c.options.num_ctas = 2;
  EXPECT_GT(combinations_in(c).size(), plain.size() + 1);
}

TEST(Steering, PrefersKernelsInGluonAndWithWarpSpecialization) {
  const auto count_in = [](const std::function<Case(std::uint64_t index)>& make) {
    int count = 0;
    for (std::uint64_t index = 0; index < 300; ++index) {
      const Case c = make(index);
      count += is_gluon(c.program) || case_text(c).find("warp_specialize") != std::string::npos ? 1 : 0;
    }
    return count;
  };
  EXPECT_GT(count_in([](std::uint64_t index) { return campaign_case(usual(), 7, index); }),
            1.8 * count_in([](std::uint64_t index) { return generate(usual(), 7, index); }));
}

TEST(Steering, ReachesMoreCombinationsForEachStatement) {
  const auto yield_of = [](const std::function<Case(std::uint64_t index)>& make) {
    std::set<std::uint64_t> reached;
    std::int64_t statements = 0;
    for (std::uint64_t index = 0; statements < 15'000; ++index) {
      const Case c = make(index);
      std::ranges::copy(combinations_in(c), std::inserter(reached, reached.end()));
      walk(c.program.kernel, [&](const Statement&) { ++statements; });
    }
    return static_cast<double>(reached.size());
  };
  EXPECT_GT(yield_of([](std::uint64_t index) { return campaign_case(usual(), 7, index); }),
            1.1 * yield_of([](std::uint64_t index) { return generate(usual(), 7, index); }));
}

TEST(Steering, KeepsTheKernelsThatAimAtFacts) {
  int kept = 0;
  for (std::uint64_t index = 0; index < 100; ++index) {
    Choices choices = choices_for(7, index, 0);
    if (Policy(usual(), choices).idiom != Idiom::Facts) continue;
    EXPECT_EQ(case_text(campaign_case(usual(), 7, index)), case_text(generate(usual(), 7, index)));
    ++kept;
  }
  EXPECT_GT(kept, 0);
}

TEST(Steering, LeavesAProfileOfNumbersAlone) {
  GeneratorSettings settings = usual();
  settings.profile = Profile::Fp8;
  for (std::uint64_t index = 0; index < 8; ++index)
    EXPECT_EQ(case_text(campaign_case(settings, 7, index)), case_text(generate(settings, 7, index)));
}

}  // namespace
}  // namespace tridiff
