#include <gtest/gtest.h>

#include <set>

#include "fuzzers/generator/steps.h"
#include "kernel/model/model.h"
#include "kernel/ops/lists.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

TEST(MathStep, MakesEachOfItsOpsAndRangesOnlyWhereThePolicyAllows) {
  std::set<std::string_view> missing;
  for (const std::span<const Op> list : {math_ops(), random_ops(), custom_ops()}) {
    for (const Op& op : list) missing.insert(op.name);
  }
  const GeneratorSettings settings{.target = cuda_target(90), .input_sets = 1, .max_tile_bits = 5};
  std::int64_t written = 0;
  std::int64_t tight = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Choices choices(seed);
    Draft d(settings, choices);
    for (int n = d.policy.approximate ? 6 : 1; n > 0; --n) d.attempt([&] { store(d, math_step(d).back()); });
    if (!d.has_effect()) continue;
    const Case c = d.finish();
    verify(c);
    walk(c.program.kernel, [&](const Statement& statement) { missing.erase(statement.op->name); });
    const Expectation expected = expect(c, 0);
    written += d.policy.approximate ? 0 : expected.written;
    tight += d.policy.approximate ? 0 : expected.tight;
  }
  EXPECT_EQ(missing, std::set<std::string_view>());
  EXPECT_GT(100 * tight, 99 * written);
}

}  // namespace
}  // namespace tridiff
