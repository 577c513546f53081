#include "harness/check/estimate.h"

#include <algorithm>
#include <cmath>

#include "harness/capture/assess.h"
#include "kernel/ops/lines.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

using Choice = Variation::Choice;

constexpr double kMargin = 4;       // times the largest difference between the two runs, in a tensor
constexpr double kWidest = 0.25;    // of an estimate that is still of use, as Precision measures widths
constexpr double kTermsInARow = 2;  // of a sum. Its range is for adding all terms in a row, and a GPU adds a tree.

double middle_of(DType type, const Allowed& allowed) {
  return decode(type, allowed.lo) / 2 + decode(type, allowed.hi) / 2;
}

bool is_number(DType type, const Allowed& allowed) {
  return !allowed.is_unknown() && !allowed.or_nan && (!is_float(type) || std::isfinite(middle_of(type, allowed)));
}

// `reach` is the share of the range that errors really take.
Bits choose(DType type, const Allowed& allowed, Choice choice, double reach) {
  // Equal ranges get equal values, so that a tie stays one.
  const bool is_high = choice == Choice::RandomEnd && (allowed.lo * 0x9E37'79B9'7F4A'7C15 >> 63) != 0;
  const Bits end = is_high ? allowed.hi : allowed.lo;
  if (allowed.kind == Allowed::Kind::Pair || !is_number(type, allowed)) return end;
  const double middle = middle_of(type, allowed);
  return encode(type, choice == Choice::Middle ? middle : middle + reach * (decode(type, end) - middle));
}

// How far the runs are apart beyond the last digit, over 1 plus the size of the value. For integers it is 0 or 1.
double difference_of(DType type, const Allowed& middle, const Allowed& other) {
  if (middle == other && middle.is_tight()) return 0;
  if (!is_float(type) || !is_number(type, middle) || !is_number(type, other)) return middle.is_unknown() ? 0 : 1;
  const Allowed near = widen(type, Allowed::exact(encode(type, middle_of(type, middle))), 1);
  const double beyond =
      std::max(decode(type, near.lo) - middle_of(type, other), middle_of(type, other) - decode(type, near.hi));
  return std::max(beyond, 0.0) / (1 + std::abs(middle_of(type, middle)));
}

// Nothing unless it is narrower than what is proven.
std::optional<Allowed> estimate_of(const Write& proven, const Allowed& middle, double width) {
  const DType type = proven.type;
  if (!is_float(type) || !is_number(type, middle))
    return middle.is_tight() && overlap(type, proven.value, middle) ? std::optional(middle) : std::nullopt;
  const double value = middle_of(type, middle);
  // A little less than the tolerance, so that rounding the ends leaves the range within it.
  const double reach = std::max(width, 0.9 * usual_tolerance(type)) * (1 + std::abs(value));
  const Allowed near = widen(type, Allowed::exact(encode(type, value)), 1);
  // What atomics add up to is still a range.
  double lo = std::min({value - reach, decode(type, near.lo), 2 * decode(type, middle.lo) - value});
  double hi = std::max({value + reach, decode(type, near.hi), 2 * decode(type, middle.hi) - value});
  if (proven.value.kind == Allowed::Kind::Range) {
    const double least = decode(type, proven.value.lo);
    const double most = decode(type, proven.value.hi);
    if (!proven.value.or_nan && lo <= least && most <= hi) return {};
    lo = std::max(lo, least);
    hi = std::min(hi, most);
  }
  // The ends of a range are ordered with -0 below +0.
  return lo < hi ? std::optional(Allowed::range(encode(type, lo == 0 ? -0.0 : lo), encode(type, hi == 0 ? 0.0 : hi)))
                 : std::nullopt;
}

// That a reduction or a scan combines into one result, at most. It is 1 for other ops.
double count_terms(const Frame& frame, const Statement& statement) {
  if (statement.op->family != Family::Reduction && statement.op->family != Family::Scan) return 1;
  return static_cast<double>(Lines(frame.type(statement.operands[0]).shape, statement.attrs).length);
}

// The model has no bound for a sum of 16-bit floats with many terms, although a tree of additions stays close.
Allowed likely_sum(const Frame& frame, const Statement& sum, std::size_t line, Choice choice) {
  const Type& from = frame.type(sum.operands[0]);
  const DType type = frame.type(sum.results[0]).dtype;
  const Lines lines(from.shape, sum.attrs);
  const TileRef terms = frame.get(sum.operands[0]);
  double total = 0;
  double magnitudes = 0;
  for (std::size_t n = 0; n < lines.length; ++n) {
    const Allowed term = terms->allowed(lines.at(line, n));
    if (!is_number(from.dtype, term)) return Allowed::any();
    total += middle_of(from.dtype, term);
    magnitudes += std::abs(middle_of(from.dtype, term));
  }
  const double error = std::ldexp(kTermsInARow * magnitudes, -format_of(type).fraction - 1);
  return Allowed::exact(encode(type, choice == Choice::Middle ? total : total + error));
}

}  // namespace

void choose_values(Frame& frame, const Statement& statement, Choice choice) {
  for (const ValueId id : statement.results) {
    const Type& type = frame.type(id);
    const TileRef given = frame.get(id);
    if (given->is_plain() || type.pointer) continue;
    const double terms = count_terms(frame, statement);
    Tile chosen(given->size());
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      Allowed allowed = given->allowed(i);
      if (allowed.is_unknown() && is_op<"sum">(statement.op) && is_float(type.dtype))
        allowed = likely_sum(frame, statement, i, choice);
      const bool has_choice = allowed.kind == Allowed::Kind::Range || allowed.kind == Allowed::Kind::Pair;
      chosen.set(i,
                 {has_choice ? Allowed::exact(choose(type.dtype, allowed, choice, std::min(1.0, kTermsInARow / terms)))
                             : allowed});
    }
    frame.set(id, std::move(chosen));
  }
}

std::vector<Write> estimate_writes(LaunchModel& model, const Expected& expected, Variation variation) {
  std::vector<Write> wide;
  std::ranges::copy_if(expected.writes, std::back_inserter(wide),
                       [](const Write& each) { return !is_held_closely(each.type, each.value); });
  if (wide.empty()) return {};
  variation.choice = Choice::Middle;
  const Expected middle = model.run(expected.programs, variation);
  variation.choice = Choice::RandomEnd;
  const Expected other = model.run(expected.programs, variation);
  const auto is_alike = [&](const Expected& run) {
    return !run.stop && std::ranges::equal(expected.writes, run.writes, {}, &Write::address, &Write::address);
  };
  if (!is_alike(middle) || !is_alike(other)) return {};
  std::map<std::uint16_t, double> widths;  // by tensor
  for (std::size_t i = 0; i < middle.writes.size(); ++i) {
    const Write& write = middle.writes[i];
    double& width = widths[write.param];
    width = std::max(width, kMargin * difference_of(write.type, write.value, other.writes[i].value));
  }
  std::vector<Write> narrowed;
  for (const Write& write : wide) {
    if (widths[write.param] > kWidest) continue;
    const Allowed& value = std::ranges::lower_bound(middle.writes, write.address, {}, &Write::address)->value;
    if (const std::optional<Allowed> estimate = estimate_of(write, value, widths[write.param]))
      narrowed.emplace_back(write).value = *estimate;
  }
  return narrowed;
}

}  // namespace tridiff
