#include "kernel/ops/elementwise.h"

#include "kernel/claims.h"

namespace tridiff {
namespace {

// Those around zero, the ends of the range, and the square roots of those.
std::vector<Bits> edges(DType type) {
  std::vector<Bits> all;
  for (const Bits centre : {Bits{0}, sign_bit(type), Bits{1} << (width_of(type) / 2), Bits{46341}}) {
    for (Bits near = centre - 2; near != centre + 3; ++near)
      all.insert(all.end(), {near & all_ones(type), -near & all_ones(type)});
  }
  return all;
}

TEST(NarrowLanes, GiveWhatWideOnesDo) {
  int compared = 0;
  for (const Op* op : all_ops()) {
    const Elementwise* const rule = op->elementwise;
    if (rule == nullptr || !rule->eval.has_narrow) continue;
    ++compared;
    for (const DType type : (rule->types - kFloats - DTypeSet{DType::I64, DType::U64}).list()) {
      const DType result = rule->gives_bool ? DType::I1 : type;
      for (const Bits a : edges(type)) {
        for (const Bits b : edges(type)) {
          Lane wide{.type = type, .result = result, .bits = {a, b}};
          NarrowLane narrow{is_signed(type) ? sign_bit(type) : 0, all_ones(result), {a, b}};
          const bool same =
              rule->eval(wide) == rule->eval.narrow(narrow) && wide.overflowed == (narrow.overflowed != 0);
          ASSERT_TRUE(same) << op->name << " of " << describe(type, a) << " and " << describe(type, b);
        }
      }
    }
  }
  EXPECT_GE(compared, 16);
}

}  // namespace
}  // namespace tridiff
