#include "oracles/diagnosis.h"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <map>

#include "kernel/ops/casts.h"

namespace tridiff {
namespace {

using enum DType;
using Counts = std::map<std::string, std::int64_t>;
// A faulty conversion, from the input's value and the right result.
using Fault = std::function<Bits(double value, Bits right)>;

std::vector<ErrorGroup> diagnose_cast(DType from, DType to, const std::vector<Bits>& inputs, const Fault& fault) {
  std::vector<Sample> samples;
  for (const Bits bits : inputs) {
    const Allowed expected = convert(from, bits, to);
    const double value = is_float(from) ? decode(from, bits) : static_cast<double>(to_int(from, bits));
    samples.push_back({{bits}, expected, fault(value, example_of(to, expected))});
  }
  return diagnose({&find_op("cast"), from, to}, samples);
}

std::vector<Bits> patterns(Bits first, Bits count) {
  std::vector<Bits> all;
  all.reserve(count);
  for (Bits i = 0; i < count; ++i) all.push_back(first + i);
  return all;
}

Counts counts_of(const std::vector<ErrorGroup>& groups) {
  Counts counts;
  for (const ErrorGroup& group : groups) {
    counts[std::string(name_of(group.kind)) + (group.route.empty() ? "" : " " + group.route)] = group.count;
  }
  return counts;
}

// Over all of fp16 to e4m3, whose 14 full binades and 7 more values are normal.
Counts narrowing(const Fault& fault) { return counts_of(diagnose_cast(F16, E4M3, patterns(0, 1 << 16), fault)); }

bool is_ordinary(double value) { return std::abs(value) >= 0x1p-6 && std::abs(value) <= 448; }

TEST(Diagnosis, SaysHowFarARangeIsMissed) {
  const Operation operation{&find_op("exp2"), F32, F32};
  std::vector<Sample> samples;
  for (const int steps : {0, 2, -7, 3}) {
    const Input input{encode(F32, 1 + static_cast<double>(samples.size()))};
    const Allowed expected = computed_in(F32, operation, input);
    samples.push_back({input, expected, step(F32, steps < 0 ? expected.lo : expected.hi, steps)});
  }
  const ErrorGroup group = diagnose(operation, samples).at(0);
  EXPECT_EQ(group.count, 3);
  EXPECT_EQ(group.steps, 7U);
  EXPECT_EQ(group.farthest.input, samples[2].input);
}

TEST(Diagnosis, FindsNothingInARightOp) {
  EXPECT_EQ(narrowing([](double, Bits right) { return right; }), Counts{});
}

TEST(Diagnosis, NamesEachFaultOfANarrowing) {
  const Fault ties_away = [](double x, Bits right) { return is_ordinary(x) ? encode(E4M3, x * (1 + 0x1p-30)) : right; };
  EXPECT_EQ(narrowing(ties_away), (Counts{{"tie", 2 * (14 * 4 + 3)}}));

  const Fault drops_carry = [](double x, Bits right) {
    return is_ordinary(x) && right % 8 == 0 && std::abs(decode(E4M3, right)) > std::abs(x) ? right - 8 : right;
  };
  EXPECT_EQ(narrowing(drops_carry), (Counts{{"lost carry", 2 * 14 * 64}}));

  const Fault overflows = [](double x, Bits right) { return std::abs(x) > 464 ? nan_bits(E4M3) : right; };
  EXPECT_EQ(narrowing(overflows), (Counts{{"saturation", 2 * (0x7c00 - encode(F16, 464))}}));

  const Fault flushes = [](double, Bits right) { return is_subnormal(E4M3, right) ? right & 0x80 : right; };
  EXPECT_THAT(narrowing(flushes), ::testing::ElementsAre(::testing::Key("subnormal")));

  EXPECT_EQ(narrowing([](double x, Bits right) { return std::isnan(x) ? 0x7e : right; }), (Counts{{"NaN", 2046}}));
  EXPECT_EQ(narrowing([](double x, Bits right) { return x == 0 ? 0 : right; }), (Counts{{"signed zero", 1}}));
  EXPECT_EQ(narrowing([](double x, Bits right) { return x == 3 ? 0x38 : right; }), (Counts{{"wrong value", 1}}));
}

TEST(Diagnosis, NamesADoubleRoundingOnlyIfTheOpFollowsItsRoute) {
  std::vector<Bits> near_ties;
  for (Bits tie = (1 << 25) + (1 << 17); tie < (1 << 26); tie += 1 << 18) {
    near_ties.insert(near_ties.end(), {tie - 1, tie + 1});
  }
  const Fault twice = [](double x, Bits) { return encode(BF16, decode(F32, encode(F32, x))); };
  EXPECT_EQ(counts_of(diagnose_cast(I32, BF16, near_ties, twice)), (Counts{{"double rounding through fp32", 128}}));

  // It gives that route's bits for half of them.
  const Fault truncates = [](double x, Bits) { return encode(BF16, x, Rounding::TowardZero); };
  EXPECT_EQ(counts_of(diagnose_cast(I32, BF16, near_ties, truncates)), (Counts{{"rounding direction", 128}}));
}

TEST(Diagnosis, SeesAnUnfusedMultiplyAdd) {
  std::vector<Sample> samples;
  for (const Bits a : patterns(encode(F32, 1), 32)) {
    const double product = decode(F32, a) * decode(F32, a);
    const double rounded = decode(F32, encode(F32, product));
    samples.push_back({{a, a, encode(F32, -rounded)}, Allowed::exact(encode(F32, product - rounded)), 0});
  }
  EXPECT_EQ(counts_of(diagnose({&find_op("fma"), F32, F32}, samples)),
            (Counts{{"double rounding of the product, then the sum", 31}}));
}

TEST(Diagnosis, AnOpThatIsWrongThroughoutHasNoKindsAndASimpleExample) {
  const auto groups = diagnose_cast(F16, E4M3, patterns(0, 1 << 16), [](double, Bits right) { return right ^ 0x20; });
  EXPECT_EQ(counts_of(groups), (Counts{{"wrong value", 1 << 16}}));
  EXPECT_EQ(decode(F16, groups.at(0).example.input[0]), 0);
}

TEST(Operation, LeavesOutWhatIsUndefined) {
  Operation add{&find_op("add"), I8, I8};
  EXPECT_TRUE(is_defined(add, {126, 1}));
  EXPECT_FALSE(is_defined(add, {127, 1}));
  add.wraps = true;
  EXPECT_TRUE(is_defined(add, {127, 1}));
  EXPECT_TRUE(is_defined({&find_op("add"), U8, U8}, {255, 1}));
  EXPECT_FALSE(is_defined({&find_op("rem"), U8, U8}, {1, 0}));
  EXPECT_FALSE(is_defined({&find_op("shl"), U8, U8}, {1, 8}));
  EXPECT_FALSE(is_defined({&find_op("cast"), F32, I8}, {encode(F32, 128)}));
  EXPECT_FALSE(is_defined({.op = &find_op("fadd"), .type = E4B15, .result = E4B15, .via = F16}, {0x7f, 0}));
}

}  // namespace
}  // namespace tridiff
