#include "oracles/diagnosis.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <map>

#include "kernel/ops/casts.h"

namespace tridiff {
namespace {

using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64, "it must hold any integer, and the midpoint of two doubles");

constexpr std::array<std::string_view, 9> kErrorNames{
    "tie",       "lost carry", "double rounding", "rounding direction", "saturation",
    "subnormal", "NaN",        "signed zero",     "wrong value"};

// A route to a double rounding must be followed this often, and in this share of its wrong turns.
constexpr std::int64_t kFewestFollowed = 8;
constexpr std::int64_t kPercentFollowed = 95;
// An op is wrong throughout if it is plainly wrong for one in this many ordinary inputs.
constexpr std::int64_t kThroughout = 8;

bool is_wrong(const Operation& operation, const Sample& sample) {
  return !allows(operation.result, sample.expected, sample.actual);
}

bool is_fma(const Operation& operation) {
  return operation.arity() == 3 && !operation.selects() && operation.op->elementwise->fusion == Fusion::Multiplies;
}

// A way to round twice, and the result that it gives.
struct Route {
  std::string name;
  std::function<Bits(const Input&)> result;
};

std::vector<Route> routes_of(const Operation& operation) {
  const DType from = operation.type;
  const DType to = operation.result;
  std::vector<Route> routes;
  if (!is_float(to) || operation.via || !(operation.is_cast() || is_fma(operation))) return routes;
  if (is_fma(operation)) {
    routes.push_back({"of the product, then the sum", [=](const Input& x) {
                        const Bits product = encode(to, decode(from, x[0]) * decode(from, x[1]));
                        return encode(to, decode(to, product) + decode(from, x[2]));
                      }});
  }
  for (const DType middle : kStandardFloats.list()) {
    if (middle == from || format_of(middle).fraction <= format_of(to).fraction) continue;
    for (const Rounding first : {Rounding::NearestEven, Rounding::TowardZero}) {
      if (first == Rounding::TowardZero && !(operation.is_cast() && is_conversion(from, middle, first))) continue;
      routes.push_back({fmt::format("through {}{}", name_of(middle), first == Rounding::TowardZero ? " (rtz)" : ""),
                        [=](const Input& x) {
                          const Allowed once = operation.is_cast() ? convert(from, x[0], middle, first)
                                                                   : computed_in(middle, operation, x);
                          return encode(to, decode(middle, example_of(middle, once)), operation.rounding);
                        }});
    }
  }
  return routes;
}

// The route that gives the op's very bits for most wrong samples. Any rounding error matches some
// route by chance, so the op must also follow it nearly everywhere that it leads astray.
std::optional<Route> find_route(const Operation& operation, std::span<const Sample> samples) {
  std::optional<Route> best;
  std::int64_t most = kFewestFollowed - 1;
  for (Route& route : routes_of(operation)) {
    std::int64_t astray = 0;
    std::int64_t followed = 0;
    for (const Sample& sample : samples) {
      if (!sample.expected.is_exact()) continue;
      const Bits twice = route.result(sample.input);
      if (twice == sample.expected.lo || is_nan(operation.result, twice)) continue;
      ++astray;
      if (twice == sample.actual) ++followed;
    }
    if (followed <= most || 100 * followed < kPercentFollowed * astray) continue;
    most = followed;
    best = std::move(route);
  }
  return best;
}

// What the op's last step rounds to its float result. Arithmetic is taken in fp64, so that fp64's
// own roundings are not seen.
struct Unrounded {
  Real value;
  bool is_exact = true;
};

Unrounded unrounded(const Operation& operation, const Sample& sample) {
  const DType type = operation.type;
  const Input& x = sample.input;
  if (operation.is_cast()) return {is_float(type) ? decode(type, x[0]) : static_cast<Real>(to_int(type, x[0]))};
  if (operation.op->elementwise == nullptr) return {decode(operation.result, sample.expected.lo)};
  const DType wide = operation.via.value_or(DType::F64);
  const double value = decode(wide, example_of(wide, computed_in(wide, operation, x)));
  if (!is_fma(operation) || operation.via) return {value};
  const double product = decode(type, x[0]) * decode(type, x[1]);
  const double addend = decode(type, x[2]);
  return {value, value - product == addend && value - addend == product};
}

// How a result that is one of two neighbours, or should be, was missed.
std::optional<ErrorKind> rounding_error(const Operation& operation, const Sample& sample, const Unrounded& exact) {
  const DType type = operation.result;
  const Bits right = sample.expected.lo;
  if (!sample.expected.is_exact() || is_nan(type, sample.actual)) return {};
  const Real expected = decode(type, right);
  const Real actual = decode(type, sample.actual);
  if (!std::isfinite(expected) || !std::isfinite(actual) || expected == exact.value) return {};
  const Bits unit = Bits{1} << format_of(type).fraction;
  const bool carried = std::abs(expected) > std::abs(exact.value) && right % unit == 0;
  if (carried && sample.actual == right - unit && magnitude(type, right) > unit) return ErrorKind::LostCarry;
  if (sample.actual != step(type, right, exact.value > expected ? 1 : -1)) return {};
  const bool halfway = exact.is_exact && expected + actual == 2 * exact.value;
  return halfway && operation.rounding == Rounding::NearestEven ? ErrorKind::Tie : ErrorKind::Direction;
}

// The special range that a sample lies in, right or wrong; WrongValue for an ordinary one.
ErrorKind range_of(const Operation& operation, const Sample& sample, const std::optional<Unrounded>& exact) {
  bool subnormal = false;
  for (std::size_t k = 0; k < operation.arity(); ++k) {
    const DType type = operation.operand_type(k);
    if (is_nan(type, sample.input[k])) return ErrorKind::Nan;
    subnormal |= is_float(type) && is_subnormal(type, sample.input[k]);
  }
  if (exact) {
    const DType type = operation.result;
    const Real size = std::abs(exact->value);
    if (sample.expected.kind == Allowed::Kind::Nan) return ErrorKind::Nan;
    if (size > decode(type, max_finite(type))) return ErrorKind::Saturation;
    subnormal |= size != 0 && size < decode(type, Bits{1} << format_of(type).fraction);
  }
  return subnormal ? ErrorKind::Subnormal : ErrorKind::WrongValue;
}

bool is_sign_of_zero(const Operation& operation, const Sample& sample) {
  const DType type = operation.result;
  if (is_float(type)) {
    return sample.expected.is_exact() && magnitude(type, sample.expected.lo | sample.actual) == 0 &&
           !is_nan(type, sample.expected.lo);
  }
  // A comparison or a truth value that tells -0 from +0.
  const Bits all = sample.input[0] | sample.input[1] | sample.input[2];
  return is_float(operation.type) && all == sign_bit(operation.type) && !is_nan(operation.type, all);
}

// Grows with the digits that a number takes, and with a float's distance from 1.
int length_of(DType type, Bits bits) {
  if (!is_float(type)) {
    const Int value = to_int(type, bits);
    return 2 * static_cast<int>(std::bit_width(static_cast<Bits>(value < 0 ? -value : value))) + (value < 0 ? 1 : 0);
  }
  const Format& format = format_of(type);
  const int negative = (bits & sign_bit(type)) != 0 ? 1 : 0;
  const Bits size = magnitude(type, bits);
  if (size == 0) return negative;
  const int digits = std::max(0, format.fraction - std::countr_zero(size));
  return 2 * (1 + digits + std::abs(static_cast<int>(size >> format.fraction) - format.bias)) + negative;
}

std::pair<int, Input> size_of(const Operation& operation, const Input& input) {
  int length = 0;
  for (std::size_t k = 0; k < operation.arity(); ++k) length += length_of(operation.operand_type(k), input[k]);
  return {length, input};
}

// How many floats a number is beyond the range that it should be in; else 0.
std::uint64_t steps_outside(DType type, const Sample& sample) {
  if (sample.expected.kind != Allowed::Kind::Range || is_nan(type, sample.actual)) return 0;
  const Int rank = rank_of(type, sample.actual);
  return static_cast<std::uint64_t>(
      std::max({Int{0}, rank_of(type, sample.expected.lo) - rank, rank - rank_of(type, sample.expected.hi)}));
}

}  // namespace

std::string_view name_of(ErrorKind kind) { return kErrorNames.at(static_cast<std::size_t>(kind)); }

std::vector<ErrorGroup> diagnose(const Operation& operation, std::span<const Sample> samples) {
  const std::optional<Route> route = find_route(operation, samples);
  std::map<ErrorKind, ErrorGroup> groups;
  std::int64_t ordinary = 0;
  std::int64_t wrong = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& sample = samples[i];
    std::optional<Unrounded> exact;
    if (is_float(operation.result)) exact = unrounded(operation, sample);
    ErrorKind kind = range_of(operation, sample, exact);
    if (kind == ErrorKind::WrongValue) ++ordinary;
    if (!is_wrong(operation, sample)) continue;
    ++wrong;
    if (route &&
        allows(operation.result, Allowed::computed(operation.result, route->result(sample.input)), sample.actual)) {
      kind = ErrorKind::DoubleRounding;
    } else if (is_sign_of_zero(operation, sample)) {
      kind = ErrorKind::SignedZero;
    } else if (exact && kind == ErrorKind::WrongValue) {
      kind = rounding_error(operation, sample, *exact).value_or(kind);
    }
    ErrorGroup& group = groups[kind];
    if (group.count++ == 0 || size_of(operation, sample.input) < size_of(operation, group.example.input)) {
      group = {kind,           group.count, sample, i, kind == ErrorKind::DoubleRounding && route ? route->name : "",
               group.farthest, group.steps};
    }
    if (const std::uint64_t steps = steps_outside(operation.result, sample); steps > group.steps) {
      group.farthest = sample;
      group.steps = steps;
    }
  }
  // An op that is plainly wrong on ordinary numbers meets the other kinds only by chance.
  if (const auto plain = groups.find(ErrorKind::WrongValue);
      plain != groups.end() && kThroughout * plain->second.count >= ordinary) {
    plain->second.count = wrong;
    return {plain->second};
  }
  std::vector<ErrorGroup> sorted;
  sorted.reserve(groups.size());
  for (auto& [kind, group] : groups) sorted.push_back(std::move(group));
  std::ranges::sort(sorted, {}, [&](const ErrorGroup& group) { return size_of(operation, group.example.input); });
  return sorted;
}

}  // namespace tridiff
