#include "fuzzers/generator/values.h"

#include <array>
#include <cmath>

#include "fuzzers/generator/choices.h"

namespace tridiff {
namespace {

Bits edge_integer(DType type, Choices& choices) {
  const Int nudge = choices.between(-2, 2);
  const int bit = static_cast<int>(choices.between(0, width_of(type) - 1));
  const Int sign = choices.percent(50) ? -1 : 1;
  switch (choices.weighted({2, 2, 3, 2})) {
    case 0: return wrap(type, nudge);
    case 1: return wrap(type, max_int(type) + nudge);
    case 2: return wrap(type, sign * (Int{1} << bit) + nudge);
    default: break;
  }
  // Halfway between two floats of some precision.
  const int precision = choices.pick({8, 11, 24, 53});
  return wrap(type, sign * ((Int{1} << bit) + (Int{choices.pick({1, 3})} << std::max(0, bit - precision))) + nudge / 2);
}

// At or next to the midpoint of two neighbours in a format that is no wider.
Bits near_tie(DType type, Choices& choices) {
  const DType narrow = choices.pick({DType::E4M3, DType::E5M2, DType::F16, DType::BF16, DType::F32});
  const Bits below = choices.percent(10) ? max_finite(narrow) : choices.below(max_finite(narrow));
  const Bits other = below == max_finite(narrow) ? below - 1 : below + 1;
  const double middle = decode(narrow, below) + std::abs(decode(narrow, other) - decode(narrow, below)) / 2;
  return magnitude(type, step(type, encode(type, middle), choices.pick({0, 0, -1, 1})));
}

Bits edge_float(DType type, Choices& choices) {
  const Bits sign = choices.percent(50) ? sign_bit(type) : 0;
  const Bits smallest_normal = Bits{1} << format_of(type).fraction;
  switch (choices.weighted({3, 2, 2, 1, 3, 8})) {
    case 0: return sign;
    case 1: return sign | choices.pick({Bits{1}, smallest_normal - 1, smallest_normal});
    case 2: return sign | step(type, max_finite(type), choices.between(-1, 1));
    case 3: return sign | nan_bits(type);
    case 4: {
      const Bits half = encode(type, static_cast<double>(choices.between(1, 9)) / 2);
      return sign | step(type, half, choices.between(-1, 1));
    }
    default: return sign | near_tie(type, choices);
  }
}

Bits draw(DType type, Fill fill, std::uint64_t random) {
  switch (fill) {
    case Fill::Small: return value_of(type, static_cast<std::int64_t>(random % 9) - (kUnsigned.has(type) ? 0 : 4));
    case Fill::Random: return random & all_ones(type);
    case Fill::Ordinary: {
      const auto signed_random = static_cast<std::int64_t>(random);
      if (is_float(type))
        return encode(type, static_cast<double>(signed_random) * 0x1p-63 * static_cast<double>(1 << (random % 7)));
      const int dropped = 64 - std::min(width_of(type) / 2, 12);
      return is_signed(type) ? wrap(type, signed_random >> dropped) : random >> dropped;
    }
    case Fill::Edges: break;
  }
  Choices choices(random);
  if (choices.percent(25)) return draw(type, Fill::Ordinary, choices.bits());
  return is_float(type) ? edge_float(type, choices) : edge_integer(type, choices);
}

}  // namespace

Bits draw_value(DType type, Fill fill, std::uint64_t random) {
  if (type == DType::I1) return random & 1;
  const Bits bits = draw(type, fill, random);
  // The one pattern without an agreed meaning would only blunt the oracle.
  return format_of(type).encoding == Encoding::Finite && is_nan(type, bits) ? bits - 1 : bits;
}

Bits value_of(DType type, std::int64_t value) { return is_float(type) ? encode_int(type, value) : wrap(type, value); }

}  // namespace tridiff
