#include "backends/simulator/types.h"

#include <algorithm>
#include <cmath>

#include "kernel/numbers/tensor_core.h"
#include "support/vectorized.h"

namespace tridiff::ptx {
namespace {

using enum Type::Kind;

constexpr Format kE2m1{"e2m1", {}, 4, Encoding::Finite, 1, 1};
constexpr Format kE2m3{"e2m3", {}, 6, Encoding::Finite, 3, 1};
constexpr Format kE3m2{"e3m2", {}, 6, Encoding::Finite, 2, 3};

constexpr std::array kTypes{
    Type{"b32", Untyped, 32},
    Type{"b64", Untyped, 64},
    Type{"b16", Untyped, 16},
    Type{"b8", Untyped, 8},
    Type{"s32", Signed, 32},
    Type{"s64", Signed, 64},
    Type{"s16", Signed, 16},
    Type{"s8", Signed, 8},
    Type{"s16x2", Signed, 16, 2},
    Type{"u32", Unsigned, 32},
    Type{"u64", Unsigned, 64},
    Type{"u16", Unsigned, 16},
    Type{"u8", Unsigned, 8},
    Type{"u16x2", Unsigned, 16, 2},
    Type{"pred", Predicate, 1},
    Type{"f32", Float, 32, 1, format_of(DType::F32)},
    Type{"f32x2", Float, 32, 2, format_of(DType::F32)},
    Type{"f64", Float, 64, 1, format_of(DType::F64)},
    Type{"tf32", Float, 32, 1, kTf32},
    Type{"f16", Float, 16, 1, format_of(DType::F16)},
    Type{"f16x2", Float, 16, 2, format_of(DType::F16)},
    Type{"bf16", Float, 16, 1, format_of(DType::BF16)},
    Type{"bf16x2", Float, 16, 2, format_of(DType::BF16)},
    Type{"e4m3", Float, 8, 1, format_of(DType::E4M3)},
    Type{"e4m3x2", Float, 8, 2, format_of(DType::E4M3)},
    Type{"e5m2", Float, 8, 1, format_of(DType::E5M2)},
    Type{"e5m2x2", Float, 8, 2, format_of(DType::E5M2)},
    Type{"e2m3", Float, 8, 1, kE2m3},
    Type{"e2m3x2", Float, 8, 2, kE2m3},
    Type{"e3m2", Float, 8, 1, kE3m2},
    Type{"e3m2x2", Float, 8, 2, kE3m2},
    Type{"e2m1", Float, 4, 1, kE2m1},
    Type{"e2m1x2", Float, 4, 2, kE2m1},
};

// The patterns of a format's magnitudes.
struct Limits {
  explicit Limits(const Format& format)
      : top((Word{1} << (format.width - 1)) - 1),
        finite(top - (format.encoding == Encoding::Ieee      ? Word{1} << format.fraction
                      : format.encoding == Encoding::NanOnly ? 1
                                                             : 0)),
        infinite(finite + (format.encoding == Encoding::Ieee ? 1 : 0)) {}

  Word top;
  Word finite;
  Word infinite;  // or the largest finite one
};

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<Bits>(exponent + 1023) << 52); }

TRIDIFF_VECTORIZED void decode_row(const Format& format, const Row& row, int shift, double* __restrict values) {
  const Limits limits(format);
  const int fraction = format.fraction;
  const int bias = format.bias + fraction;
  constexpr auto kNan = std::bit_cast<double>(Bits{0x7FFFFFFFE0000000});
  const auto finite = static_cast<int>(limits.finite);
  const auto infinite = static_cast<int>(limits.infinite);
  for (Word lane = 0; lane < kLanes; ++lane) {
    const Word bits = row[lane] >> shift;
    const auto size = static_cast<int>(bits & limits.top);
    const int exponent = std::max(1, size >> fraction);
    double value = static_cast<double>(size - ((exponent - 1) << fraction)) * power_of_two(exponent - bias);
    value = size > finite ? HUGE_VAL : value;
    value = (bits & (limits.top + 1)) != 0 ? -value : value;
    values[lane] = size > infinite ? kNan : value;
  }
}

// Adding 2^52 units to a number leaves its nearest count of units in the low bits of the sum.
TRIDIFF_VECTORIZED void encode_row(const Format& format, const Lanes<double>& values, Round round, bool stays_finite,
                                   Word* __restrict row) {
  const Limits limits(format);
  const int fraction = format.fraction;
  const int least = 1 - format.bias;
  const double smallest = power_of_two(least);
  const double beyond = power_of_two(format.bias + 2);
  const Word cuts_positive = round == Round::TowardZero || round == Round::Down ? 1 : 0;
  const Word cuts_negative = round == Round::TowardZero || round == Round::Up ? 1 : 0;
  const Word is_directed = cuts_positive | cuts_negative;
  const Word ties_away = round == Round::NearestAway ? 1 : 0;
  const Word overflow = stays_finite ? limits.finite : limits.infinite;
  for (Word lane = 0; lane < kLanes; ++lane) {
    const double value = values[lane];
    const auto sign = static_cast<Word>(std::bit_cast<Bits>(value) >> 63);
    const double size = std::abs(value) < beyond ? std::abs(value) : beyond;
    const int exponent = static_cast<int>(std::bit_cast<Bits>(size > smallest ? size : smallest) >> 52) - 1023;
    const double offset = power_of_two(exponent + 52 - fraction);
    const double error = (size + offset) - offset - size;
    const Word cuts = sign != 0 ? cuts_negative : cuts_positive;
    Word bits =
        (static_cast<Word>(exponent - least) << fraction) + static_cast<Word>(std::bit_cast<Bits>(size + offset));
    bits -= error > 0 ? cuts : 0;
    bits += error < 0 ? is_directed & ~cuts : 0;
    bits += error == offset * -0x1p-53 ? ties_away : 0;
    bits = std::min(bits, cuts != 0 ? limits.finite : overflow);
    bits = std::abs(value) == HUGE_VAL ? overflow : bits;
    row[lane] = std::isnan(value) ? limits.top : bits | (sign != 0 ? limits.top + 1 : 0);
  }
}

}  // namespace

const Type* find_type(std::string_view name) {
  const auto* const found = std::ranges::find(kTypes, name, &Type::name);
  return found == kTypes.end() ? nullptr : found;
}

const Type& type_named(std::string_view name) { return *find_type(name); }

Lanes<double> widen(const Type& type, const Row* rows, Word element, bool flushes) {
  Lanes<double> values;
  if (type.format.width == 64) {
    for (Word lane = 0; lane < kLanes; ++lane) values[lane] = lane_of<double>(rows, lane);
  } else if (type.format.width == 32) {
    for (Word lane = 0; lane < kLanes; ++lane) values[lane] = lane_of<float>(rows + element, lane);
  } else {
    decode_row(type.format, *rows, static_cast<int>(element * type.element_bits) + type.shift(), values.data());
  }
  if (!flushes) return values;
  const double smallest = power_of_two(1 - type.format.bias);
  for (double& value : values) value = std::abs(value) < smallest ? std::copysign(0.0, value) : value;
  return values;
}

void narrow(const Type& type, const Lanes<double>& values, const Narrowing& how, Row* rows, Word element) {
  if (how.saturates || how.rectifies) {
    Lanes<double> clamped = values;
    for (double& value : clamped)
      value = value > 0 ? std::min(value, how.saturates ? 1 : HUGE_VAL) : how.saturates || value <= 0 ? 0 : value;
    narrow(type, clamped, {how.round, how.stays_finite, how.flushes}, rows, element);
    return;
  }
  if (type.format.width == 64) {
    for (Word lane = 0; lane < kLanes; ++lane) set_lane(rows, lane, values[lane]);
    return;
  }
  Row row;
  if (type.format.width == 32 && how.round == Round::NearestEven) {
    for (Word lane = 0; lane < kLanes; ++lane)
      row[lane] = std::isnan(values[lane]) ? 0x7FFFFFFF : std::bit_cast<Word>(static_cast<float>(values[lane]));
  } else {
    encode_row(type.format, values, how.round, how.stays_finite, row.data());
  }
  for (Word lane = 0; how.keeps_nans && lane < kLanes; ++lane) {
    if (std::isnan(values[lane])) row[lane] = std::bit_cast<Word>(static_cast<float>(values[lane]));
  }
  if (how.flushes) {
    const Word top = Limits(type.format).top;
    for (Word& bits : row) bits = (bits & top) >> type.format.fraction == 0 ? bits & ~top : bits;
  }
  const Word at = element * type.element_bits;
  Row& packed = rows[at / 32];
  const int shift = static_cast<int>(at % 32) + type.shift();
  if (at % 32 == 0) packed = {};
  for (Word lane = 0; lane < kLanes; ++lane) packed[lane] |= row[lane] << shift;
}

}  // namespace tridiff::ptx
