#include "kernel/ops/welford.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernel/model/frame.h"
#include "kernel/ops/lines.h"

namespace tridiff {
namespace {

constexpr DType kType = DType::F32;
constexpr double kUnit = 0x1p-24;
constexpr double kLargest = 0x1p40;  // so that no product overflows
constexpr double kTiny = 0x1p-100;   // more than all that underflows

struct Interval {
  double middle = 0;
  double radius = HUGE_VAL;
};

// A step wider, since a product may enter unrounded.
Interval interval_of(const Allowed& allowed) {
  const Allowed wide = widen(kType, allowed, 1);
  if (wide.is_unknown() || wide.or_nan) return {};
  const double lo = decode(kType, wide.lo);
  const double hi = decode(kType, wide.hi);
  return lo > -kLargest && hi < kLargest ? Interval{(lo + hi) / 2, (hi - lo) / 2} : Interval{};
}

struct Part {
  Interval mean;
  Interval squares;
  double count;
};

Allowed around(double middle, double radius) {
  return widen(kType, Allowed::range(encode(kType, middle - radius), encode(kType, middle + radius)), 1);
}

// In any order of n parts. A join's mean is off by at most u times its size and 7 u times the gap between the two. From
// there on it is as if all the values behind it had been moved by that much, and these moves add up to `off`. Moving
// some values by e changes the squares by 2 e times the sum of their deviations, which is at most half the sum of all
// deviations' sizes, and by terms in e^2.
std::array<Allowed, 3> joined(const std::vector<Part>& parts) {
  double count = 0;
  double total = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double radius = 0;
  Interval within{0, 0};
  double size = 0;
  for (const auto& [mean, squares, weight] : parts) {
    count += weight >= 0 && weight == std::floor(weight) ? weight : HUGE_VAL;
    total += weight * mean.middle;
    least = std::min(least, mean.middle - mean.radius);
    most = std::max(most, mean.middle + mean.radius);
    radius = std::max(radius, mean.radius);
    within = {within.middle + squares.middle, within.radius + squares.radius};
    size += std::abs(squares.middle) + squares.radius;
  }
  const auto n = static_cast<double>(parts.size());
  if (count == 0 || count > 1 / kUnit || !std::isfinite(radius + size) || n * kUnit > 0x1p-8)
    return {Allowed::any(), Allowed::any(), Allowed::any()};
  double between = 0;
  double deviations = 0;
  for (const Part& part : parts) {
    const double deviation = std::abs(part.mean.middle - total / count);
    between += part.count * deviation * deviation;
    deviations += part.count * deviation;
  }
  const double off = radius + 1.1 * n * kUnit * (7 * (most - least) + std::max(-least, most)) + kTiny;
  const double by_gaps = (off + radius) * deviations + 4 * off * off * count;
  const double by_rounding = 1.1 * (2 * n + 12) * kUnit * (size + between + by_gaps) + kTiny;
  return {around(total / count, off), around(within.middle + between, within.radius + by_gaps + by_rounding),
          Allowed::exact(encode(kType, count))};
}

}  // namespace

Types infer_welford(const TypeQuery& s) {
  s.expect(3);
  const Type& type = s.operands[0];
  require(type.is({kType}) && s.operands[1] == type && s.operands[2] == type, "takes three fp32 tiles of one shape");
  return Types(3, type.with_shape(reduced_shape(s)));
}

void run_welford(Frame& frame, const Statement& s) {
  const Lines lines(frame.type(s.operands[0]).shape, s.attrs);
  const std::array inputs{frame.get(s.operands[0]), frame.get(s.operands[1]), frame.get(s.operands[2])};
  frame.count_work(3 * inputs[0]->size());
  std::array results{Tile(lines.count), Tile(lines.count), Tile(lines.count)};
  for (std::size_t line = 0; line < lines.count; ++line) {
    std::vector<Part> parts;
    for (std::size_t i = 0; i < lines.length; ++i) {
      const std::size_t at = lines.at(line, i);
      parts.push_back({interval_of(inputs[0]->allowed(at)), interval_of(inputs[1]->allowed(at)),
                       inputs[2]->is_exact(at) ? decode(kType, inputs[2]->bits()[at]) : HUGE_VAL});
    }
    const std::array<Allowed, 3> allowed = joined(parts);
    for (std::size_t k = 0; k < 3; ++k) results.at(k).set(line, {allowed.at(k)});
  }
  for (std::size_t k = 0; k < 3; ++k) frame.set(s.results[k], std::move(results.at(k)));
}

}  // namespace tridiff
