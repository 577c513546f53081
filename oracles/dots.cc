// The oracle for dots on Hopper: the result must be that of one order of summing, bit for bit.
#include "kernel/edits/edit.h"
#include "oracles/judge.h"

namespace tridiff {

std::optional<Failure> judge_dots(const Case& c, std::size_t set, const Expectation& expected,
                                  const std::string& image) {
  // Each dot may have an order of its own. Any beyond these are left to the general bound.
  constexpr std::size_t kMostDots = 2;
  if (expected.tight == expected.written) return {};
  std::vector<std::pair<const Statement*, std::vector<DotOrder>>> dots;
  std::size_t combinations = 1;
  for (const Statement* statement : list_statements(c.program)) {
    std::vector<DotOrder> orders = hopper_orders(c.program, *statement);
    if (orders.empty() || dots.size() == kMostDots) continue;
    combinations *= orders.size();
    dots.emplace_back(statement, std::move(orders));
  }
  std::optional<Failure> closest;
  Accuracy accuracy = dots.empty() ? Accuracy() : device_accuracy(c.options);
  for (std::size_t n = 0; !dots.empty() && n < combinations; ++n) {
    std::size_t rest = n;
    for (const auto& [statement, orders] : dots) {
      accuracy.dot_orders[statement] = orders[rest % orders.size()];
      rest /= orders.size();
    }
    std::optional<Failure> failure = judge_memory(c, set, expect(c, set, accuracy), image);
    if (!failure) return {};
    if (!closest || failure->mismatch->count < closest->mismatch->count) closest = std::move(failure);
  }
  if (closest)
    closest->rule = "A dot must give what Hopper's tensor cores, or fused multiply-adds, make of its operands.";
  return closest;
}

}  // namespace tridiff
