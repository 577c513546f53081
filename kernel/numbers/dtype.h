// Triton's element types and their bit layouts.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace tridiff {

// One element's bit pattern, zero-extended.
using Bits = std::uint64_t;

enum class DType : std::uint8_t {
  I1,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  E4M3,
  E5M2,
  E4B15,
  E4B8,
  E5B16,
  F16,
  BF16,
  F32,
  F64,
};

enum class Encoding : std::uint8_t {
  Signed,
  Unsigned,
  Ieee,          // the top exponent holds infinities and NaNs
  NanOnly,       // no infinity; the all-ones magnitude is NaN
  UnsignedZero,  // no infinity and no -0, whose pattern is the one NaN
  Finite,        // no infinity and no NaN; the all-ones magnitude has no agreed meaning
};

struct Format {
  std::string_view name;      // as Triton prints it, and in case files
  std::string_view spelling;  // in kernel source
  int width;
  Encoding encoding;
  int fraction = 0;  // stored fraction bits
  int bias = 0;
};

inline constexpr std::array<Format, 18> kFormats{{
    {"int1", "tl.int1", 1, Encoding::Unsigned},
    {"int8", "tl.int8", 8, Encoding::Signed},
    {"int16", "tl.int16", 16, Encoding::Signed},
    {"int32", "tl.int32", 32, Encoding::Signed},
    {"int64", "tl.int64", 64, Encoding::Signed},
    {"uint8", "tl.uint8", 8, Encoding::Unsigned},
    {"uint16", "tl.uint16", 16, Encoding::Unsigned},
    {"uint32", "tl.uint32", 32, Encoding::Unsigned},
    {"uint64", "tl.uint64", 64, Encoding::Unsigned},
    {"fp8e4nv", "tl.float8e4nv", 8, Encoding::NanOnly, 3, 7},
    {"fp8e5", "tl.float8e5", 8, Encoding::Ieee, 2, 15},
    {"fp8e4b15", "tl.float8e4b15", 8, Encoding::Finite, 3, 15},
    {"fp8e4b8", "tl.float8e4b8", 8, Encoding::UnsignedZero, 3, 8},
    {"fp8e5b16", "tl.float8e5b16", 8, Encoding::UnsignedZero, 2, 16},
    {"fp16", "tl.float16", 16, Encoding::Ieee, 10, 15},
    {"bf16", "tl.bfloat16", 16, Encoding::Ieee, 7, 127},
    {"fp32", "tl.float32", 32, Encoding::Ieee, 23, 127},
    {"fp64", "tl.float64", 64, Encoding::Ieee, 52, 1023},
}};

constexpr const Format& format_of(DType type) { return kFormats[static_cast<std::size_t>(type)]; }
constexpr std::string_view name_of(DType type) { return format_of(type).name; }
constexpr int width_of(DType type) { return format_of(type).width; }
// Bytes in memory, where an int1 takes a whole one.
constexpr int size_of(DType type) { return (width_of(type) + 7) / 8; }
constexpr bool is_float(DType type) { return format_of(type).fraction != 0; }
constexpr bool is_signed(DType type) { return format_of(type).encoding == Encoding::Signed; }
constexpr Bits all_ones(DType type) { return ~Bits{0} >> (64 - width_of(type)); }
constexpr Bits sign_bit(DType type) { return Bits{1} << (width_of(type) - 1); }

// Throws BadInput, listing the names that exist.
DType parse_dtype(std::string_view name);

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> types) {
    for (const DType type : types) mask_ |= 1U << static_cast<unsigned>(type);
  }
  constexpr bool has(DType type) const { return ((mask_ >> static_cast<unsigned>(type)) & 1U) != 0; }
  constexpr bool empty() const { return mask_ == 0; }
  constexpr DTypeSet operator|(DTypeSet other) const { return of_mask(mask_ | other.mask_); }
  constexpr DTypeSet operator&(DTypeSet other) const { return of_mask(mask_ & other.mask_); }
  constexpr DTypeSet operator-(DTypeSet other) const { return of_mask(mask_ & ~other.mask_); }
  std::vector<DType> list() const;

 private:
  static constexpr DTypeSet of_mask(std::uint32_t mask) {
    DTypeSet set;
    set.mask_ = mask;
    return set;
  }
  std::uint32_t mask_ = 0;
};

inline constexpr DTypeSet kBool{DType::I1};
inline constexpr DTypeSet kSigned{DType::I8, DType::I16, DType::I32, DType::I64};
inline constexpr DTypeSet kUnsigned{DType::U8, DType::U16, DType::U32, DType::U64};
inline constexpr DTypeSet kIntegers = kSigned | kUnsigned;
inline constexpr DTypeSet kFp8{DType::E4M3, DType::E5M2, DType::E4B15, DType::E4B8, DType::E5B16};
inline constexpr DTypeSet kWideFloats{DType::F32, DType::F64};
inline constexpr DTypeSet kStandardFloats = kWideFloats | DTypeSet{DType::F16, DType::BF16};
inline constexpr DTypeSet kFloats = kStandardFloats | kFp8;
inline constexpr DTypeSet kAllTypes = kBool | kIntegers | kFloats;

}  // namespace tridiff
