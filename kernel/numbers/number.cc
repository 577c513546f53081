#include "kernel/numbers/number.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/error.h"

namespace tridiff {
namespace {

constexpr int kDoubleFraction = 52;
constexpr int kDoubleBias = 1023;

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<Bits>(exponent + kDoubleBias) << kDoubleFraction);
}

// The magnitude bits of a finite value, as if the format's exponent had no upper end.
Bits round_magnitude(const Format& format, double value, Rounding rounding) {
  const Bits raw = magnitude(DType::F64, std::bit_cast<Bits>(value));
  const int exponent = static_cast<int>(raw >> kDoubleFraction) - kDoubleBias + format.bias;
  const Bits hidden = Bits{1} << kDoubleFraction;
  const Bits significand = (raw & (hidden - 1)) | hidden;
  const int dropped = kDoubleFraction - format.fraction + std::max(0, 1 - exponent);
  if (dropped > kDoubleFraction + 1) return 0;
  Bits kept = significand >> dropped;
  const Bits rest = significand & ((Bits{1} << dropped) - 1);
  const Bits half = Bits{1} << (dropped - 1);
  if (rounding == Rounding::NearestEven && rest + (kept & 1) > half) ++kept;
  // The hidden bit, and a carry out of the fraction, add to the exponent field.
  return (static_cast<Bits>(std::max(0, exponent - 1)) << format.fraction) + kept;
}

}  // namespace

Rounding parse_rounding(std::string_view name) {
  if (name == "rtne") return Rounding::NearestEven;
  if (name == "rtz") return Rounding::TowardZero;
  throw BadInput("unknown rounding '{:.40}'; use rtne or rtz", name);
}

Bits step(DType type, Bits bits, std::int64_t steps) {
  const Int last = max_finite(type) + (format_of(type).encoding == Encoding::Ieee ? 1 : 0);
  const Int rank = std::clamp(Int{rank_of(type, bits)} + steps, -last - 1, last);
  if (rank == -1 && format_of(type).encoding == Encoding::UnsignedZero) {
    return steps < 0 ? sign_bit(type) | 1 : 0;
  }
  return rank < 0 ? sign_bit(type) | static_cast<Bits>(-rank - 1) : static_cast<Bits>(rank);
}

double decode_narrow(DType type, Bits bits) {
  if (is_nan(type, bits)) return std::numeric_limits<double>::quiet_NaN();
  const Format& format = format_of(type);
  const Bits size = magnitude(type, bits);
  double value = HUGE_VAL;
  if (size <= max_finite(type)) {
    const int exponent = std::max(1, static_cast<int>(size >> format.fraction));
    const Bits significand = size - (static_cast<Bits>(exponent - 1) << format.fraction);
    value = static_cast<double>(significand) * power_of_two(exponent - format.bias - format.fraction);
  }
  return (bits & sign_bit(type)) != 0 ? -value : value;
}

Bits encode_narrow(DType type, double value, Rounding rounding) {
  if (std::isnan(value)) return nan_bits(type);
  const Format& format = format_of(type);
  const bool nearest = rounding == Rounding::NearestEven;
  const bool has_infinity = format.encoding == Encoding::Ieee;
  const bool overflows = nearest && !kFp8.has(type);
  Bits size = 0;
  if (std::isinf(value)) {
    size = max_finite(type) + (has_infinity && (overflows || !nearest) ? 1 : 0);
  } else {
    size = std::min(round_magnitude(format, value, rounding), max_finite(type) + (overflows ? 1 : 0));
  }
  if (size == 0 && format.encoding == Encoding::UnsignedZero) return 0;
  return std::signbit(value) ? size | sign_bit(type) : size;
}

Bits encode_int(DType type, Int value) {
  constexpr Int kExact = Int{1} << kDoubleFraction;
  if (-kExact < value && value < kExact) return encode(type, static_cast<double>(static_cast<std::int64_t>(value)));
  const auto nearest = static_cast<double>(value);
  if (type == DType::F64) return encode(type, nearest);
  return encode(type, round_to_odd(nearest, static_cast<double>(value - static_cast<Int>(nearest))));
}

double round_to_odd(double nearest, double error) {
  if (error == 0 || (std::bit_cast<Bits>(nearest) & 1) != 0) return nearest;
  return std::nextafter(nearest, error > 0 ? HUGE_VAL : -HUGE_VAL);
}

double multiply_add_to_odd(double a, double b, double c) {
  const double product = a * b;  // exact: at most 48 bits
  const double sum = product + c;
  if (!std::isfinite(sum)) return sum;
  const double from_c = sum - product;
  return round_to_odd(sum, (product - (sum - from_c)) + (c - from_c));
}

Bits fused_multiply_add(DType type, double a, double b, double c) {
  return encode(type, type == DType::F64 ? std::fma(a, b, c) : multiply_add_to_odd(a, b, c));
}

std::string number_text(DType type, Bits bits) {
  if (!is_float(type)) return fmt::format("{}", to_int(type, bits));
  if (is_nan(type, bits)) return "nan";
  std::string text = fmt::format("{}", decode(type, bits));
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

std::string bits_text(DType type, Bits bits) { return fmt::format("0x{:0{}x}", bits, 2 * size_of(type)); }

}  // namespace tridiff
