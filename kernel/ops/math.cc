// The math functions of triton.language and of libdevice. docs/math.md gives each bound's source.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "kernel/ops/composite.h"
#include "kernel/ops/elementwise.h"
#include "kernel/ops/floats.h"
#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64, "the host's error must be a small part of an fp64 ulp");

// The interpreter computes triton.language's functions with NumPy. No device's bound is wider.
constexpr int kNumPyUlps = 4;
constexpr double kSmallestNormal = std::numeric_limits<float>::min();

// Every float that is up to `ulps` from the correctly rounded `value`, and has its sign. An ulp is
// taken at its largest, relative to the value, so that both ends grow with the value. One more
// covers that rounding, and the host's own error.
Allowed within(const Lane& x, Real value, int ulps) {
  const auto rounded = [&](Real real) {
    return x.rounded(x.type == DType::F32 ? static_cast<float>(real) : static_cast<double>(real));
  };
  if (value == 0 || !std::isfinite(value)) return rounded(value);
  const Real size = std::abs(value);
  const Real epsilon = x.type == DType::F32 ? 0x1p-23L : 0x1p-52L;
  const Real error = (ulps + 1) * std::max<Real>(size * epsilon, decode(x.type, 1));
  const Allowed least = rounded(std::copysign(std::max<Real>(size - error, 0), value));
  return widen(x.type, join(x.type, least, rounded(std::copysign(size + error, value))));
}

template <auto kFunction>
Real exactly(const Lane& x) {
  if constexpr (requires { kFunction(Real{}); }) {
    return kFunction(x.real(0));
  } else {
    return kFunction(x.real(0), x.real(1));
  }
}

template <auto kFunction, int kUlps32, int kUlps64>
Allowed bounded(const Lane& x) {
  return within(x, exactly<kFunction>(x), x.type == DType::F32 ? kUlps32 : kUlps64);
}

// For functions whose results are values of the operands' type.
template <auto kFunction>
Allowed exact(const Lane& x) {
  return x.rounded(static_cast<double>(exactly<kFunction>(x)));
}

Real inverse_root(Real x) { return 1 / std::sqrt(x); }

// By Newton's method, on erfc where erf is too near 1 to tell.
Real inverse_erf(Real x) {
  const Real size = std::abs(x);
  Real y = std::sqrt(-std::log1p(-size * size));
  for (Real change = y; std::abs(change) > y * 0x1p-36L;) {
    const Real excess = size < 0.5L ? std::erf(y) - size : (1 - size) - std::erfc(y);
    change = excess * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi_v<Real>);
    y -= change;
  }
  return std::copysign(y, x);
}

// In fp32 it is 2 to the power x * log2(e), where the constant and the product are both rounded.
Allowed exponential(const Lane& x) {
  if (x.type == DType::F64) return bounded<expl, kNumPyUlps, kNumPyUlps>(x);
  constexpr Real kError = 0x1.4p-24L;
  return join(x.type, within(x, std::exp(x.real(0) * (1 - kError)), kNumPyUlps),
              within(x, std::exp(x.real(0) * (1 + kError)), kNumPyUlps));
}

// 1 / (1 + exp(-x)), step by step.
Allowed sigmoid(const Lane& x) {
  Lane negated = x;
  negated.bits[0] ^= sign_bit(x.type);
  const Allowed term = exponential(negated);
  if (term.or_nan) return term;
  const auto at = [&](Bits end) {
    return within(x, 1 / Real{decode(x.type, encode(x.type, 1 + decode(x.type, end)))}, 2);
  };
  return join(x.type, at(term.lo), at(term.hi));
}

// No bound is given around its zeros on the negative axis.
Allowed log_gamma(const Lane& x) {
  if (x.real(0) >= (x.type == DType::F32 ? -10.001 : -23.0001) && x.real(0) <= -2.2637) return Allowed::any();
  int sign = 0;
  return within(x, lgammal_r(x.real(0), &sign), x.type == DType::F32 ? 6 : 4);
}

// A subnormal that is flushed, or the zero that it becomes. Triton has libdevice flush in its
// arithmetic but not in its comparisons, so that its tests for zero miss the first.
bool is_flushed(const Lane& x) {
  return x.type == DType::F32 && x.flush_to_zero && std::abs(x.real(0)) < kSmallestNormal;
}

template <Allowed (*kCompute)(const Lane&)>
Allowed or_positive_zero(const Lane& x) {
  return is_flushed(x) ? join(x.type, kCompute(x), Allowed::exact(0)) : kCompute(x);
}

// In fp32 the exponent magnifies the error of the base's logarithm, and a subnormal base may be taken for any other.
Allowed power(const Lane& x) {
  const auto of = [&](Real base) {
    const Real value = std::pow(base, Real{x.real(1)});
    const int binades = std::isnormal(value) ? std::min(std::abs(std::ilogb(value)), 128) : 0;
    return within(x, value, x.type == DType::F32 ? 8 + binades / 8 : 2);
  };
  const Allowed result = of(x.real(0));
  return is_flushed(x) && x.real(0) != 0 ? join(x.type, result, of(std::copysign(kSmallestNormal, x.real(0)))) : result;
}

// Without subnormals, the next float after zero is the smallest normal one.
Allowed next_after(const Lane& x) {
  if (x.type == DType::F64) return x.rounded(std::nextafter(x.real(0), x.real(1)));
  const Allowed next = x.rounded(std::nextafter(static_cast<float>(x.real(0)), static_cast<float>(x.real(1))));
  if (!x.flush_to_zero || x.real(0) != 0 || !is_subnormal(x.type, next.lo)) return next;
  return join(x.type, next, x.rounded(std::copysign(kSmallestNormal, x.real(1))));
}

enum class Course : std::uint8_t { Monotone, Other };

// `call` is how triton.language spells it: "tl.exp({0})", or "extra.libdevice.tanh({0})".
constexpr Elementwise function(std::string_view call, Course course, Allowed (*eval)(Lane&)) {
  const bool external = call.starts_with("extra.");
  const std::string_view path = call.substr(0, call.find('('));
  return {
      .name = path.substr(path.find('.') + 1),
      .spelling = external ? call.substr(path.find('.') + 1) : call,
      .family = "math",
      .needs = external ? path : std::string_view(),
      .arity = call.find("{1}") == std::string_view::npos ? 1U : 2U,
      .types = kWideFloats,
      .literals = Literals::Natural,
      .monotone = course == Course::Monotone,
      .eval = eval,
  };
}

template <Allowed (*kCompute)(const Lane&)>
constexpr Elementwise flushing(std::string_view call, Course course = Course::Monotone) {
  Elementwise rule = function(call, course, [](Lane& x) { return or_flushed(x, kCompute); });
  rule.flushes = true;
  return rule;
}

template <Allowed (*kCompute)(const Lane&)>
constexpr Elementwise approximation(std::string_view call, Course course = Course::Monotone) {
  Elementwise rule = flushing<kCompute>(call, course);
  rule.fusion = Fusion::Approximates;
  return rule;
}

// With its largest errors in fp32 and in fp64.
template <auto kFunction, int kUlps32 = kNumPyUlps, int kUlps64 = kNumPyUlps>
constexpr Elementwise smooth(std::string_view call, Course course = Course::Monotone) {
  return approximation<bounded<kFunction, kUlps32, kUlps64>>(call, course);
}

// A sine or a cosine moves no further than its operand does. A little more covers its error on the way, and flushing.
template <auto kFunction, int kUlps = kNumPyUlps>
constexpr Elementwise wave(std::string_view call) {
  Elementwise rule = smooth<kFunction, kUlps, kUlps>(call, Course::Other);
  rule.over_ranges = [](Lane& x, const std::array<Allowed, 3>& operands) {
    const double reach = 1.001 * (decode(x.type, operands[0].hi) - x.real(0)) + 2 * kSmallestNormal;
    if (operands[0].or_nan || !(reach < 2)) return Allowed::any();
    const Allowed start = bounded<kFunction, kUlps, kUlps>(x);
    const Allowed reached = Allowed::range(encode(x.type, decode(x.type, start.lo) - reach),
                                           encode(x.type, decode(x.type, start.hi) + reach));
    return widen(x.type, reached, 1);
  };
  return rule;
}

constexpr Elementwise predicate(std::string_view call, Allowed (*eval)(Lane&)) {
  Elementwise rule = function(call, Course::Monotone, eval);
  rule.gives_bool = true;
  return rule;
}

constexpr Elementwise reading_bits(Elementwise rule) {
  rule.reads_bits = true;
  return rule;
}

// The same as `/`, by another way through the front end.
constexpr Elementwise kFastDivide{
    .name = "fast_div",
    .spelling = "tl.fdiv({0}, {1})",
    .family = "math",
    .types = kWideFloats,
    .literals = Literals::Natural,
    .monotone = true,
    .fusion = Fusion::Divides,
    .eval = float_quotient,
};

// (x + (y - 1)) // y, which is a ceiling only for these operands.
constexpr Elementwise kCeilingDivide{
    .name = "cdiv",
    .spelling = "tl.cdiv({0}, {1})",
    .family = "math",
    .types = kIntegers,
    .steers = true,
    .eval =
        [](Lane& x) {
          if (x.integer(0) < 0 || x.integer(1) <= 0 || !fits(x.type, x.integer(0) + x.integer(1))) {
            throw UndefinedBehaviour("cdiv has a negative operand, a zero divisor, or operands whose sum overflows");
          }
          return x.wrapped((x.integer(0) + x.integer(1) - 1) / x.integer(1));
        },
};

constexpr std::array kRules{
    approximation<exponential>("tl.exp({0})"),
    smooth<exp2l>("tl.exp2({0})"),
    smooth<logl>("tl.log({0})"),
    smooth<log2l>("tl.log2({0})"),
    smooth<inverse_root>("tl.rsqrt({0})"),
    wave<sinl>("tl.sin({0})"),
    wave<cosl>("tl.cos({0})"),
    smooth<erfl>("tl.erf({0})"),
    approximation<sigmoid>("tl.sigmoid({0})"),
    kFastDivide,
    kCeilingDivide,

    flushing<exact<truncl>>("extra.libdevice.trunc({0})"),
    flushing<exact<nearbyintl>>("extra.libdevice.nearbyint({0})"),
    flushing<exact<roundl>>("extra.libdevice.round({0})"),
    flushing<exact<floorl>>("extra.libdevice.floor({0})"),
    flushing<exact<ceill>>("extra.libdevice.ceil({0})"),
    flushing<exact<fmodl>>("extra.libdevice.fmod({0}, {1})", Course::Other),
    flushing<next_after>("extra.libdevice.nextafter({0}, {1})", Course::Other),
    reading_bits(function("extra.libdevice.copysign({0}, {1})", Course::Monotone,
                          [](Lane& x) {
                            return Allowed::computed(x.type,
                                                     magnitude(x.type, x.bits[0]) | (x.bits[1] & sign_bit(x.type)));
                          })),
    predicate("extra.libdevice.isnan({0})", [](Lane& x) { return x.wrapped(std::isnan(x.real(0)) ? 1 : 0); }),
    predicate("extra.libdevice.isinf({0})", [](Lane& x) { return x.wrapped(std::isinf(x.real(0)) ? 1 : 0); }),
    reading_bits(predicate("extra.libdevice.signbit({0}) != 0",
                           [](Lane& x) { return x.wrapped(x.bits[0] >> (width_of(x.type) - 1)); })),

    smooth<expl, 2, 1>("extra.libdevice.exp({0})"),
    smooth<exp2l, 2, 1>("extra.libdevice.exp2({0})"),
    approximation<or_positive_zero<bounded<expm1l, 1, 1>>>("extra.libdevice.expm1({0})"),
    smooth<logl, 1, 1>("extra.libdevice.log({0})"),
    smooth<log2l, 1, 1>("extra.libdevice.log2({0})"),
    smooth<log10l, 2, 1>("extra.libdevice.log10({0})"),
    approximation<or_positive_zero<bounded<log1pl, 1, 1>>>("extra.libdevice.log1p({0})"),
    smooth<sqrtl, 1, 0>("extra.libdevice.sqrt({0})"),
    smooth<inverse_root, 2, 1>("extra.libdevice.rsqrt({0})"),
    smooth<hypotl, 3, 2>("extra.libdevice.hypot({0}, {1})"),
    approximation<power>("extra.libdevice.pow({0}, {1})", Course::Other),
    wave<sinl, 2>("extra.libdevice.sin({0})"),
    wave<cosl, 2>("extra.libdevice.cos({0})"),
    smooth<tanl, 4, 2>("extra.libdevice.tan({0})", Course::Other),
    smooth<asinl, 4, 2>("extra.libdevice.asin({0})"),
    smooth<acosl, 3, 2>("extra.libdevice.acos({0})"),
    smooth<atanl, 2, 2>("extra.libdevice.atan({0})"),
    smooth<atan2l, 3, 2>("extra.libdevice.atan2({0}, {1})", Course::Other),
    smooth<sinhl, 3, 2>("extra.libdevice.sinh({0})"),
    smooth<coshl, 2, 1>("extra.libdevice.cosh({0})"),
    smooth<tanhl, 2, 1>("extra.libdevice.tanh({0})"),
    smooth<asinhl, 3, 3>("extra.libdevice.asinh({0})"),
    smooth<acoshl, 4, 3>("extra.libdevice.acosh({0})"),
    smooth<atanhl, 3, 2>("extra.libdevice.atanh({0})"),
    smooth<erfl, 2, 2>("extra.libdevice.erf({0})"),
    smooth<erfcl, 4, 5>("extra.libdevice.erfc({0})"),
    smooth<inverse_erf, 2, 5>("extra.libdevice.erfinv({0})"),
    approximation<log_gamma>("extra.libdevice.lgamma({0})", Course::Other),
};

template <std::size_t kIndex>
constexpr Elementwise kRule = kRules[kIndex];

constexpr Op kSoftmax{
    .name = "softmax",
    .attrs = "axis",
    .needs = "inner=softmax.keep_dims",
    .infer = [](const Signature& s) -> Types {
      s.expect(1);
      require(s.operands[0].is(kWideFloats), "takes fp32 or fp64");
      s.axis(s.operands[0].shape.size());
      return s.operands;
    },
    .run =
        [](Frame& frame, const Statement& s) {
          Composite c(frame);
          const Attrs along{{"axis", s.attrs.number("axis")}, {"keep_dims", 1}};
          const ValueId x = c.operand(s.operands[0]);
          const ValueId powers = c.run("exp", {c.run("fsub", {x, c.run("reduce_max", {x}, along)})});
          c.finish(s, {c.run("fdiv", {powers, c.run("sum", {powers}, along)})});
        },
    .print =
        [](Printer& p, const Statement& s) {
          // Without keep_dims, the maximum and the sum broadcast along the first axis.
          const std::int64_t axis = s.attrs.number("axis");
          const std::string along = axis == 0 ? "" : fmt::format(", {}, keep_dims=True", axis);
          p.define(s, fmt::format("tl.softmax({}{})", p.argument(s.operands[0]), along));
        },
};

// Where the element (i, j) of a matrix goes when groups of rows are numbered column by column.
std::array<Bits, 2> swizzled(const std::array<Int, 5>& operands) {
  const auto [i, j, rows, columns, group] = operands;
  if (i < 0 || i >= rows || j < 0 || j >= columns || group < 1 || !fits(DType::I32, std::max(rows, group) * columns)) {
    throw UndefinedBehaviour("swizzle2d has an element outside its matrix, an empty group, or sizes that overflow");
  }
  const Int first = i / group * group;
  const Int height = std::min(rows - first, group);
  const Int place = (i - first) * columns + j;
  return {static_cast<Bits>(first + place % height), static_cast<Bits>(place / height)};
}

// swizzle2d(i, j, rows, columns, rows in a group)
constexpr Op kSwizzle{
    .name = "swizzle2d",
    .infer = [](const Signature& s) -> Types {
      s.expect(5);
      for (std::size_t k = 0; k < 5; ++k) {
        require(s.operands[k].is({DType::I32}) && (k < 2 || s.operands[k].is_scalar()),
                "takes two int32 indices and three int32 scalars");
      }
      const Type result{DType::I32, common_shape(s.operands[0].shape, s.operands[1].shape)};
      return {result, result};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          std::array<Int, 5> operands{};
          for (std::size_t k = 2; k < 5; ++k) operands[k] = frame.steering(s.operands[k], "a size of swizzle2d");
          const Shape& shape = frame.type(s.results[0]).shape;
          const std::array indices{frame.get(s.operands[0], shape), frame.get(s.operands[1], shape)};
          std::array results{Tile(indices[0]->size()), Tile(indices[0]->size())};
          for (std::size_t i = 0; i < indices[0]->size(); ++i) {
            for (std::size_t k = 0; k < 2; ++k) {
              if (!indices[k]->is_exact(i))
                throw UndefinedBehaviour("an index of swizzle2d has no single defined value");
              operands[k] = to_int(DType::I32, indices[k]->bits()[i]);
            }
            const std::array<Bits, 2> place = swizzled(operands);
            for (std::size_t k = 0; k < 2; ++k) results[k].set(i, {Allowed::exact(place[k])});
          }
          for (std::size_t k = 0; k < 2; ++k) frame.set(s.results[k], std::move(results[k]));
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::vector<ValueId>& x = s.operands;
          p.define(s, fmt::format("tl.swizzle2d({}, {}, {}, {}, {})", p.argument(x[0]), p.argument(x[1]),
                                  p.argument(x[2], Literals::Natural), p.argument(x[3], Literals::Natural),
                                  p.argument(x[4], Literals::Natural)));
        },
};

constexpr auto kOps = []<std::size_t... kIndices>(std::index_sequence<kIndices...>) {
  return std::array{declare<kRule<kIndices>>()..., kSoftmax, kSwizzle};
}(std::make_index_sequence<kRules.size()>());

}  // namespace

std::span<const Op> math_ops() { return kOps; }

}  // namespace tridiff
