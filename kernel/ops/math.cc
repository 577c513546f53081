// The math functions of triton.language and of libdevice. Their bounds are in model/accuracy.cc.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "kernel/numbers/binary128.h"
#include "kernel/ops/composite.h"
#include "kernel/ops/elementwise.h"
#include "kernel/ops/floats.h"
#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64, "the host's error must be a small part of an fp64 ulp");

using Quad = binary128::Float;

constexpr double kSmallestNormal = std::numeric_limits<float>::min();

template <typename Number>
Bits nearest(DType type, Number value) {
  return encode(type, type == DType::F32 ? static_cast<float>(value) : static_cast<double>(value));
}

template <auto kFunction, typename Number>
Number apply(Number a, Number b) {
  if constexpr (requires { kFunction(a); }) {
    return kFunction(a);
  } else {
    return kFunction(a, b);
  }
}

struct TrueValue {
  Real approximate;  // its last digits depend on the host
  Bits rounded;      // correctly, and so the same on every host
};

// `kQuick` computes the function in long double. Only where its error could change the rounding, as for one fp64
// result in 25, does `kPrecise` compute it again in binary128.
template <auto kQuick, auto kPrecise>
TrueValue true_value(DType type, Real a, Real b = 0) {
  constexpr Real kHostError = 0x1p-58L;
  const Real value = apply<kQuick>(a, b);
  const Bits below = nearest(type, value * (1 - kHostError));
  if (std::isnan(value) || below == nearest(type, value * (1 + kHostError))) return {value, below};
  return {value, nearest(type, apply<kPrecise, Quad>(a, b))};
}

// The bound for Accuracy::has_margin: one ulp more, with each at its largest size relative to the value.
Allowed within_margin(DType type, Real value, int ulps) {
  const Real size = std::abs(value);
  const Real epsilon = type == DType::F32 ? 0x1p-23L : 0x1p-52L;
  const Real error = (ulps + 1) * std::max<Real>(size * epsilon, decode(type, 1));
  const auto end = [&](Real at) { return Allowed::exact(nearest(type, std::copysign(at, value))); };
  return widen(type, join(type, end(std::max<Real>(size - error, 0)), end(size + error)));
}

// Every float that is up to `ulps` from the correctly rounded value, and has its sign. A true zero, infinity or NaN is
// held exactly.
Allowed within(const Lane& x, const TrueValue& value, int ulps) {
  // Below this a long double underflows, which it does sooner on some hosts than on others.
  constexpr Real kTiny = 0x1p-16000L;
  const Real size = std::abs(value.approximate);
  if (size < kTiny || !std::isfinite(size)) return Allowed::computed(x.type, value.rounded);
  if (x.accuracy->has_margin) return within_margin(x.type, value.approximate, ulps);
  const Format& format = format_of(x.type);
  const Bits middle = magnitude(x.type, value.rounded);
  const double rounded = decode(x.type, middle);
  const double error =
      std::ldexp(ulps, std::clamp(std::ilogb(rounded), 1 - format.bias, format.bias) - format.fraction);
  // A value that only just overflows may come out finite.
  const Bits least =
      std::isinf(rounded) ? nearest(x.type, size - error) : encode(x.type, std::max(rounded - error, 0.0));
  const Bits most = step(x.type, middle, ulps);
  const Bits sign = value.rounded & sign_bit(x.type);
  return sign == 0 ? Allowed::range(least, most) : Allowed::range(most | sign, least | sign);
}

template <auto kQuick, auto kPrecise>
Allowed bounded(const Lane& x) {
  return within(x, true_value<kQuick, kPrecise>(x.type, x.real(0), x.real(1)), x.ulps());
}

// For functions whose results are values of the operands' type.
template <auto kFunction>
Allowed exact(const Lane& x) {
  return x.rounded(static_cast<double>(apply<kFunction, Real>(x.real(0), x.real(1))));
}

template <typename Number, auto kRoot>
Number inverse_root(Number x) {
  return 1 / kRoot(x);
}

// What Newton's method takes from y on the way to erf(y) = size. It uses erfc where erf is too near 1 to tell.
template <auto kErf, auto kErfc, typename Number>
Number erf_correction(Number y, Number size) {
  const Number excess = 2 * size < 1 ? kErf(y) - size : (1 - size) - kErfc(y);
  return excess * std::exp(static_cast<Real>(y * y)) / (2 * std::numbers::inv_sqrtpi_v<Real>);
}

Real inverse_erf(Real x) {
  const Real size = std::abs(x);
  Real y = std::sqrt(-std::log1p(-size * size));
  for (Real change = y; std::abs(change) > y * 0x1p-36L;) {
    change = erf_correction<erfl, erfcl>(y, size);
    y -= change;
  }
  return std::copysign(y, x);
}

Quad precise_inverse_erf(Quad x) {
  const Real size = std::abs(static_cast<Real>(x));
  const Quad start = inverse_erf(size);
  const Quad y = start - erf_correction<binary128::erf, binary128::erfc, Quad>(start, size);
  return x < 0 ? -y : y;
}

// In fp32 it is 2 to the power x * log2(e), where the constant and the product are both rounded.
Allowed exponential(const Lane& x) {
  const int ulps = x.accuracy->ulps(*kOpNamed<"exp">, x.type);
  const auto of = [&](Real exponent) { return within(x, true_value<expl, binary128::exp>(x.type, exponent), ulps); };
  if (x.type == DType::F64) return of(x.real(0));
  constexpr Real kError = 0x1.4p-24L;
  return join(x.type, of(x.real(0) * (1 - kError)), of(x.real(0) * (1 + kError)));
}

// 1 / (1 + exp(-x)), step by step.
Allowed sigmoid(const Lane& x) {
  Lane negated = x;
  negated.bits[0] ^= sign_bit(x.type);
  const Allowed term = exponential(negated);
  if (term.or_nan) return term;
  const auto at = [&](Bits end) {
    const double sum = decode(x.type, encode(x.type, 1 + decode(x.type, end)));
    return within(x, {1 / Real{sum}, encode(x.type, 1 / sum)}, x.accuracy->ulps(*kOpNamed<"fdiv">, x.type));
  };
  return widen(x.type, join(x.type, at(term.lo), at(term.hi)));
}

template <typename Number, auto kWithSign>
Number without_sign(Number x) {
  int sign = 0;
  return kWithSign(x, &sign);
}

// No bound is given around its zeros on the negative axis.
Allowed log_gamma(const Lane& x) {
  if (x.real(0) >= (x.type == DType::F32 ? -10.001 : -23.0001) && x.real(0) <= -2.2637) return Allowed::any();
  return bounded<without_sign<Real, lgammal_r>, without_sign<Quad, binary128::lgamma_r>>(x);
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

// A subnormal fp32 base that is flushed may be taken for any other.
Allowed power(const Lane& x) {
  const auto of = [&](Real base) {
    const TrueValue value = true_value<powl, binary128::pow>(x.type, base, x.real(1));
    // The margin covers a known issue: in fp32 the exponent magnifies the error of the base's logarithm.
    const bool magnified = x.accuracy->has_margin && x.type == DType::F32 && std::isnormal(value.approximate);
    const int binades = magnified ? std::min(std::abs(std::ilogb(value.approximate)), 128) : 0;
    return within(x, value, x.ulps() + binades / 8);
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
      .family = Family::Math,
      .needs = external ? Needs{Need{path}} : Needs(),
      .uses_libdevice = external,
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

template <auto kQuick, auto kPrecise>
constexpr Elementwise smooth(std::string_view call, Course course = Course::Monotone) {
  return approximation<bounded<kQuick, kPrecise>>(call, course);
}

// A sine or a cosine moves no further than its operand does. A little more covers its error on the way, and flushing.
template <auto kQuick, auto kPrecise>
constexpr Elementwise wave(std::string_view call) {
  Elementwise rule = smooth<kQuick, kPrecise>(call, Course::Other);
  rule.over_ranges = [](Lane& x, const std::array<Allowed, 3>& operands) {
    const double reach = 1.001 * (decode(x.type, operands[0].hi) - x.real(0)) + 2 * kSmallestNormal;
    if (operands[0].or_nan || !(reach < 2)) return Allowed::any();
    const Allowed start = bounded<kQuick, kPrecise>(x);
    const Allowed reached = Allowed::range(encode(x.type, decode(x.type, start.lo) - reach),
                                           encode(x.type, decode(x.type, start.hi) + reach));
    // An ulp may be twice as large at the end of the way as at its start.
    return widen(x.type, reached, x.accuracy->has_margin ? 1 : 1 + x.ulps() / 2);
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
    .family = Family::Math,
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
    .family = Family::Math,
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
    smooth<exp2l, binary128::exp2>("tl.exp2({0})"),
    smooth<logl, binary128::log>("tl.log({0})"),
    smooth<log2l, binary128::log2>("tl.log2({0})"),
    smooth<inverse_root<Real, sqrtl>, inverse_root<Quad, binary128::sqrt>>("tl.rsqrt({0})"),
    wave<sinl, binary128::sin>("tl.sin({0})"),
    wave<cosl, binary128::cos>("tl.cos({0})"),
    smooth<erfl, binary128::erf>("tl.erf({0})"),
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

    smooth<expl, binary128::exp>("extra.libdevice.exp({0})"),
    smooth<exp2l, binary128::exp2>("extra.libdevice.exp2({0})"),
    approximation<or_positive_zero<bounded<expm1l, binary128::expm1>>>("extra.libdevice.expm1({0})"),
    smooth<logl, binary128::log>("extra.libdevice.log({0})"),
    smooth<log2l, binary128::log2>("extra.libdevice.log2({0})"),
    smooth<log10l, binary128::log10>("extra.libdevice.log10({0})"),
    approximation<or_positive_zero<bounded<log1pl, binary128::log1p>>>("extra.libdevice.log1p({0})"),
    smooth<sqrtl, binary128::sqrt>("extra.libdevice.sqrt({0})"),
    smooth<inverse_root<Real, sqrtl>, inverse_root<Quad, binary128::sqrt>>("extra.libdevice.rsqrt({0})"),
    smooth<hypotl, binary128::hypot>("extra.libdevice.hypot({0}, {1})"),
    approximation<power>("extra.libdevice.pow({0}, {1})", Course::Other),
    wave<sinl, binary128::sin>("extra.libdevice.sin({0})"),
    wave<cosl, binary128::cos>("extra.libdevice.cos({0})"),
    smooth<tanl, binary128::tan>("extra.libdevice.tan({0})", Course::Other),
    smooth<asinl, binary128::asin>("extra.libdevice.asin({0})"),
    smooth<acosl, binary128::acos>("extra.libdevice.acos({0})"),
    smooth<atanl, binary128::atan>("extra.libdevice.atan({0})"),
    smooth<atan2l, binary128::atan2>("extra.libdevice.atan2({0}, {1})", Course::Other),
    smooth<sinhl, binary128::sinh>("extra.libdevice.sinh({0})"),
    smooth<coshl, binary128::cosh>("extra.libdevice.cosh({0})"),
    smooth<tanhl, binary128::tanh>("extra.libdevice.tanh({0})"),
    smooth<asinhl, binary128::asinh>("extra.libdevice.asinh({0})"),
    smooth<acoshl, binary128::acosh>("extra.libdevice.acosh({0})"),
    smooth<atanhl, binary128::atanh>("extra.libdevice.atanh({0})"),
    smooth<erfl, binary128::erf>("extra.libdevice.erf({0})"),
    smooth<erfcl, binary128::erfc>("extra.libdevice.erfc({0})"),
    smooth<inverse_erf, precise_inverse_erf>("extra.libdevice.erfinv({0})"),
    approximation<log_gamma>("extra.libdevice.lgamma({0})", Course::Other),
};

template <std::size_t kIndex>
constexpr Elementwise kRule = kRules[kIndex];

bool is_along_inner_axis(const Program& /*program*/, const Statement& s) { return s.attrs.number("axis") != 0; }

constexpr Op kSoftmax{
    .name = "softmax",
    .attrs = "axis",
    .needs = {Need{"softmax.keep_dims", is_along_inner_axis}},
    .infer = [](const TypeQuery& s) -> Types {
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
    .approximates = true,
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
    .infer = [](const TypeQuery& s) -> Types {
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
