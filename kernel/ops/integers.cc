// Integer arithmetic and bit ops.
#include <algorithm>
#include <utility>

#include "kernel/ops/elementwise.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"

namespace tridiff {
namespace {

constexpr Elementwise kAdd{
    .name = "add",
    .spelling = "{0} + {1}",
    .types = kIntegers,
    .index_types = {DType::I32},
    .checked_as = "add",
    .wrapping = "tl.add({0}, {1}, sanitize_overflow=False)",
    .eval = [](auto& x) { return x.checked(x.integer(0) + x.integer(1)); },
};

constexpr Elementwise kSub{
    .name = "sub",
    .spelling = "{0} - {1}",
    .needs = {Need{"sub", has_attr<"wrap">}},
    .types = kIntegers,
    .index_types = {DType::I32},
    .checked_as = "sub",
    .wrapping = "tl.sub({0}, {1}, sanitize_overflow=False)",
    .eval = [](auto& x) { return x.checked(x.integer(0) - x.integer(1)); },
};

constexpr Elementwise kMul{
    .name = "mul",
    .spelling = "{0} * {1}",
    .needs = {Need{"mul", has_attr<"wrap">}},
    .types = kIntegers,
    .index_types = {DType::I32},
    .checked_as = "mul",
    .wrapping = "tl.mul({0}, {1}, sanitize_overflow=False)",
    .eval = [](auto& x) { return x.checked_product(); },
};

// Triton checks it as 0 - x.
constexpr Elementwise kNeg{
    .name = "neg",
    .spelling = "-{0}",
    .arity = 1,
    .types = kIntegers,
    .checked_as = "sub",
    .eval = [](auto& x) { return x.checked(-x.integer(0)); },
};

// Truncates toward zero, as in C. Undefined in masked-off lanes too.
Int quotient(const Lane& x) {
  if (x.bits[1] == 0) throw ProvenUndefined("integer division by zero");
  if (!is_signed(x.type)) return x.bits[0] / x.bits[1];
  if (x.integer(0) == min_int(x.type) && x.integer(1) == -1) {
    throw ProvenUndefined("the smallest {} is divided by -1", name_of(x.type));
  }
  return static_cast<std::int64_t>(x.integer(0)) / static_cast<std::int64_t>(x.integer(1));
}

constexpr Elementwise kDiv{
    .name = "div",
    .spelling = "{0} // {1}",
    .types = kIntegers,
    .divides = true,
    .eval = [](Lane& x) { return x.wrapped(quotient(x)); },
};

// Has the sign of the dividend.
constexpr Elementwise kRem{
    .name = "rem",
    .spelling = "{0} % {1}",
    .types = kIntegers,
    .divides = true,
    .eval = [](Lane& x) { return x.wrapped(x.integer(0) - quotient(x) * x.integer(1)); },
};

constexpr Elementwise kAnd{
    .name = "and",
    .spelling = "{0} & {1}",
    .types = kIntegers | kBool,
    .index_types = kBool,
    .absorbing = 0,
    .eval = [](auto& x) { return Allowed::exact(x.bits[0] & x.bits[1]); },
};

constexpr Elementwise kOr{
    .name = "or",
    .spelling = "{0} | {1}",
    .types = kIntegers | kBool,
    .index_types = kBool,
    .absorbing = -1,
    .eval = [](auto& x) { return Allowed::exact(x.bits[0] | x.bits[1]); },
};

constexpr Elementwise kXor{
    .name = "xor",
    .spelling = "{0} ^ {1}",
    .types = kIntegers | kBool,
    .eval = [](auto& x) { return Allowed::exact(x.bits[0] ^ x.bits[1]); },
};

constexpr Elementwise kNot{
    .name = "not",
    .spelling = "~{0}",
    .arity = 1,
    .types = kIntegers | kBool,
    .eval = [](auto& x) { return x.wrapped(~x.integer(0)); },
};

// A shift by a negative amount, or by the width or more, is undefined.
bool shift_is_defined(const Lane& x) { return std::cmp_less(x.bits[1], width_of(x.type)); }

constexpr Elementwise kShl{
    .name = "shl",
    .spelling = "{0} << {1}",
    .types = kIntegers,
    .eval = [](Lane& x) { return shift_is_defined(x) ? x.wrapped(x.bits[0] << x.bits[1]) : Allowed::any(); },
};

// Arithmetic for signed types, logical for unsigned ones.
constexpr Elementwise kShr{
    .name = "shr",
    .spelling = "{0} >> {1}",
    .types = kIntegers,
    .eval = [](Lane& x) { return shift_is_defined(x) ? x.wrapped(x.integer(0) >> x.bits[1]) : Allowed::any(); },
};

constexpr Elementwise kMin{
    .name = "min",
    .spelling = "tl.minimum({0}, {1})",
    .types = kIntegers,
    .literals = Literals::Natural,
    .eval = [](auto& x) { return x.wrapped(std::min(x.integer(0), x.integer(1))); },
};

constexpr Elementwise kMax{
    .name = "max",
    .spelling = "tl.maximum({0}, {1})",
    .types = kIntegers,
    .literals = Literals::Natural,
    .eval = [](auto& x) { return x.wrapped(std::max(x.integer(0), x.integer(1))); },
};

// Undefined for the smallest value, whose magnitude does not fit.
constexpr Elementwise kAbs{
    .name = "abs",
    .spelling = "tl.abs({0})",
    .arity = 1,
    .types = kSigned,
    .eval =
        [](Lane& x) {
          const Int value = x.integer(0);
          return value == min_int(x.type) ? Allowed::any() : x.wrapped(value < 0 ? -value : value);
        },
};

constexpr Elementwise kMulHigh{
    .name = "umulhi",
    .spelling = "tl.umulhi({0}, {1})",
    .types = {DType::U32, DType::U64},
    .literals = Literals::None,
    .eval =
        [](Lane& x) {
          return x.wrapped(static_cast<Int>((static_cast<__uint128_t>(x.bits[0]) * x.bits[1]) >> width_of(x.type)));
        },
};

constexpr std::array kOps{
    declare<kAdd>(), declare<kSub>(), declare<kMul>(), declare<kNeg>(),     declare<kDiv>(), declare<kRem>(),
    declare<kAnd>(), declare<kOr>(),  declare<kXor>(), declare<kNot>(),     declare<kShl>(), declare<kShr>(),
    declare<kMin>(), declare<kMax>(), declare<kAbs>(), declare<kMulHigh>(),
};

}  // namespace

std::span<const Op> integer_ops() { return kOps; }

}  // namespace tridiff
