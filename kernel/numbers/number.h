// Bit patterns as numbers, and correct rounding back. Every float format embeds in double.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernel/numbers/dtype.h"

namespace tridiff {

// Holds any value of any integer type, and the sum or difference of two.
__extension__ using Int = __int128;

enum class Rounding : std::uint8_t { NearestEven, TowardZero };

// Takes Triton's names, "rtne" and "rtz". Throws BadInput.
Rounding parse_rounding(std::string_view name);

constexpr Int to_int(DType type, Bits bits) {
  if (!is_signed(type)) return bits;
  const int unused = 64 - width_of(type);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}
constexpr Bits wrap(DType type, Int value) { return static_cast<Bits>(value) & all_ones(type); }
constexpr Int min_int(DType type) { return is_signed(type) ? -Int{sign_bit(type)} : 0; }
constexpr Int max_int(DType type) { return is_signed(type) ? sign_bit(type) - 1 : all_ones(type); }
constexpr bool fits(DType type, Int value) { return min_int(type) <= value && value <= max_int(type); }

constexpr Bits magnitude(DType type, Bits bits) { return bits & (sign_bit(type) - 1); }

// The pattern of a float format's largest finite value.
constexpr Bits max_finite(DType type) {
  const Format& format = format_of(type);
  const Bits top = sign_bit(type) - 1;
  if (format.encoding == Encoding::Ieee) return top - (Bits{1} << format.fraction);
  return format.encoding == Encoding::UnsignedZero ? top : top - 1;
}

// False for integer types. True for the pattern of fp8e4b15 that has no agreed meaning.
constexpr bool is_nan(DType type, Bits bits) {
  if (!is_float(type)) return false;
  const Encoding encoding = format_of(type).encoding;
  if (encoding == Encoding::UnsignedZero) return bits == sign_bit(type);
  return magnitude(type, bits) > max_finite(type) + (encoding == Encoding::Ieee ? 1 : 0);
}

constexpr bool is_signalling(DType type, Bits bits) {
  const Format& format = format_of(type);
  return format.encoding == Encoding::Ieee && is_nan(type, bits) && ((bits >> (format.fraction - 1)) & 1) == 0;
}

constexpr bool is_subnormal(DType type, Bits bits) {
  return magnitude(type, bits) != 0 && magnitude(type, bits) >> format_of(type).fraction == 0;
}

// A quiet NaN.
constexpr Bits nan_bits(DType type) {
  return format_of(type).encoding == Encoding::UnsignedZero ? sign_bit(type) : sign_bit(type) - 1;
}

// A float's position among its format's values, with -0 just below +0. Not for NaN.
constexpr std::int64_t rank_of(DType type, Bits bits) {
  const auto size = static_cast<std::int64_t>(magnitude(type, bits));
  return (bits & sign_bit(type)) != 0 ? -size - 1 : size;
}

// The float `steps` places above this one (below, if negative), stopping at the format's ends.
Bits step(DType type, Bits bits, std::int64_t steps);

double decode_narrow(DType type, Bits bits);
Bits encode_narrow(DType type, double value, Rounding rounding);

inline double decode(DType type, Bits bits) {
  if (type == DType::F64) return std::bit_cast<double>(bits);
  if (type == DType::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return decode_narrow(type, bits);
}

// Rounds once. fp8 saturates, infinities too, except that rounding toward zero keeps an infinity
// where the format has one.
inline Bits encode(DType type, double value, Rounding rounding = Rounding::NearestEven) {
  if (type == DType::F64) return std::bit_cast<Bits>(value);
  if (type == DType::F32 && rounding == Rounding::NearestEven) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  return encode_narrow(type, value, rounding);
}

// An integer as a float, rounded once, to nearest even.
Bits encode_int(DType type, Int value);

// Given a double and the sign of what it left out, the neighbour with an odd last bit. Rounding
// that to a format at least two bits narrower equals rounding the exact value once.
double round_to_odd(double nearest, double error);

// a * b + c, rounded so. The operands are values of fp32 or of a narrower format.
double multiply_add_to_odd(double a, double b, double c);

// a * b + c, rounded once. The operands are values of `type`.
Bits fused_multiply_add(DType type, double a, double b, double c);

// The number as text that reads back to the same value: "-3", "0.1", "inf".
std::string number_text(DType type, Bits bits);
// "0x3f80": as many digits as the type is wide.
std::string bits_text(DType type, Bits bits);

}  // namespace tridiff
