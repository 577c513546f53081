// The oracle for dots on Hopper: the result must be that of one order of summing, bit for bit.
#include "oracles/judge.h"

namespace tridiff {

std::optional<Failure> judge_dots(const Case& c, std::size_t set, const Expectation& expected,
                                  const std::string& image) {
  if (expected.tight == expected.written) return {};
  std::optional<Failure> closest;
  for (DotOrders& orders : hopper_order_choices(c.program)) {
    Accuracy accuracy = device_accuracy(c.options);
    accuracy.dot_orders = std::move(orders);
    std::optional<Failure> failure = judge_memory(c, set, expect(c, set, accuracy), image);
    if (!failure) return {};
    if (!closest || failure->mismatch->count < closest->mismatch->count) closest = std::move(failure);
  }
  if (closest)
    closest->rule = "A dot must give what Hopper's tensor cores, or fused multiply-adds, make of its operands.";
  return closest;
}

}  // namespace tridiff
