// Soundness of everything that stands for more than one result: whatever a legal evaluation gives is allowed.
#include "kernel/numbers/allowed.h"

#include <algorithm>
#include <cmath>

#include "kernel/model/float_sum.h"
#include "kernel/ops/elementwise.h"
#include "kernel/properties.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

template <typename Items>
auto any_of(const Items& items) {
  return *(std::begin(items) + static_cast<std::ptrdiff_t>(any_below(std::size(items))));
}

// Often near zero, one or the ends of the format, where the rules have their corners.
Bits any_float(DType type) {
  const Bits sign = any_below(2) * sign_bit(type);
  switch (any_below(5)) {
    case 0: return sign | any_below(3);
    case 1: return step(type, sign | max_finite(type), static_cast<std::int64_t>(any_below(3)) - 1);
    case 2: return sign | encode(type, static_cast<double>(any_below(9)) / 4);
    case 3: return sign | encode(type, std::ldexp(static_cast<double>(any_bits()), -62));
    default: return any_bits() & all_ones(type);
  }
}

Bits any_number(DType type) {
  if (!is_float(type)) return wrap(type, Int{any_below(7)} - 3);
  const Bits bits = any_float(type);
  return is_nan(type, bits) ? 0 : bits;
}

// A set of results, and one of them.
struct Sample {
  Allowed allowed;
  Bits member;
};

Sample any_sample(DType type) {
  const Bits member = any_number(type);
  const std::size_t kind = any_below(is_float(type) ? 8 : 2);
  if (kind == 0) return {Allowed::exact(member), member};
  if (kind == 7) return {Allowed::nan(), nan_bits(type)};
  const auto order = [&](Bits bits) { return is_float(type) ? Int{rank_of(type, bits)} : to_int(type, bits); };
  std::vector<Bits> points{member, any_number(type)};
  if (kind > 2) points.push_back(any_number(type));
  const auto [lo, hi] = std::ranges::minmax(points, {}, order);
  Allowed allowed = Allowed::range(lo, hi, is_float(type) && any_below(4) == 0);
  if (kind <= 2 && lo != hi) allowed.kind = Allowed::Kind::Pair;
  return {allowed, allowed.or_nan && any_below(3) == 0 ? nan_bits(type) : member};
}

std::vector<DType> with_nan() { return (kFloats - DTypeSet{DType::E4B15}).list(); }

TEST(Allowed, JoinAllowsBothSides) {
  expect_property(5000, [] {
    const DType type = any_below(4) == 0 ? any_of(kIntegers.list()) : any_of(with_nan());
    const Sample a = any_sample(type);
    const Sample b = any_sample(type);
    const Allowed both = join(type, a.allowed, b.allowed);
    RC_ASSERT(allows(type, both, a.member) && allows(type, both, b.member));
    RC_ASSERT(both == join(type, b.allowed, a.allowed));
    RC_ASSERT(both.or_nan == (a.allowed.or_nan || b.allowed.or_nan));
    RC_ASSERT(allows(type, both, example_of(type, both)));
  });
}

TEST(Allowed, WidenAllowsWhatWasAllowedAndItsNeighbours) {
  expect_property(5000, [] {
    const DType type = any_of(with_nan());
    const Sample a = any_sample(type);
    RC_ASSERT(allows(type, widen(type, a.allowed), a.member));
    if (is_nan(type, a.member)) return;
    for (const int steps : {-1, 0, 1}) RC_ASSERT(allows(type, widen(type, a.allowed, 1), step(type, a.member, steps)));
  });
}

TEST(Allowed, AllowsNothingElse) {
  constexpr DType kType = DType::F16;
  const Allowed pair = join(kType, Allowed::exact(0x3c00), Allowed::exact(0x3c02));
  const auto count = [](const Allowed& allowed) {
    int allowed_patterns = 0;
    for (Bits bits = 0; bits < 0x10000; ++bits) allowed_patterns += allows(kType, allowed, bits) ? 1 : 0;
    return allowed_patterns;
  };
  EXPECT_EQ(count(pair), 2);
  EXPECT_EQ(count(widen(kType, pair)), 3);
  EXPECT_EQ(count(widen(kType, pair, 1)), 5);
  EXPECT_EQ(count(Allowed::nan()), 2046);
  EXPECT_EQ(count(join(kType, pair, Allowed::nan())), 2048);
  EXPECT_EQ(count(Allowed::exact(0x7e01)), 1);
}

// Runs one statement on operands that are given as allowed results, and returns its result's first element.
Allowed run_on(const Op& op, const Attrs& attrs, DType type, const std::vector<std::vector<Allowed>>& operands) {
  Program program;
  Launch launch;
  Frame frame(program, launch, {});
  Statement statement{&op, {}, attrs};
  for (const std::vector<Allowed>& elements : operands) {
    statement.operands.push_back(program.add_value({type, {std::ssize(elements)}}));
    Tile tile(elements.size());
    for (std::size_t i = 0; i < elements.size(); ++i) tile.set(i, {elements[i]});
    frame.set(statement.operands.back(), std::move(tile));
  }
  statement.results = {program.add_value(infer_results(program, statement)[0])};
  frame.run(statement);
  return frame.get(statement.results[0])->allowed(0);
}

bool contains(DType type, const Allowed& outer, const Allowed& inner) {
  if (inner.is_unknown()) return outer.is_unknown();
  if (inner.or_nan && !allows(type, outer, nan_bits(type))) return false;
  return inner.kind == Allowed::Kind::Nan || (allows(type, outer, inner.lo) && allows(type, outer, inner.hi));
}

TEST(Ranges, HoldTheResultOfEveryChoiceOfOperands) {
  std::vector<const Op*> ops{&find_op("cast"), &find_op("reduce_min"), &find_op("reduce_max")};
  for (const Op* op : all_ops()) {
    if (op->elementwise != nullptr && op->types.has(DType::F32)) ops.push_back(op);
  }
  for (const Op* op : ops) {
    SCOPED_TRACE(op->name);
    expect_property(500, [&] {
      const DType type = any_of((op->types.empty() ? kStandardFloats : op->types & kStandardFloats).list());
      const bool folds = op->family == Family::Reduction;
      Attrs attrs = folds ? Attrs{{"axis", 0}} : Attrs{};
      DType result = op->elementwise != nullptr && op->elementwise->gives_bool ? DType::I1 : type;
      if (op->name == "cast") {
        result = any_of((kAllTypes - DTypeSet{type}).list());
        attrs.items["to"] = std::string(name_of(result));
      }
      std::vector<std::vector<Allowed>> sets(op->elementwise != nullptr ? op->elementwise->arity : 1);
      std::vector<std::vector<Allowed>> members = sets;
      for (std::size_t n = 0; n < (folds ? 2 : sets.size()); ++n) {
        const Sample sample = any_sample(type);
        RC_LOG() << describe(type, sample.member) << " in " << describe(type, sample.allowed) << "\n";
        sets[n % sets.size()].push_back(sample.allowed);
        members[n % sets.size()].push_back(Allowed::exact(sample.member));
      }
      const Allowed outer = run_on(*op, attrs, type, sets);
      const Allowed inner = run_on(*op, attrs, type, members);
      RC_LOG() << describe(result, inner) << " in " << describe(result, outer) << "\n";
      RC_ASSERT(contains(result, outer, inner));
    });
  }
}

// A value in a concrete evaluation: rounded, and for a product also its factors.
struct Term {
  double rounded;
  double a = 0;
  double b = 0;
  bool fusable = false;
};

// Adds two terms, taking a product unrounded or not as it comes.
Term add_somehow(DType type, Term x, Term y) {
  if (any_below(2) == 0) std::swap(x, y);
  const bool fuse = x.fusable && any_below(2) == 0;
  return {decode(type, fuse ? fused_multiply_add(type, x.a, x.b, y.rounded) : encode(type, x.rounded + y.rounded))};
}

Term multiply(DType type, double a, double b) { return {decode(type, encode(type, a * b)), a, b, true}; }

Term sum_somehow(DType type, std::vector<Term> terms) {
  while (terms.size() > 1) {
    std::swap(terms[any_below(terms.size())], terms.back());
    const Term taken = terms.back();
    terms.pop_back();
    Term& other = terms[any_below(terms.size())];
    other = add_somehow(type, taken, other);
  }
  return terms[0];
}

// `count` values as a statement of a sketch. They are small integers, ordinary numbers or anything.
std::string any_tile(std::string_view name, DType type, std::size_t count, std::size_t style,
                     std::vector<double>& values) {
  std::string text = fmt::format("{} = tile {}", name, name_of(type));
  for (std::size_t i = 0; i < count; ++i) {
    const double size =
        style == 0 ? static_cast<double>(any_below(17)) : std::ldexp(static_cast<double>(any_bits()), -60);
    const Bits bits = style == 2 ? any_float(type) : encode(type, size - 8);
    values.push_back(decode(type, bits));
    text += " " + bits_text(type, bits);
  }
  return text + "\n";
}

Allowed first_result(const std::string& text) {
  RC_LOG() << text << "\n";
  return expect(sketch(text), 0).buffers.back().allowed.allowed(0);
}

TEST(FloatSum, HoldsASumOfProductsInAnyOrderFusedOrNot) {
  expect_property(1500, [] {
    const DType type = any_of(kStandardFloats.list());
    const std::size_t count = std::size_t{1} << any_below(4);
    const std::size_t style = any_below(3);
    std::vector<double> values;
    std::string text = any_tile("a", type, count, style, values);
    text += any_tile("b", type, count, style, values);
    const Allowed allowed = first_result(text + "p = fmul a b; s = sum p axis=0; result s");
    std::vector<Term> terms;
    terms.reserve(count);
    for (std::size_t i = 0; i < count; ++i) terms.push_back(multiply(type, values[i], values[count + i]));
    for (int n = 0; n < 4; ++n) RC_ASSERT(allows(type, allowed, encode(type, sum_somehow(type, terms).rounded)));
    RC_ASSERT(style == 2 || !allowed.is_unknown());
    if (style == 0 && width_of(type) >= 32) RC_ASSERT(decode(type, allowed.lo) == decode(type, allowed.hi));
  });
}

TEST(Ranges, HoldMeansAndVariancesJoinedInAnyOrder) {
  expect_property(300, [] {
    const std::size_t count = std::size_t{2} << any_below(5);
    const auto centre = static_cast<float>(any_below(3) * any_below(1000));
    std::vector<std::array<float, 3>> parts;
    std::array<std::string, 3> tiles{"m = tile fp32", "s = tile fp32", "w = tile fp32"};
    for (std::size_t i = 0; i < count; ++i) {
      const auto fraction = [] { return std::ldexp(static_cast<float>(any_bits()), -62); };
      parts.push_back({centre + fraction(), fraction(), static_cast<float>(any_below(4) + (i == 0 ? 1 : 0))});
      for (std::size_t k = 0; k < 3; ++k)
        tiles.at(k) += " " + bits_text(DType::F32, encode(DType::F32, parts[i].at(k)));
    }
    const Expectation expected =
        expect(sketch(fmt::format("{}; a b c = reduce m s w axis=0 combine=welford; result a; result b; result c",
                                  fmt::join(tiles, "; "))),
               0);
    while (parts.size() > 1) {
      std::swap(parts[any_below(parts.size())], parts.back());
      const std::array<float, 3> b = parts.back();
      parts.pop_back();
      std::array<float, 3>& a = parts[any_below(parts.size())];
      const float gap = b[0] - a[0];
      const float share = a[2] + b[2] == 0 ? 0 : b[2] / (a[2] + b[2]);
      a = {a[0] + gap * share, a[1] + b[1] + gap * gap * a[2] * share, a[2] + b[2]};
    }
    for (std::size_t k = 0; k < 3; ++k) {
      const Allowed allowed = expected.buffers[3 + k].allowed.allowed(0);
      RC_ASSERT(!allowed.is_unknown() && allows(DType::F32, allowed, encode(DType::F32, parts[0].at(k))));
    }
  });
}

TEST(FloatSum, HoldsAReductionThatIsMergedWithItsLoop) {
  expect_property(1000, [] {
    const DType type = any_of(kStandardFloats.list());
    const std::size_t style = any_below(3);
    std::vector<double> values;
    std::string text = any_tile("x", type, 4, style, values);
    values.insert(values.end(), {values[0], values[1], values[2], values[3]});
    text += any_tile("start", type, 1, any_below(3), values);
    const Allowed allowed =
        first_result(text + "r = for 0 2 1 start { i acc; s = sum x axis=0; t = fadd acc s; yield t; }; result r");
    std::vector<Term> terms;
    terms.reserve(values.size());
    for (const double value : values) terms.push_back({value});
    for (int n = 0; n < 4; ++n) RC_ASSERT(allows(type, allowed, encode(type, sum_somehow(type, terms).rounded)));
  });
}

TEST(Fusion, HoldsAChainOfProductsAndSumsHoweverItIsFused) {
  expect_property(2000, [] {
    const DType type = any_of(kStandardFloats.list());
    const std::array<std::string_view, 9> names{"a", "b", "c", "d", "e", "f", "g", "h", "i"};
    std::vector<double> values;
    std::string text;
    for (std::size_t i = 0; i < 3; ++i) text += any_tile(names[i], type, 1, any_below(3), values);
    std::vector<Term> terms{{values[0]}, {values[1]}, {values[2]}};
    while (terms.size() < names.size()) {
      const std::size_t i = any_below(terms.size());
      const std::size_t j = terms.size() - 1 - any_below(2);
      const Term x = terms[i];
      const Term y = terms[j];
      const Term minus_y{-y.rounded, -y.a, y.b, y.fusable};
      const std::string_view op = any_of(std::array<std::string_view, 4>{"fmul", "fadd", "fsub", "fneg"});
      text += fmt::format("{} = {} {} {}\n", names.at(terms.size()), op, op == "fneg" ? "" : names.at(i), names.at(j));
      if (op == "fmul") terms.push_back(multiply(type, x.rounded, y.rounded));
      if (op == "fneg") terms.push_back(minus_y);
      if (op == "fadd" || op == "fsub") terms.push_back(add_somehow(type, x, op == "fadd" ? y : minus_y));
    }
    RC_ASSERT(allows(type, first_result(text + "result i"), encode(type, terms.back().rounded)));
  });
}

TEST(FloatSum, IsExactJustWhileEveryPartialSumIs) {
  const auto total = [](std::initializer_list<double> terms) {
    FloatSum sum(DType::F16);
    for (const double term : terms) sum.add({Allowed::exact(encode(DType::F16, term))});
    return sum.result();
  };
  EXPECT_EQ(total({1024, 1022, -1}), Allowed::exact(encode(DType::F16, 2045)));
  EXPECT_EQ(total({2048, 1, -1}).kind, Allowed::Kind::Range);
  EXPECT_EQ(total({65504, 65504, -65504}), Allowed::any());
  EXPECT_EQ(total({HUGE_VAL, 1, -HUGE_VAL}), Allowed::nan());
}

}  // namespace
}  // namespace tridiff
