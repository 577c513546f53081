// The math functions against MPFR, and Philox against its authors' published results.
#include <gtest/gtest.h>
#include <mpfr.h>

#include <cmath>
#include <map>
#include <numbers>
#include <random>
#include <utility>

#include "kernel/ops/elementwise.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using enum DType;

class Wide {
 public:
  explicit Wide(double value = 0) { mpfr_init2(value_, 128), mpfr_set_d(value_, value, MPFR_RNDN); }
  Wide(const Wide&) = delete;
  Wide& operator=(const Wide&) = delete;
  ~Wide() { mpfr_clear(value_); }

  mpfr_ptr get() { return value_; }
  Bits rounded(DType type) {
    return encode(type, type == F32 ? mpfr_get_flt(value_, MPFR_RNDN) : mpfr_get_d(value_, MPFR_RNDN));
  }

 private:
  mpfr_t value_{};
};

using Function = void (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr);

template <auto kFunction>
void unary(mpfr_ptr out, mpfr_srcptr x, mpfr_srcptr /*unused*/) {
  kFunction(out, x, MPFR_RNDN);
}

template <auto kFunction>
void binary(mpfr_ptr out, mpfr_srcptr x, mpfr_srcptr y) {
  kFunction(out, x, y, MPFR_RNDN);
}

void inverse_root(mpfr_ptr out, mpfr_srcptr x, mpfr_srcptr /*unused*/) {
  mpfr_sqrt(out, x, MPFR_RNDN);
  mpfr_ui_div(out, 1, out, MPFR_RNDN);
}

void log_gamma(mpfr_ptr out, mpfr_srcptr x, mpfr_srcptr /*unused*/) {
  int sign = 0;
  mpfr_lgamma(out, &sign, x, MPFR_RNDN);
}

struct Reference {
  Function function;
  // The errors that NVIDIA documents in fp32 and in fp64.
  int ulps32 = 0;
  int ulps64 = 0;
};

std::map<std::string_view, Reference> references() {
  return {
      {"exp2", {unary<mpfr_exp2>, 2, 1}},
      {"log", {unary<mpfr_log>, 1, 1}},
      {"log2", {unary<mpfr_log2>, 1, 1}},
      {"rsqrt", {inverse_root, 2, 1}},
      {"sin", {unary<mpfr_sin>, 2, 2}},
      {"cos", {unary<mpfr_cos>, 2, 2}},
      {"erf", {unary<mpfr_erf>, 2, 2}},
      {"libdevice.trunc", {unary<mpfr_rint_trunc>}},
      {"libdevice.nearbyint", {unary<mpfr_rint_roundeven>}},
      {"libdevice.round", {unary<mpfr_rint_round>}},
      {"libdevice.floor", {unary<mpfr_rint_floor>}},
      {"libdevice.ceil", {unary<mpfr_rint_ceil>}},
      {"libdevice.fmod", {binary<mpfr_fmod>}},
      {"libdevice.exp", {unary<mpfr_exp>, 2, 1}},
      {"libdevice.exp2", {unary<mpfr_exp2>, 2, 1}},
      {"libdevice.expm1", {unary<mpfr_expm1>, 1, 1}},
      {"libdevice.log", {unary<mpfr_log>, 1, 1}},
      {"libdevice.log2", {unary<mpfr_log2>, 1, 1}},
      {"libdevice.log10", {unary<mpfr_log10>, 2, 1}},
      {"libdevice.log1p", {unary<mpfr_log1p>, 1, 1}},
      {"libdevice.sqrt", {unary<mpfr_sqrt>, 1, 0}},
      {"libdevice.rsqrt", {inverse_root, 2, 1}},
      {"libdevice.hypot", {binary<mpfr_hypot>, 3, 2}},
      {"libdevice.pow", {binary<mpfr_pow>, 8, 2}},
      {"libdevice.sin", {unary<mpfr_sin>, 2, 2}},
      {"libdevice.cos", {unary<mpfr_cos>, 2, 2}},
      {"libdevice.tan", {unary<mpfr_tan>, 4, 2}},
      {"libdevice.asin", {unary<mpfr_asin>, 4, 2}},
      {"libdevice.acos", {unary<mpfr_acos>, 3, 2}},
      {"libdevice.atan", {unary<mpfr_atan>, 2, 2}},
      {"libdevice.atan2", {binary<mpfr_atan2>, 3, 2}},
      {"libdevice.sinh", {unary<mpfr_sinh>, 3, 2}},
      {"libdevice.cosh", {unary<mpfr_cosh>, 2, 1}},
      {"libdevice.tanh", {unary<mpfr_tanh>, 2, 1}},
      {"libdevice.asinh", {unary<mpfr_asinh>, 3, 3}},
      {"libdevice.acosh", {unary<mpfr_acosh>, 4, 3}},
      {"libdevice.atanh", {unary<mpfr_atanh>, 3, 2}},
      {"libdevice.erf", {unary<mpfr_erf>, 2, 2}},
      {"libdevice.erfc", {unary<mpfr_erfc>, 4, 5}},
      {"libdevice.lgamma", {log_gamma, 6, 4}},
  };
}

// The corners, then numbers of moderate size and any patterns in turn.
std::vector<Bits> operands_of(DType type, std::uint64_t seed) {
  std::vector<Bits> all{nan_bits(type), 1, max_finite(type)};
  for (const double size : {0.0, 0.5, 1.0, 2.0, 2.5, HUGE_VAL})
    all.insert(all.end(), {encode(type, size), encode(type, -size)});
  std::mt19937_64 random(seed);
  while (all.size() < 400) {
    const auto digits = static_cast<double>(static_cast<std::int64_t>(random()));
    all.push_back(encode(type, std::ldexp(digits, static_cast<int>(random() % 12) - 67)));
    all.push_back(random() & all_ones(type));
  }
  return all;
}

Allowed eval(std::string_view op, DType type, Bits x, Bits y = 0, bool flush_to_zero = false,
             const Accuracy& accuracy = nvidia_accuracy()) {
  const Elementwise& rule = *find_op(op).elementwise;
  Lane lane{.type = type,
            .result = rule.gives_bool ? I1 : type,
            .bits = {x, rule.arity > 1 ? y : 0},
            .flush_to_zero = flush_to_zero,
            .op = &find_op(op),
            .accuracy = &accuracy};
  return rule.eval(lane);
}

// Whether it allows all that is `least` steps from a finite `right`, and nothing more than `most` away.
bool is_around(DType type, const Allowed& allowed, Bits right, int least, int most) {
  if (is_nan(type, right)) return allowed == Allowed::nan();
  if (allowed.or_nan || !allows(type, allowed, right)) return false;
  const bool ordinary = magnitude(type, right) > static_cast<Bits>(least) && magnitude(type, right) <= max_finite(type);
  if (ordinary &&
      !(allows(type, allowed, step(type, right, -least)) && allows(type, allowed, step(type, right, least))))
    return false;
  return rank_of(type, allowed.lo) >= rank_of(type, step(type, right, -most)) &&
         rank_of(type, allowed.hi) <= rank_of(type, step(type, right, most));
}

TEST(Math, AllowsTheDocumentedErrorAroundMpfrAndNoMore) {
  for (const DType type : kWideFloats.list()) {
    const std::vector<Bits> xs = operands_of(type, 1);
    const std::vector<Bits> ys = operands_of(type, 2);
    for (const auto& [name, reference] : references()) {
      const int ulps = type == F32 ? reference.ulps32 : reference.ulps64;
      std::size_t unbounded = 0;
      for (std::size_t i = 0; i < xs.size(); ++i) {
        // The corners meet one another, and then the numbers do.
        const Bits x = xs[i < 225 && find_op(name).elementwise->arity == 2 ? i / 15 : i];
        const Bits y = ys[i < 225 ? i % 15 : i];
        Wide right;
        reference.function(right.get(), Wide(decode(type, x)).get(), Wide(decode(type, y)).get());
        const Allowed allowed = eval(name, type, x, y);
        unbounded += allowed.is_unknown() ? 1 : 0;
        // MPFR has no signalling NaNs, which pow and hypot tell from quiet ones.
        if (allowed.is_unknown() || is_signalling(type, x) || is_signalling(type, y)) continue;
        // Just above a power of two, an ulp is two of the steps below it.
        const Bits fraction = right.rounded(type) & ((Bits{1} << format_of(type).fraction) - 1);
        ASSERT_TRUE(
            is_around(type, allowed, right.rounded(type), ulps, std::cmp_less(fraction, ulps) ? 2 * ulps : ulps))
            << name << " of " << describe(type, x) << ", " << describe(type, y) << ": " << describe(type, allowed);
      }
      EXPECT_LT(unbounded, xs.size() / 8) << name;
    }
  }
}

// About one in a thousand of these lies so near a tie that long double alone would round it wrongly on x86-64.
TEST(Math, RangesAreCenteredOnTheCorrectlyRoundedValue) {
  std::mt19937_64 random(5);
  for (const std::string_view name : {"log", "sin", "libdevice.expm1", "libdevice.sinh", "libdevice.rsqrt"}) {
    const Reference reference = references().at(name);
    for (int n = 0; n < 8000; ++n) {
      const double x = 1.125 + static_cast<double>(random()) * 0x1p-66;
      Wide right;
      reference.function(right.get(), Wide(x).get(), nullptr);
      ASSERT_EQ(eval(name, F64, encode(F64, x)).hi, step(F64, right.rounded(F64), reference.ulps64))
          << name << " " << x;
    }
  }
}

TEST(Math, TheInterpreterAndTheGeneratorAllowAllThatTheDeviceMayGive) {
  const auto includes = [](DType type, const Allowed& wide, const Allowed& narrow) {
    return wide == narrow || (allows(type, wide, narrow.lo) && allows(type, wide, narrow.hi));
  };
  for (const Op* op : all_ops()) {
    if (!op->approximates || op->elementwise == nullptr) continue;
    for (const DType type : kWideFloats.list()) {
      const std::vector<Bits> ys = operands_of(type, 7);
      std::size_t i = ys.size();
      for (const Bits x : operands_of(type, 6)) {
        const Bits y = ys[--i];
        const Allowed interpreter = eval(op->name, type, x, y, true, interpreter_accuracy({}));
        ASSERT_TRUE(includes(type, interpreter, eval(op->name, type, x, y, true)) &&
                    includes(type, eval(op->name, type, x, y, true, generator_accuracy({})), interpreter))
            << op->name << " of " << describe(type, x) << ", " << describe(type, y);
      }
    }
  }
}

TEST(Math, TheInverseOfErfBracketsItsOperand) {
  for (const DType type : kWideFloats.list()) {
    std::vector<Bits> xs = operands_of(type, 3);
    for (int bit = 0; bit < format_of(type).fraction; ++bit) xs.push_back(encode(type, 1) - (Bits{1} << bit));
    for (const Bits bits : xs) {
      const double x = decode(type, bits);
      const Allowed allowed = eval("libdevice.erfinv", type, bits);
      if (x == 0 || !(std::abs(x) < 1)) {
        EXPECT_EQ(allowed, Allowed::computed(type, encode(type, x == 0 ? x : std::abs(x) == 1 ? x * HUGE_VAL : NAN)));
        continue;
      }
      const auto excess = [&](Bits end) {
        Wide y(decode(type, end));
        mpfr_erf(y.get(), y.get(), MPFR_RNDN);
        return mpfr_cmp_d(y.get(), x);
      };
      EXPECT_TRUE(excess(allowed.lo) < 0 && excess(allowed.hi) > 0) << x;
      EXPECT_LE(rank_of(type, allowed.hi) - rank_of(type, allowed.lo), type == F32 ? 6 : 15) << x;
    }
  }
}

TEST(Math, ExpAndSigmoidHoldBothTheTrueValueAndThePowerOfARoundedProduct) {
  for (const Bits bits : operands_of(F32, 4)) {
    const auto x = static_cast<float>(decode(F32, bits));
    Wide exact(x);
    Wide device(x * std::numbers::log2e_v<float>);
    mpfr_exp(exact.get(), exact.get(), MPFR_RNDN);
    mpfr_exp2(device.get(), device.get(), MPFR_RNDN);
    const int most = 6 + (std::abs(x) < 110 ? static_cast<int>(3 * std::abs(x)) : 0);
    for (Wide* power : {&exact, &device}) {
      EXPECT_TRUE(is_around(F32, eval("exp", F32, bits), power->rounded(F32), 2, most)) << x;
      const double sum = decode(F32, encode(F32, 1 + decode(F32, power->rounded(F32))));
      // Where the power just overflows, 0 and a subnormal are both right.
      if (std::abs(x - 88.72) < 0.01) continue;
      EXPECT_TRUE(is_around(F32, eval("sigmoid", F32, bits ^ sign_bit(F32)), encode(F32, 1 / sum), 2, 2 * most + 8))
          << x;
    }
  }
}

TEST(Math, FlushesOnlyFp32AndOnlyWithTheOption) {
  const Bits tiny = encode(F32, -140);
  EXPECT_TRUE(allows(F32, eval("exp2", F32, tiny, 0, true), 0));
  EXPECT_FALSE(allows(F32, eval("exp2", F32, tiny), 0));
  EXPECT_FALSE(allows(F64, eval("exp2", F64, encode(F64, -1060), 0, true), 0));
  EXPECT_TRUE(allows(F32, eval("rsqrt", F32, 1, 0, true), encode(F32, HUGE_VAL)));
  EXPECT_FALSE(allows(F32, eval("rsqrt", F32, 1), encode(F32, HUGE_VAL)));
  EXPECT_TRUE(allows(F32, eval("ceil", F32, 1, 0, true), 0));
  EXPECT_EQ(eval("ceil", F32, 1), Allowed::exact(encode(F32, 1)));
}

TEST(Math, ReadsAndMovesSigns) {
  EXPECT_EQ(eval("libdevice.copysign", F32, 0x3f800000, 0xffc00000), Allowed::exact(0xbf800000));
  EXPECT_EQ(eval("libdevice.signbit", F32, 0x80000000), Allowed::exact(1));
  EXPECT_EQ(eval("libdevice.isinf", F32, 0xff800000), Allowed::exact(1));
  EXPECT_EQ(eval("libdevice.isnan", F32, 0xff800000), Allowed::exact(0));
  EXPECT_EQ(eval("libdevice.nextafter", F32, 0, 0xbf800000), Allowed::exact(0x80000001));
  EXPECT_EQ(eval("libdevice.nextafter", F64, encode(F64, 1), 0), Allowed::exact(encode(F64, 1) - 1));
}

// The first element of each output.
std::vector<Allowed> results_of(std::string_view text) {
  const Case c = sketch(text);
  const Expectation expected = expect(c, 0);
  std::vector<Allowed> results;
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    if (c.inputs[0].buffers[b].empty()) results.push_back(expected.buffers[b].allowed.allowed(0));
  }
  return results;
}

std::vector<Allowed> exactly(std::initializer_list<Bits> patterns) {
  std::vector<Allowed> all;
  for (const Bits bits : patterns) all.push_back(Allowed::exact(bits));
  return all;
}

TEST(Math, ARangeThatLeavesTheDomainHoldsTheValueAtItsEnd) {
  const Allowed allowed = results_of("x = tile fp32 3; y = fdiv x x; z = libdevice.atanh y; result z")[0];
  EXPECT_TRUE(allows(F32, allowed, encode(F32, HUGE_VAL)));
  EXPECT_TRUE(allowed.or_nan);
  EXPECT_FALSE(allows(F32, allowed, encode(F32, 7)));
}

TEST(Math, SoftmaxIsNearTheTrueShare) {
  const Allowed allowed = results_of("x = tile fp32 1 2 3 4; y = softmax x axis=0; result y")[0];
  EXPECT_TRUE(is_around(F32, allowed, encode(F32, 0.03205860328008499), 4, 40)) << describe(F32, allowed);
}

TEST(Math, IndexHelpersAreDefinedOnlyWhereTheyAreDocumented) {
  // The last group has one row.
  EXPECT_EQ(results_of("a b = swizzle2d 1 0 3 4 2; c d = swizzle2d 2 3 3 4 2; result a; result b; result c; result d"),
            exactly({0, 2, 2, 3}));
  EXPECT_EQ(results_of("a = cdiv 8 4; b = cdiv 9 4; result a; result b"), exactly({2, 3}));
  for (const std::string_view text : {"a b = swizzle2d 3 0 3 4 2", "a = cdiv -5 4", "a = cdiv 2147483647 2"}) {
    EXPECT_THROW(results_of(text), UndefinedBehaviour) << text;
  }
}

// Random123's known answers for a counter and a key of zeros.
TEST(Random, PhiloxGivesItsKnownAnswers) {
  const std::string all = "; result a; result b; result c; result d";
  EXPECT_EQ(results_of("a b c d = randint4x 0 0" + all), exactly({0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(results_of("z = tile int64 0; a b c d = philox 0 z z z z" + all),
            exactly({0x16554d9eca36314c, 0xdb20fe9d672d0fdc, 0xd7e772cee186176b, 0x7e68b68aec7ba23b}));
}

TEST(Random, AUniformFloatStaysBelowOne) {
  EXPECT_EQ(results_of("a = uint_to_uniform_float 0x80000000; b = uint_to_uniform_float -1; result a; result b"),
            exactly({0x3f7fffff, 0}));
}

}  // namespace
}  // namespace tridiff
