// Floating-point arithmetic. Each op is written once, on doubles, and the commonest also run directly on fp32.
#include <cfenv>
#include <cmath>

#include "backends/simulator/instructions/lanewise.h"
#include "backends/simulator/instructions/lists.h"
#include "kernel/numbers/number.h"

namespace tridiff::ptx {
namespace {

using Doubles = Lanes<double>;
using Operands = std::array<Doubles, 3>;

struct FloatOp {
  std::size_t arity;
  void (*wide)(Doubles& result, const Operands& operands);
  std::array<Compute, 2> single = {};  // without and with .ftz
};

template <std::size_t Arity, typename Function>
FloatOp on_doubles(Function) {
  return {Arity, [](Doubles& result, const Operands& x) {
            [&]<std::size_t... I>(std::index_sequence<I...>) {
              for (Word lane = 0; lane < kLanes; ++lane) result[lane] = Function{}(x[I][lane]...);
            }(std::make_index_sequence<Arity>{});
          }};
}

inline float flushed(float x) {
  const auto bits = std::bit_cast<Word>(x);
  return std::bit_cast<float>((bits & 0x7F800000) == 0 ? bits & 0x80000000 : bits);
}

inline Word canonical(float x) { return std::isnan(x) ? 0x7FFFFFFF : std::bit_cast<Word>(x); }

template <std::size_t Arity, typename Function>
FloatOp on_both(Function function) {
  FloatOp op = on_doubles<Arity>(function);
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    op.single = {
        loop_of<Repeated<float, I>...>([](auto... x) { return canonical(Function{}(x...)); }),
        loop_of<Repeated<float, I>...>([](auto... x) { return canonical(flushed(Function{}(flushed(x)...))); })};
  }(std::make_index_sequence<Arity>{});
  return op;
}

// Rounding a double once more gives the right result for add, mul, div and sqrt, and in a directed mode for any op.
Action arithmetic(Decoder& d, const Type& type, const FloatOp& op, int rounding = 0) {
  const Narrowing how{.round = static_cast<Round>(std::max(rounding, 0)),
                      .flushes = d.take("ftz"),
                      .saturates = d.take("sat"),
                      .rectifies = d.take("relu")};
  // With a second type, all operands but the last have it.
  const Type& first_type = d.has("f16") || d.has("bf16") ? d.type() : type;
  const Register result = d.result(type.bits());
  Sources sources{};
  for (std::size_t i = 0; i < op.arity; ++i) sources.at(i) = d.source((i + 1 < op.arity ? first_type : type).bits());
  if (type.name == "f32" && &first_type == &type && op.single[0] != nullptr && how.round == Round::NearestEven &&
      !how.saturates)
    return lanewise(op.single.at(how.flushes ? 1 : 0), {result.row}, sources);
  const int mode =
      std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}.at(static_cast<std::size_t>(how.round));
  return [&type, &first_type, op, how, result, sources, mode](Warp& warp) {
    Rows rows{};
    for (Word element = 0; element < type.count; ++element) {
      Operands operands;
      for (std::size_t i = 0; i < op.arity; ++i)
        operands[i] = widen(i + 1 < op.arity ? first_type : type, warp.rows(sources[i]), element, how.flushes);
      Doubles values;
      if (mode != FE_TONEAREST) std::fesetround(mode);
      op.wide(values, operands);
      if (mode != FE_TONEAREST) std::fesetround(FE_TONEAREST);
      narrow(type, values, how, rows.data(), element);
    }
    warp.write(result, rows.data());
  };
}

const Type& float_type(Decoder& d) { return d.type("f32 f64 f16 bf16 f32x2 f16x2 bf16x2"); }
int rounding_of(Decoder& d) { return d.choose("rn rz rm rp"); }

// Without a rounding modifier, ptxas may fuse it with a multiplication.
template <typename Function>
Action add(Decoder& d) {
  const int rounding = rounding_of(d);
  Action action = arithmetic(d, float_type(d), on_both<2>(Function{}), rounding);
  if (rounding < 0 && d.reads_product()) d.allow(kContraction);
  return action;
}

Action multiply(Decoder& d) {
  const int rounding = rounding_of(d);
  if (rounding < 0) d.makes_product();
  return arithmetic(d, float_type(d), on_both<2>(std::multiplies{}), rounding);
}

Action fused(Decoder& d) {
  const int rounding = rounding_of(d);
  const Type& type = float_type(d);
  d.require(rounding >= 0);
  FloatOp op = on_both<3>([](auto a, auto b, auto c) { return std::fma(a, b, c); });
  if (rounding == 0 && type.element_bits < 64)
    op.wide = on_doubles<3>([](double a, double b, double c) { return multiply_add_to_odd(a, b, c); }).wide;
  return arithmetic(d, type, op, rounding);
}

// The correctly rounded result is within every documented bound.
Action approximate(Decoder& d, const FloatOp& op) {
  d.require(d.choose("approx full") >= 0);
  d.allow(kApproximation);
  const Type& type = float_type(d);
  if (type.element_bits != 64 || !d.has("ftz")) return arithmetic(d, type, op);
  // These look only at the high word of their operand, and leave the low word of their result zero.
  d.take("ftz");
  const Register result = d.result(64);
  return [&type, op, result, source = d.source(64)](Warp& warp) {
    Rows rows{Row{}, warp.rows(source)[1]};
    Doubles values;
    op.wide(values, {widen(type, rows.data(), 0, true)});
    for (Word lane = 0; lane < kLanes; ++lane) {
      const double value = std::abs(values[lane]) < 0x1p-1022 ? 0 * values[lane] : values[lane];
      rows[1][lane] = std::isnan(value) ? 0x7FFFFFFF : static_cast<Word>(std::bit_cast<Bits>(value) >> 32);
    }
    warp.write(result, rows.data());
  };
}

Action rounded_or_approximate(Decoder& d, const FloatOp& op) {
  const int rounding = rounding_of(d);
  return rounding < 0 ? approximate(d, op) : arithmetic(d, float_type(d), op, rounding);
}

Action divide(Decoder& d) {
  // div.approx multiplies by a reciprocal, which it flushes if that is subnormal.
  if (d.has("approx"))
    return approximate(d,
                       on_doubles<2>([](double a, double b) { return std::abs(b) > 0x1p126 ? a * (0 / b) : a / b; }));
  return rounded_or_approximate(d, on_both<2>(std::divides{}));
}

// -0 is less than +0.
template <bool IsMax, bool PropagatesNan>
struct Extreme {
  template <typename T>
  T operator()(T a, T b) const {
    using Pattern = std::conditional_t<sizeof(T) == 8, Bits, Word>;
    const auto x = std::bit_cast<Pattern>(a);
    const auto y = std::bit_cast<Pattern>(b);
    const T of_numbers = a == b ? std::bit_cast<T>(IsMax ? x & y : x | y) : (a < b) == IsMax ? b : a;
    return std::isnan(a) ? (PropagatesNan ? a : b) : std::isnan(b) ? (PropagatesNan ? b : a) : of_numbers;
  }
  template <typename T>
  T operator()(T a, T b, T c) const {
    return (*this)((*this)(a, b), c);
  }
};

template <bool IsMax>
Action extreme(Decoder& d) {
  const auto make = [&]<typename Function>(Function function) {
    if (d.take("xorsign") && d.take("abs")) {
      return on_doubles<2>([](double a, double b) {
        return std::copysign(Function{}(std::abs(a), std::abs(b)), std::signbit(a) != std::signbit(b) ? -1 : 1);
      });
    }
    return d.operands_left() == 4 ? on_doubles<3>(function) : on_both<2>(function);
  };
  const FloatOp op = d.take("NaN") ? make(Extreme<IsMax, true>{}) : make(Extreme<IsMax, false>{});
  return arithmetic(d, float_type(d), op);
}

Action negate(Decoder& d) {
  d.passes_product();
  return arithmetic(d, float_type(d), on_both<1>(std::negate{}));
}

Action copy_sign(Decoder& d) {
  return wrapping<2>(d, d.type("f32 f64"), []<typename T>(T sign, T size) {
    constexpr T kSize = ~T{0} >> 1;
    return (sign & ~kSize) | (size & kSize);
  });
}

constexpr auto kFloats = Definition::For::Floats;
constexpr std::array kDefinitions{
    Definition{"add", add<std::plus<>>, kFloats},
    Definition{"sub", add<std::minus<>>, kFloats},
    Definition{"mul", multiply, kFloats},
    Definition{"fma", fused},
    Definition{"mad", fused, kFloats},
    Definition{"div", divide, kFloats},
    Definition{"min", extreme<false>, kFloats},
    Definition{"max", extreme<true>, kFloats},
    Definition{"neg", negate, kFloats},
    Definition{"abs",
               [](Decoder& d) { return arithmetic(d, float_type(d), on_both<1>([](auto a) { return std::abs(a); })); },
               kFloats},
    Definition{"copysign", copy_sign},
    Definition{"rcp",
               [](Decoder& d) { return rounded_or_approximate(d, on_doubles<1>([](double a) { return 1 / a; })); }},
    Definition{
        "sqrt",
        [](Decoder& d) { return rounded_or_approximate(d, on_doubles<1>([](double a) { return std::sqrt(a); })); }},
    Definition{"rsqrt",
               [](Decoder& d) { return approximate(d, on_doubles<1>([](double a) { return 1 / std::sqrt(a); })); }},
    Definition{"ex2", [](Decoder& d) { return approximate(d, on_doubles<1>([](double a) { return std::exp2(a); })); }},
    Definition{"lg2", [](Decoder& d) { return approximate(d, on_doubles<1>([](double a) { return std::log2(a); })); }},
    Definition{"sin", [](Decoder& d) { return approximate(d, on_doubles<1>([](double a) { return std::sin(a); })); }},
    Definition{"cos", [](Decoder& d) { return approximate(d, on_doubles<1>([](double a) { return std::cos(a); })); }},
    Definition{"tanh", [](Decoder& d) { return approximate(d, on_doubles<1>([](double a) { return std::tanh(a); })); }},
};

}  // namespace

Definitions float_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
