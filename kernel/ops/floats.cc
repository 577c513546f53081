// Float arithmetic: IEEE 754 with ties to even, except where an op says that it is approximate.
#include "kernel/ops/floats.h"

#include <algorithm>
#include <cmath>

#include "kernel/ops/elementwise.h"
#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

// Every float within `ulps` units in the last place of the exact `value`, which is not fp64.
Allowed approximately(const Lane& x, double value, double ulps) {
  if (value == 0 || !std::isfinite(value)) return x.rounded(value);
  const Format& format = format_of(x.type);
  const double error = std::ldexp(ulps, std::max(std::ilogb(value), 1 - format.bias) - format.fraction);
  const double least = std::copysign(std::max(std::abs(value) - error, 0.0), value);
  return widen(x.type, join(x.type, x.rounded(least), x.rounded(value + std::copysign(error, value))));
}

Allowed extreme_or_nan(const Lane& x, bool larger) {
  if (is_nan(x.type, x.bits[0]) || is_nan(x.type, x.bits[1])) return Allowed::nan();
  return float_extreme(x.type, x.bits[0], x.bits[1], larger);
}

constexpr Elementwise kAdd{
    .name = "fadd",
    .spelling = "{0} + {1}",
    .types = kFloats,
    .monotone = true,
    .fusion = Fusion::Adds,
    .eval = [](Lane& x) { return x.rounded(x.real(0) + x.real(1)); },
};

constexpr Elementwise kSub{
    .name = "fsub",
    .spelling = "{0} - {1}",
    .types = kFloats,
    .monotone = true,
    .fusion = Fusion::Subtracts,
    .eval = [](Lane& x) { return x.rounded(x.real(0) - x.real(1)); },
};

constexpr Elementwise kMul{
    .name = "fmul",
    .spelling = "{0} * {1}",
    .types = kFloats,
    .monotone = true,
    .fusion = Fusion::Multiplies,
    .eval = [](Lane& x) { return x.rounded(x.real(0) * x.real(1)); },
};

constexpr Elementwise kNeg{
    .name = "fneg",
    .spelling = "-{0}",
    .arity = 1,
    .types = kFloats,
    .monotone = true,
    .eval =
        [](Lane& x) {
          const bool infinite = std::isinf(x.real(0));  // which rounding to fp8 would saturate
          return infinite ? Allowed::exact(x.bits[0] ^ sign_bit(x.type)) : x.rounded(-x.real(0));
        },
};

constexpr Elementwise kAbs{
    .name = "fabs",
    .spelling = "tl.abs({0})",
    .arity = 1,
    .types = kFloats,
    .monotone = true,
    .needs_no_arithmetic = true,
    .eval =
        [](Lane& x) {
          return Allowed::computed(x.type, is_nan(x.type, x.bits[0]) ? x.bits[0] : magnitude(x.type, x.bits[0]));
        },
};

constexpr Elementwise kFma{
    .name = "fma",
    .spelling = "tl.fma({0}, {1}, {2})",
    .arity = 3,
    .types = kStandardFloats,
    .literals = Literals::Natural,
    .monotone = true,
    .fusion = Fusion::Multiplies,
    .eval =
        [](Lane& x) { return Allowed::computed(x.type, fused_multiply_add(x.type, x.real(0), x.real(1), x.real(2))); },
};

constexpr Elementwise kDiv{
    .name = "fdiv",
    .spelling = "{0} / {1}",
    .types = kWideFloats,
    .monotone = true,
    .fusion = Fusion::Divides,
    .eval = float_quotient,
};

constexpr Elementwise kDivRn{
    .name = "div_rn",
    .spelling = "tl.div_rn({0}, {1})",
    .types = {DType::F32},
    .literals = Literals::Natural,
    .monotone = true,
    .fusion = Fusion::Divides,
    .eval = [](Lane& x) { return x.rounded(x.real(0) / x.real(1)); },
};

// C's fmod, which is always exact: it has the sign of the dividend.
constexpr Elementwise kRem{
    .name = "frem",
    .spelling = "{0} % {1}",
    .needs = {Need{"fmod"}},
    .types = kWideFloats,
    .eval = [](Lane& x) { return x.rounded(std::fmod(x.real(0), x.real(1))); },
};

// In fp32 it is PTX's sqrt.approx.
constexpr Elementwise kSqrt{
    .name = "sqrt",
    .spelling = "tl.sqrt({0})",
    .arity = 1,
    .types = kWideFloats,
    .monotone = true,
    .flushes = true,
    .eval =
        [](Lane& x) {
          if (x.type == DType::F64) return x.rounded(std::sqrt(x.real(0)));
          return or_flushed(x, [](const Lane& y) { return approximately(y, std::sqrt(y.real(0)), y.ulps()); });
        },
};

constexpr Elementwise kSqrtRn{
    .name = "sqrt_rn",
    .spelling = "tl.sqrt_rn({0})",
    .arity = 1,
    .types = {DType::F32},
    .monotone = true,
    .eval = [](Lane& x) { return x.rounded(std::sqrt(x.real(0))); },
};

constexpr Elementwise kFloor{
    .name = "floor",
    .spelling = "tl.floor({0})",
    .arity = 1,
    .types = kWideFloats,
    .monotone = true,
    .flushes = true,
    .eval = [](Lane& x) { return or_flushed(x, [](const Lane& y) { return y.rounded(std::floor(y.real(0))); }); },
};

constexpr Elementwise kCeil{
    .name = "ceil",
    .spelling = "tl.ceil({0})",
    .arity = 1,
    .types = kWideFloats,
    .monotone = true,
    .flushes = true,
    .eval = [](Lane& x) { return or_flushed(x, [](const Lane& y) { return y.rounded(std::ceil(y.real(0))); }); },
};

constexpr Elementwise kMin{
    .name = "fmin",
    .spelling = "tl.minimum({0}, {1})",
    .types = kFloats,
    .literals = Literals::Natural,
    .monotone = true,
    .promotes_bf16 = true,
    .eval = [](Lane& x) { return float_extreme(x.type, x.bits[0], x.bits[1], false); },
};

constexpr Elementwise kMax{
    .name = "fmax",
    .spelling = "tl.maximum({0}, {1})",
    .types = kFloats,
    .literals = Literals::Natural,
    .monotone = true,
    .promotes_bf16 = true,
    .eval = [](Lane& x) { return float_extreme(x.type, x.bits[0], x.bits[1], true); },
};

constexpr Elementwise kMinNan{
    .name = "fmin_nan",
    .spelling = "tl.minimum({0}, {1}, tl.PropagateNan.ALL)",
    .types = kStandardFloats,
    .literals = Literals::Natural,
    .monotone = true,
    .promotes_bf16 = true,
    .eval = [](Lane& x) { return extreme_or_nan(x, false); },
};

constexpr Elementwise kMaxNan{
    .name = "fmax_nan",
    .spelling = "tl.maximum({0}, {1}, tl.PropagateNan.ALL)",
    .types = kStandardFloats,
    .literals = Literals::Natural,
    .monotone = true,
    .promotes_bf16 = true,
    .eval = [](Lane& x) { return extreme_or_nan(x, true); },
};

// Undefined if the bounds are out of order or NaN. A NaN is not propagated, and becomes either
// bound; only a signalling one may come through.
constexpr Elementwise kClamp{
    .name = "clamp",
    .spelling = "tl.clamp({0}, {1}, {2})",
    .arity = 3,
    .types = kStandardFloats,
    .literals = Literals::Natural,
    .promotes_bf16 = true,
    .eval =
        [](Lane& x) {
          if (!(x.real(1) <= x.real(2))) return Allowed::any();
          // Bounds that are both zero are in order either way, and either may be chosen.
          if (is_nan(x.type, x.bits[0]) || x.real(1) == x.real(2)) {
            const Allowed bound = join(x.type, float_extreme(x.type, x.bits[1], x.bits[2], false),
                                       float_extreme(x.type, x.bits[1], x.bits[2], true));
            const Allowed result = x.real(0) == x.real(1) ? join(x.type, bound, Allowed::exact(x.bits[0])) : bound;
            return is_signalling(x.type, x.bits[0]) ? join(x.type, result, Allowed::nan()) : result;
          }
          const Allowed above = float_extreme(x.type, x.bits[0], x.bits[1], true);
          return join(x.type, float_extreme(x.type, above.lo, x.bits[2], false),
                      float_extreme(x.type, above.hi, x.bits[2], false));
        },
    .over_ranges =
        [](Lane& x, const std::array<Allowed, 3>& operands) {
          const auto& [value, least, most] = operands;
          if (value.or_nan || least.or_nan || most.or_nan || is_nan(x.type, value.lo) ||
              !(decode(x.type, least.hi) <= decode(x.type, most.lo)))
            return Allowed::any();
          const auto clamped = [&](Bits Allowed::* end) {
            return encode(
                x.type, std::clamp(decode(x.type, value.*end), decode(x.type, least.*end), decode(x.type, most.*end)));
          };
          // An end that is a zero may be either.
          const Bits lo = clamped(&Allowed::lo);
          const Bits hi = clamped(&Allowed::hi);
          return Allowed::range(lo == 0 ? sign_bit(x.type) : lo, hi == sign_bit(x.type) ? 0 : hi);
        },
};

constexpr std::array kOps{
    declare<kAdd>(),  declare<kSub>(),   declare<kMul>(), declare<kNeg>(),    declare<kAbs>(),    declare<kFma>(),
    declare<kDiv>(),  declare<kDivRn>(), declare<kRem>(), declare<kSqrt>(),   declare<kSqrtRn>(), declare<kFloor>(),
    declare<kCeil>(), declare<kMin>(),   declare<kMax>(), declare<kMinNan>(), declare<kMaxNan>(), declare<kClamp>(),
};

}  // namespace

Allowed float_extreme(DType type, Bits a, Bits b, bool larger) {
  if (is_nan(type, a) || is_nan(type, b)) {
    if (format_of(type).encoding == Encoding::Finite) return Allowed::any();
    const Allowed other = Allowed::computed(type, is_nan(type, a) ? b : a);
    return is_signalling(type, a) || is_signalling(type, b) ? join(type, other, Allowed::nan()) : other;
  }
  if (magnitude(type, a | b) == 0) return join(type, Allowed::exact(a), Allowed::exact(b));
  return Allowed::exact((rank_of(type, a) < rank_of(type, b)) == larger ? b : a);
}

Allowed float_quotient(Lane& x) {
  const double quotient = x.real(0) / x.real(1);
  return x.type == DType::F32 ? approximately(x, quotient, x.ulps()) : x.rounded(quotient);
}

Allowed or_flushed(const Lane& x, Allowed (*compute)(const Lane&)) {
  Allowed result = compute(x);
  if (x.type != DType::F32 || !x.flush_to_zero) return result;
  // Each subset of the first two operands, as a mask.
  for (unsigned flushed = 1; flushed < 4; ++flushed) {
    Lane lane = x;
    bool all_subnormal = true;
    for (std::size_t k = 0; k < 2; ++k) {
      if (((flushed >> k) & 1) == 0) continue;
      all_subnormal &= is_subnormal(x.type, x.bits[k]);
      lane.bits[k] &= sign_bit(x.type);
    }
    if (all_subnormal) result = join(x.type, result, compute(lane));
  }
  for (const Bits end : {result.lo, result.hi}) {
    if (is_subnormal(x.type, end)) result = join(x.type, result, Allowed::exact(end & sign_bit(x.type)));
  }
  return result;
}

std::span<const Op> float_ops() { return kOps; }

}  // namespace tridiff
