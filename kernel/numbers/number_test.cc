// Rounding and arithmetic against MPFR and NVIDIA's own fp8 conversions. The reference shares no code
// with the model: it has its own table of formats, and its own decoding.
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>

#define MPFR_USE_INTMAX_T
#include <mpfr.h>

#if __has_include(<cuda_fp8.h>)
#include <cuda_fp8.h>
#endif

#include "kernel/ops/casts.h"
#include "kernel/ops/elementwise.h"

namespace tridiff {
namespace {

using enum DType;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Reference {
  DType type;
  int width;
  int precision;  // with the hidden bit
  int least;      // the smallest subnormal is 2 to this power
  double largest;
  bool infinity;
  bool negative_zero;

  double value(Bits bits) const {
    const Bits sign = Bits{1} << (width - 1);
    if (!negative_zero && bits == sign) return kNan;
    const Bits hidden = Bits{1} << (precision - 1);
    const Bits fraction = bits % hidden;
    const auto field = static_cast<int>(bits % sign / hidden);
    double size = field == 0 ? std::ldexp(static_cast<double>(fraction), least)
                             : std::ldexp(static_cast<double>(hidden + fraction), least + field - 1);
    if (size > largest) size = infinity && fraction == 0 ? HUGE_VAL : kNan;
    return bits >= sign ? -size : size;
  }

  // fp8e4b15 has no NaN, so nothing is known of a result that would be one.
  bool lacks_nan() const { return type == E4B15; }
};

constexpr std::array<Reference, 9> kReferences{{
    {E4M3, 8, 4, -9, 448, false, true},
    {E5M2, 8, 3, -16, 57344, true, true},
    {E4B15, 8, 4, -17, 1.75, false, true},
    {E4B8, 8, 4, -10, 240, false, false},
    {E5B16, 8, 3, -17, 57344, false, false},
    {F16, 16, 11, -24, 65504, true, true},
    {BF16, 16, 8, -133, 0x1.FEp127, true, true},
    {F32, 32, 24, -149, std::numeric_limits<float>::max(), true, true},
    {F64, 64, 53, -1074, std::numeric_limits<double>::max(), true, true},
}};

const Reference& reference(DType type) { return *std::ranges::find(kReferences, type, &Reference::type); }

class Real {
 public:
  explicit Real(mpfr_prec_t precision = 64) { mpfr_init2(number_, precision); }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(number_); }
  mpfr_ptr get() { return number_; }
  mpfr_ptr set(double value) {
    mpfr_set_d(number_, value, MPFR_RNDN);
    return number_;
  }

 private:
  mpfr_t number_;
};

// Has MPFR round one operation to a format, subnormals included, and applies the format's ends.
class Rounder {
 public:
  Rounder(const Reference& format, Rounding rounding)
      : format_(format), mode_(rounding == Rounding::NearestEven ? MPFR_RNDN : MPFR_RNDZ), result_(format.precision) {}

  template <typename Operation>
  double operator()(const Operation& operation) {
    int inexact = operation(result_.get(), mode_);
    const mpfr_exp_t wide = mpfr_get_emin();
    mpfr_set_emin(format_.least + 1);
    inexact = mpfr_check_range(result_.get(), inexact, mode_);
    mpfr_subnormalize(result_.get(), inexact, mode_);
    mpfr_set_emin(wide);
    const double value = mpfr_get_d(result_.get(), MPFR_RNDN);
    if (value == 0 && !format_.negative_zero) return 0;
    if (!(std::abs(value) > format_.largest)) return value;
    const bool infinite = mode_ == MPFR_RNDN ? format_.width > 8 : format_.infinity && mpfr_inf_p(result_.get()) != 0;
    return std::copysign(infinite ? HUGE_VAL : format_.largest, value);
  }

 private:
  const Reference& format_;
  mpfr_rnd_t mode_;
  Real result_;
};

bool is_just(const Reference& format, const Allowed& allowed, double wanted) {
  if (std::isnan(wanted)) return allowed == (format.lacks_nan() ? Allowed::any() : Allowed::nan());
  return allowed.is_exact() && std::bit_cast<Bits>(format.value(allowed.lo)) == std::bit_cast<Bits>(wanted);
}

std::vector<Bits> every_pattern(DType type) {
  std::vector<Bits> patterns;
  for (Bits bits = 0; bits <= all_ones(type); ++bits) patterns.push_back(bits);
  return patterns;
}

// Random patterns with their low bits at or next to a tie, at a random place.
Bits near_tie(DType type, std::mt19937_64& random) {
  const Bits bits = random();
  const Bits half = Bits{1} << (random() % static_cast<Bits>(width_of(type) - 1));
  return ((bits & ~(2 * half - 1)) + half + random() % 3 - 1) & all_ones(type);
}

// For fp32 and fp64: each format's values, midpoints and ends, with their neighbours, and random patterns.
std::vector<Bits> wide_samples(DType type) {
  std::mt19937_64 random(1);
  std::vector<Bits> samples;
  const auto add_around = [&](double value) {
    const Bits bits =
        type == F64 ? std::bit_cast<Bits>(value) : std::bit_cast<std::uint32_t>(static_cast<float>(value));
    for (const Bits near : {bits - 1, bits, bits + 1}) {
      samples.insert(samples.end(), {near & all_ones(type), (near ^ sign_bit(type)) & all_ones(type)});
    }
  };
  for (const Reference& format : kReferences) {
    const Bits last = max_finite(format.type);
    for (Bits n = 0; n < std::min<Bits>(last, 512); ++n) {
      const Bits below = format.width == 8 || n < 32 ? n : random() % last;
      add_around(format.value(below));
      add_around(format.value(below) / 2 + format.value(below + 1) / 2);
    }
    add_around(format.largest);
    add_around(format.largest + (format.largest - format.value(last - 1)) / 2);
  }
  for (int bit = 0; bit <= 64; ++bit) add_around(std::ldexp(1, bit));
  add_around(HUGE_VAL);
  for (int n = 0; n < 4000; ++n) samples.insert(samples.end(), {random() & all_ones(type), near_tie(type, random)});
  return samples;
}

std::vector<Bits> inputs_of(DType type) {
  if (width_of(type) <= 16) return every_pattern(type);
  if (is_float(type)) return wide_samples(type);
  std::mt19937_64 random(2);
  std::vector<Bits> samples{0, 1, sign_bit(type) - 1, sign_bit(type), all_ones(type)};
  for (int n = 0; n < 10'000; ++n) {
    const Bits bits = near_tie(type, random) >> (n % 2 == 0 ? 0 : random() % static_cast<Bits>(width_of(type)));
    samples.insert(samples.end(), {bits, (0 - bits) & all_ones(type)});
  }
  return samples;
}

// Sets `exact` to an input's value.
void set_exactly(Real& exact, DType type, Bits bits) {
  if (is_float(type)) {
    exact.set(reference(type).value(bits));
  } else if (is_signed(type) && bits >= sign_bit(type)) {
    mpfr_set_sj(exact.get(), static_cast<std::intmax_t>(bits | ~all_ones(type)), MPFR_RNDN);
  } else {
    mpfr_set_uj(exact.get(), bits, MPFR_RNDN);
  }
}

// What a conversion to an integer type gives: floats truncate and must fit, integers wrap.
Allowed as_integer(Real& exact, bool from_float, DType to) {
  if (to == I1) return Allowed::exact(mpfr_zero_p(exact.get()) != 0 ? 0 : 1);
  if (mpfr_number_p(exact.get()) == 0) return Allowed::any();
  const int size = width_of(to) - (is_signed(to) ? 1 : 0);
  mpfr_trunc(exact.get(), exact.get());
  const bool too_high = mpfr_cmp_si_2exp(exact.get(), 1, size) >= 0;
  const bool too_low = mpfr_cmp_si_2exp(exact.get(), is_signed(to) ? -1 : 0, size) < 0;
  if (from_float && (too_high || too_low)) return Allowed::any();
  const Bits bits = mpfr_signbit(exact.get()) != 0 ? static_cast<Bits>(mpfr_get_sj(exact.get(), MPFR_RNDZ))
                                                   : mpfr_get_uj(exact.get(), MPFR_RNDZ);
  return Allowed::exact(bits & all_ones(to));
}

std::string type_name(const testing::TestParamInfo<DType>& info) { return std::string(name_of(info.param)); }

using Conversions = testing::TestWithParam<DType>;

TEST_P(Conversions, ToFloatsAgreeWithMpfr) {
  const DType from = GetParam();
  const std::vector<Bits> inputs = inputs_of(from);
  Real exact;
  for (const Reference& to : kReferences) {
    for (const Rounding rounding : {Rounding::NearestEven, Rounding::TowardZero}) {
      if (!is_conversion(from, to.type, rounding)) continue;
      Rounder round(to, rounding);
      for (const Bits bits : inputs) {
        set_exactly(exact, from, bits);
        const double wanted = round([&](mpfr_ptr out, mpfr_rnd_t mode) { return mpfr_set(out, exact.get(), mode); });
        const Allowed allowed = convert(from, bits, to.type, rounding);
        if (from == E4B15 && std::isnan(wanted) ? allowed == Allowed::any() : is_just(to, allowed, wanted)) continue;
        FAIL() << describe(from, bits) << " to " << name_of(to.type) << (rounding == Rounding::TowardZero ? " rtz" : "")
               << " is " << wanted << ", not " << describe(to.type, allowed);
      }
    }
  }
}

TEST_P(Conversions, ToIntegersAgreeWithMpfr) {
  const DType from = GetParam();
  const std::vector<Bits> inputs = inputs_of(from);
  Real exact;
  for (const DType to : (kIntegers | kBool).list()) {
    EXPECT_EQ(is_conversion(from, to, Rounding::NearestEven), from != to && !kFp8.has(from));
    if (kFp8.has(from)) continue;
    for (const Bits bits : inputs) {
      set_exactly(exact, from, bits);
      if (convert(from, bits, to) == as_integer(exact, is_float(from), to)) continue;
      FAIL() << describe(from, bits) << " to " << name_of(to) << " is not " << describe(to, convert(from, bits, to));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(From, Conversions, testing::ValuesIn(kAllTypes.list()), type_name);

struct Operation {
  std::string_view name;
  int (*compute)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
  DTypeSet approximate = {};
};

constexpr std::array<Operation, 9> kOperations{{
    {"fadd", [](auto out, auto a, auto b, auto, auto mode) { return mpfr_add(out, a, b, mode); }},
    {"fsub", [](auto out, auto a, auto b, auto, auto mode) { return mpfr_sub(out, a, b, mode); }},
    {"fmul", [](auto out, auto a, auto b, auto, auto mode) { return mpfr_mul(out, a, b, mode); }},
    {"fma", [](auto out, auto a, auto b, auto c, auto mode) { return mpfr_fma(out, a, b, c, mode); }},
    {"frem", [](auto out, auto a, auto b, auto, auto mode) { return mpfr_fmod(out, a, b, mode); }},
    {"div_rn", [](auto out, auto a, auto b, auto, auto mode) { return mpfr_div(out, a, b, mode); }},
    {"fdiv", [](auto out, auto a, auto b, auto, auto mode) { return mpfr_div(out, a, b, mode); }, {F32}},
    {"sqrt_rn", [](auto out, auto a, auto, auto, auto mode) { return mpfr_sqrt(out, a, mode); }},
    {"sqrt", [](auto out, auto a, auto, auto, auto mode) { return mpfr_sqrt(out, a, mode); }, {F32}},
}};

using Operands = std::array<Bits, 3>;

// Every pair for fp8. Otherwise all triples of boundaries, and random ones that are close in size, so that
// sums cancel and tie, or whose third nearly cancels or barely disturbs the product of the others.
std::vector<Operands> operands_of(const Reference& format) {
  const DType type = format.type;
  std::vector<Operands> all;
  if (format.width == 8) {
    for (Bits pair = 0; pair < 0x10000; ++pair) all.push_back({pair >> 8, pair & 0xFF, 0});
    return all;
  }
  const Bits normal = Bits{1} << (format.precision - 1);
  const Bits one = encode(type, 1);
  std::vector<Bits> ends{nan_bits(type)};
  for (const Bits size :
       {Bits{0}, Bits{1}, normal - 1, normal, one - 1, one, one + 1, max_finite(type), max_finite(type) + 1}) {
    ends.insert(ends.end(), {size, size | sign_bit(type)});
  }
  for (const Bits a : ends) {
    for (const Bits b : ends) {
      for (const Bits c : ends) all.push_back({a, b, c});
    }
  }
  std::mt19937_64 random(3);
  const auto close_to = [&](Bits bits) {
    const Bits size = bits - bits % normal - normal * (random() % static_cast<Bits>(format.precision + 2));
    return ((size + near_tie(type, random) % normal) ^ (random() & sign_bit(type))) & all_ones(type);
  };
  for (int n = 0; n < 8000; ++n) {
    all.push_back({random() & all_ones(type), random() & all_ones(type), random() & all_ones(type)});
    const Bits a = near_tie(type, random);
    all.push_back({a, close_to(a), close_to(a)});
    const Bits b = close_to(one);
    all.push_back({a, b, encode(type, -format.value(a) * format.value(b))});
    // 1.5 times an odd significand is a tie, which an addend far below it breaks.
    all.push_back({a | 1, one + normal / 2, (1 + random() % normal) | (random() & sign_bit(type))});
  }
  return all;
}

// An approximate result holds the correctly rounded one, and nothing more than 2 ulp from the exact one. That
// is up to 5 steps just below a power of two.
bool is_around(const Reference& format, const Allowed& allowed, double wanted) {
  const Bits rounded = encode(format.type, wanted);
  return allows(format.type, allowed, rounded) &&
         (allowed.is_tight() || (allowed.kind == Allowed::Kind::Range &&
                                 rank_of(format.type, allowed.lo) >= rank_of(format.type, rounded) - 5 &&
                                 rank_of(format.type, allowed.hi) <= rank_of(format.type, rounded) + 5));
}

using Arithmetic = testing::TestWithParam<DType>;

TEST_P(Arithmetic, AgreesWithMpfr) {
  const Reference& format = reference(GetParam());
  const std::vector<Operands> all = operands_of(format);
  Rounder round(format, Rounding::NearestEven);
  std::array<Real, 3> exact{Real(), Real(), Real()};
  for (const Operation& operation : kOperations) {
    const Op& op = find_op(operation.name);
    if (!op.types.has(format.type)) continue;
    const bool approximate = operation.approximate.has(format.type);
    for (const Operands& bits : all) {
      Lane lane{.type = format.type, .result = format.type, .bits = bits, .op = &op};
      const Allowed allowed = op.elementwise->eval(lane);
      const double wanted = round([&](mpfr_ptr out, mpfr_rnd_t mode) {
        return operation.compute(out, exact[0].set(format.value(bits[0])), exact[1].set(format.value(bits[1])),
                                 exact[2].set(format.value(bits[2])), mode);
      });
      const bool may_flush = approximate && op.name == "sqrt" && is_subnormal(format.type, bits[0]);
      if (may_flush ? allows(format.type, allowed, encode(format.type, wanted))
                    : (approximate ? is_around : is_just)(format, allowed, wanted)) {
        continue;
      }
      FAIL() << fmt::format("{} of {::#x} is {}, not {}", op.name, bits, wanted, describe(format.type, allowed));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Of, Arithmetic, testing::ValuesIn(kFloats.list()), type_name);

TEST(Fp8, AgreesWithTheCudaToolkit) {
#if __has_include(<cuda_fp8.h>)
  for (const auto& [fp8, theirs] : {std::pair{E4M3, __NV_E4M3}, std::pair{E5M2, __NV_E5M2}}) {
    for (const DType from : kStandardFloats.list()) {
      for (const Bits bits : inputs_of(from)) {
        const Bits wanted = __nv_cvt_double_to_fp8(reference(from).value(bits), __NV_SATFINITE, theirs);
        if (convert(from, bits, fp8) == Allowed::computed(fp8, wanted)) continue;
        FAIL() << describe(from, bits) << " to " << name_of(fp8) << " is " << describe(fp8, wanted);
      }
    }
    for (const Bits bits : every_pattern(fp8)) {
      const Bits wanted = __nv_cvt_fp8_to_halfraw(static_cast<__nv_fp8_storage_t>(bits), theirs).x;
      EXPECT_EQ(convert(fp8, bits, F16), Allowed::computed(F16, wanted)) << describe(fp8, bits);
    }
  }
#else
  GTEST_SKIP() << "the CUDA Toolkit's cuda_fp8.h is not installed";
#endif
}

TEST(NumberText, ReadsBackToTheSameValue) {
  for (const Reference& format : kReferences) {
    const std::vector<Bits> inputs = inputs_of(format.type);
    for (std::size_t i = 0; i < inputs.size(); i += format.width == 8 ? 1U : 7U) {
      const double read = std::strtod(number_text(format.type, inputs[i]).c_str(), nullptr);
      ASSERT_TRUE(std::isnan(read) ? std::isnan(format.value(inputs[i]))
                                   : is_just(format, Allowed::exact(inputs[i]), read))
          << describe(format.type, inputs[i]);
    }
  }
}

}  // namespace
}  // namespace tridiff
