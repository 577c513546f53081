// The inputs of a sweep. They depend on an operation's types, arity and kind and not on its op, so
// that a new op is aimed at as well as the old ones.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "fuzzers/generator/choices.h"
#include "fuzzers/generator/values.h"
#include "fuzzers/sweep/sweep.h"

namespace tridiff {
namespace {

constexpr int kMostEnumeratedBits = 17;  // a condition and two bytes
constexpr int kDraws = 1024;             // of each fill
constexpr int kAims = 256;               // rounds of aimed pairs or triples
constexpr int kFunctionDraws = 4096;

using Values = std::vector<Bits>;
using Inputs = std::vector<Input>;

Bits smallest_normal(DType type) { return Bits{1} << format_of(type).fraction; }

// The pattern, its two neighbours, and their negatives.
void add_around(DType type, Bits bits, Values& values) {
  for (const Bits near : {bits - 1, bits, bits + 1}) {
    values.push_back(near & all_ones(type));
    values.push_back((is_float(type) ? near ^ sign_bit(type) : -near) & all_ones(type));
  }
}

// Few enough to take in every combination.
Values corners(DType type) {
  Values values;
  if (is_float(type)) {
    const Bits one = encode(type, 1);
    const Bits top = max_finite(type);
    // After the largest number come an infinity and a signalling NaN, where the format has them.
    for (const Bits size : {Bits{0}, Bits{1}, smallest_normal(type) - 1, smallest_normal(type), encode(type, 0.5), one,
                            one + 1, encode(type, 3), top, top + 1, top + 2, nan_bits(type)}) {
      values.insert(values.end(), {magnitude(type, size), magnitude(type, size) | sign_bit(type)});
    }
    return values;
  }
  const int width = width_of(type);
  for (const Bits bits : {Bits{1}, static_cast<Bits>(width), Bits{1} << (width / 2), sign_bit(type)}) {
    add_around(type, bits, values);
  }
  return values;
}

// Around every power of two; for floats also around one and a half times each, and small halves.
Values boundaries(DType type) {
  Values values = corners(type);
  if (!is_float(type)) {
    for (int bit = 0; bit < width_of(type); ++bit) add_around(type, Bits{1} << bit, values);
    return values;
  }
  for (Bits bits = 0; bits < sign_bit(type); bits += smallest_normal(type) / 2) add_around(type, bits, values);
  for (int bit = 0; bit < format_of(type).fraction; ++bit) add_around(type, Bits{1} << bit, values);
  for (int halves = 1; halves <= 512; ++halves) add_around(type, encode(type, halves / 2.0), values);
  return values;
}

// Around the values of `narrow` and the midpoints between them, up to the one past its largest: all
// of those for up to 16 bits, else those at its boundaries.
void add_float_ties(DType type, DType narrow, Values& values) {
  Values sizes(width_of(narrow) <= 16 ? sign_bit(narrow) : 0);
  std::iota(sizes.begin(), sizes.end(), 0);
  for (const Bits size : sizes.empty() ? boundaries(narrow) : sizes) {
    if (size > max_finite(narrow)) continue;
    const double value = decode(narrow, size);
    const double gap = std::abs(decode(narrow, size == max_finite(narrow) ? size - 1 : size + 1) - value);
    add_around(type, encode(type, value), values);
    add_around(type, encode(type, value + gap / 2), values);
  }
}

// Around the midpoints above an even, an odd and an all-ones significand, at every magnitude.
void add_integer_ties(DType type, DType narrow, Values& values) {
  const Bits first = smallest_normal(narrow);
  for (int shift = 0; format_of(narrow).fraction + shift + 2 <= width_of(type); ++shift) {
    for (const Bits significand : {first, first + 1, 2 * first - 1}) {
      add_around(type, (2 * significand + 1) << shift, values);
    }
  }
}

void add_singles(const Operation& operation, Inputs& inputs) {
  Values values = boundaries(operation.type);
  if (operation.is_cast() && is_float(operation.result)) {
    if (!is_float(operation.type)) {
      add_integer_ties(operation.type, operation.result, values);
    } else if (width_of(operation.result) < width_of(operation.type)) {
      add_float_ties(operation.type, operation.result, values);
    }
  }
  for (const Bits bits : values) inputs.push_back({bits});
}

// Pairs whose sum, difference or product is at an end of the type, whose quotient is whole or nearly
// so, and shifts by every amount.
void aim_integers(DType type, Choices& choices, Inputs& inputs) {
  const Bits word = choices.bits();  // apart, since processors differ in which argument they evaluate first
  const Int a = to_int(type, draw_value(type, choices.pick({Fill::Random, Fill::Edges, Fill::Ordinary}), word));
  const Int divisor = a == 0 ? 1 : a;
  const Int factor = choices.between(-1000, 1000);
  const Int amount = choices.between(0, width_of(type) - 1);
  for (const Int b : {max_int(type) - a, min_int(type) - a, a - max_int(type), a - min_int(type),
                      max_int(type) / divisor, min_int(type) / divisor, a, a * factor, amount}) {
    for (const int nudge : {-1, 0, 1}) {
      inputs.push_back({wrap(type, a), wrap(type, b + nudge)});
      inputs.push_back({wrap(type, b + nudge), wrap(type, a)});
    }
  }
}

// Half the distance from a finite value to the next one away from zero.
double half_gap(DType type, double value) {
  const Format& format = format_of(type);
  return std::ldexp(0.5, std::max(std::ilogb(value), 1 - format.bias) - format.fraction);
}

// Pairs whose sum, difference, product or quotient ties, cancels, overflows or goes subnormal, and
// for three operands the addends that do the same to their product or just break its tie.
void aim_floats(DType type, std::size_t arity, Choices& choices, Inputs& inputs) {
  const Bits word = choices.bits();
  const Bits first = draw_value(type, choices.pick({Fill::Ordinary, Fill::Ordinary, Fill::Random}), word);
  const double a = decode(type, first);
  if (!std::isfinite(a) || a == 0) return;
  const double top = decode(type, max_finite(type));
  const double low = decode(type, smallest_normal(type));
  const double tiny = decode(type, 1);
  const double edge = choices.pick({top, top, low, low / 3, tiny, 1.5 * tiny});
  const auto whole = static_cast<double>(choices.between(2, 300));
  const double gap = half_gap(type, a);
  // An odd significand times 1.5 has one bit too many, or two.
  for (const double b : {gap, -gap, a, -a, 1.5, edge - a, edge / a, a / edge, tiny / a / 2, a * whole, a / whole}) {
    if (is_nan(type, encode(type, b))) continue;
    for (const int nudge : {-1, 0, 1}) {
      const Bits second = step(type, encode(type, b), nudge);
      if (arity == 2) {
        inputs.insert(inputs.end(), {{first, second}, {second, first}});
        continue;
      }
      const double product = a * decode(type, second);
      if (nudge != 0 || !std::isfinite(product) || product == 0) continue;
      const double half = half_gap(type, product);
      for (const double c : {-product, half, -half, half * 0x1p-40, -half * 0x1p-40, tiny, edge - product}) {
        inputs.push_back({first, second, encode(type, c)});
      }
    }
  }
  inputs.push_back({encode(type, top), step(type, encode(type, half_gap(type, top)), choices.between(-1, 1))});
}

// Where a function's code changes method or loses digits: at every moderate size, near 1, near multiples
// of pi / 2, and where powers of e and of 2 leave the normal numbers.
Bits aim_function(DType type, Choices& choices) {
  const double fraction = static_cast<double>(choices.below(Bits{1} << 52)) * 0x1p-52;
  const double sign = choices.percent(50) ? -1 : 1;
  const Format& format = format_of(type);
  switch (choices.weighted({5, 1, 1, 1})) {
    case 0: return encode(type, sign * std::ldexp(1 + fraction, static_cast<int>(choices.between(-8, 6))));
    case 1: {
      const double offset = std::ldexp(fraction - 0.5, -static_cast<int>(choices.between(0, format.fraction)));
      return encode(type, sign * (1 + offset));
    }
    case 2: return encode(type, sign * static_cast<double>(choices.between(1, 1 << 18)) * std::numbers::pi / 2);
    default: break;
  }
  const double exponent = format.bias - 2 + fraction * (format.fraction + 4);
  return encode(type, sign * exponent * (choices.percent(50) ? 1 : std::numbers::ln2));
}

void add_combinations(const std::vector<Values>& operands, Inputs& inputs) {
  const auto of = [&](std::size_t k) { return k < operands.size() ? operands[k] : Values{0}; };
  const Values seconds = of(1);
  const Values thirds = of(2);
  for (const Bits a : operands[0]) {
    for (const Bits b : seconds) {
      for (const Bits c : thirds) inputs.push_back({a, b, c});
    }
  }
}

Values every_pattern(DType type) {
  Values values(all_ones(type) + 1);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Inputs chosen_inputs(const Operation& operation, Choices& choices) {
  const DType type = operation.type;
  const std::size_t arity = operation.arity();
  Inputs inputs;
  std::vector<Values> ends;
  for (std::size_t k = 0; k < arity; ++k) {
    const DType operand = operation.operand_type(k);
    ends.push_back(operand == DType::I1 ? Values{0, 1} : corners(operand));
  }
  add_combinations(ends, inputs);
  for (const Fill fill : {Fill::Small, Fill::Ordinary, Fill::Edges, Fill::Random}) {
    for (int n = 0; n < kDraws; ++n) {
      Input& input = inputs.emplace_back();
      for (std::size_t k = 0; k < arity; ++k) input[k] = draw_value(operation.operand_type(k), fill, choices.bits());
    }
  }
  if (arity == 1) add_singles(operation, inputs);
  for (int n = 0; n < kAims && arity > 1 && !operation.selects(); ++n) {
    if (is_float(type)) {
      aim_floats(type, arity, choices, inputs);
    } else {
      aim_integers(type, choices, inputs);
    }
  }
  for (int n = 0; n < kFunctionDraws && operation.op->approximates; ++n) {
    Input& input = inputs.emplace_back();
    for (std::size_t k = 0; k < arity; ++k) input[k] = aim_function(type, choices);
  }
  // Every pattern of a narrow type stands in every place: an odd factor permutes them.
  constexpr Input kFactors{1, 0x9E37, 0x6A09};
  for (Bits bits = 0; width_of(type) <= 16 && bits <= all_ones(type); ++bits) {
    Input& input = inputs.emplace_back();
    for (std::size_t k = 0; k < arity; ++k) input[k] = (bits * kFactors[k]) & all_ones(operation.operand_type(k));
  }
  std::ranges::sort(inputs);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  return inputs;
}

}  // namespace

std::vector<Input> sweep_inputs(const Operation& operation) {
  Choices choices(static_cast<std::uint64_t>(operation.type));
  int bits = 0;
  for (std::size_t k = 0; k < operation.arity(); ++k) bits += width_of(operation.operand_type(k));
  Inputs inputs;
  if (bits <= kMostEnumeratedBits) {
    std::vector<Values> all;
    all.reserve(operation.arity());
    for (std::size_t k = 0; k < operation.arity(); ++k) all.push_back(every_pattern(operation.operand_type(k)));
    add_combinations(all, inputs);
  } else {
    inputs = chosen_inputs(operation, choices);
  }
  std::erase_if(inputs, [&](const Input& input) { return !is_defined(operation, input); });
  choices.shuffle(inputs);
  return inputs;
}

}  // namespace tridiff
