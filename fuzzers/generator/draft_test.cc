#include "fuzzers/generator/draft.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "fuzzers/generator/steps.h"
#include "kernel/model/model.h"

namespace tridiff {
namespace {

const GeneratorSettings& tiny() {
  static const GeneratorSettings kSettings{.target = cuda_target(90), .input_sets = 2, .max_tile_bits = 4};
  return kSettings;
}

TEST(Draft, OffersNoScalarThatComesFromAForgottenStore) {
  Choices choices(1);
  Draft d(tiny(), choices);
  const Formula seven = [](std::size_t, std::int64_t) { return Bits{7}; };
  const auto is_offered = [&](const Formula& formula, const Placement& placement) {
    const ValueId loaded = d.emit("load", {d.buffer_parameter(DType::I32, formula, placement)});
    const ValueId computed = d.emit("xor", {loaded, d.integer(1)});
    return std::ranges::count(d.scalar_integers(), computed) != 0;
  };
  EXPECT_TRUE(is_offered(seven, {}));
  EXPECT_FALSE(is_offered(seven, {.overwritten = true}));
  EXPECT_FALSE(is_offered({}, {}));
}

TEST(Draft, KnowsTheRangeOfEachScalarThatItOffersAfterARewrite) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Choices choices(seed);
    Draft d(tiny(), choices);
    d.pool.push_back(d.scalar_parameter(DType::I32, [](std::size_t) { return Bits{1 << 20}; }));
    for (int n = 0; n < 3; ++n) d.attempt([&] { tempt_rewrite(d); });
    for (const ValueId id : d.scalar_integers()) {
      d.attempt([&] {
        d.emit("assume", {d.emit("ge", {id, d.integer(d.facts(id).lo, d.type(id).dtype)})});
        d.emit("assume", {d.emit("le", {id, d.integer(d.facts(id).hi, d.type(id).dtype)})});
      });
    }
    EXPECT_NO_THROW(expect_all(d.finish())) << seed;
  }
}

}  // namespace
}  // namespace tridiff
