// Comparisons, and tests of floats.
#include <cmath>

#include "backends/simulator/instructions/lanewise.h"
#include "backends/simulator/instructions/lists.h"

namespace tridiff::ptx {
namespace {

// A comparison is the set of the relations for which it holds.
constexpr Word kLess = 1;
constexpr Word kEqual = 2;
constexpr Word kGreater = 4;
constexpr Word kUnordered = 8;

constexpr auto kHolds = [](auto a, auto b, Word relations) {
  const Word relation = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (relation & relations) != 0 ? 1U : 0U;
};

Word relations_of(Decoder& d) {
  // In the order of their sets, from 1 on.
  if (const int found = d.choose("lt eq le gt ne ge num nan ltu equ leu gtu neu geu"); found >= 0)
    return static_cast<Word>(found + 1);
  const int found = d.choose("lo ls hi hs");
  d.require(found >= 0);
  return std::array{kLess, kLess | kEqual, kGreater, kGreater | kEqual}.at(static_cast<std::size_t>(found));
}

Action set_predicate(Decoder& d) {
  const Word relations = relations_of(d);
  const int logic = d.choose("and or xor");
  const bool flushes = d.take("ftz");
  const Type& type = d.type("b16 b32 b64 s16 s32 s64 u16 u32 u64 f16 bf16 f32 f64 f16x2 bf16x2");
  const bool has_pair = d.next_is(Operand::Kind::Pair);
  const std::pair<Register, Register> results = d.result_and_predicate(1);
  const Sources sources{d.source(type.bits()), d.source(type.bits()), d.constant(relations)};
  Compute compute = nullptr;
  if (!type.is_float()) compute = by_type(type, []<typename T>(T) { return loop_of<T, T, Word>(kHolds); });
  if (type.name == "f32" && !flushes) compute = loop_of<float, float, Word>(kHolds);
  if (compute != nullptr && logic < 0 && !has_pair) return lanewise(compute, {results.first.row}, sources);
  const std::pair<Register, Word> other = logic >= 0 ? d.predicate() : std::pair(d.constant(1), Word{0});
  return [=, &type](Warp& warp) {
    // The second result is the upper half's, or else the opposite of the first.
    Rows holds{};
    if (compute != nullptr)
      compute(holds.data(), warp.rows(sources[0]), warp.rows(sources[1]), warp.rows(sources[2]), nullptr);
    for (Word element = 0; compute == nullptr && element < type.count; ++element) {
      const Lanes<double> a = widen(type, warp.rows(sources[0]), element, flushes);
      const Lanes<double> b = widen(type, warp.rows(sources[1]), element, flushes);
      for (Word lane = 0; lane < kLanes; ++lane) holds[element][lane] = kHolds(a[lane], b[lane], relations);
    }
    for (Word lane = 0; lane < kLanes; ++lane) {
      if (type.count == 1) holds[1][lane] = holds[0][lane] ^ 1;
      const Word c = warp.get<Word>(other.first, lane) ^ other.second;
      for (Row& row : holds) row[lane] = logic == 2 ? row[lane] ^ c : logic == 1 ? row[lane] | c : row[lane] & c;
    }
    warp.write({results.first.row}, holds.data());
    warp.write({results.second.row}, &holds[1]);
  };
}

Action test_float(Decoder& d) {
  const int test = d.choose("finite infinite number notanumber normal subnormal");
  d.require(test >= 0);
  const Type& type = d.type("f32 f64");
  constexpr auto kTest = [](auto a, Word which) {
    const int kind = std::fpclassify(a);
    // A zero counts as normal.
    return std::array{
        std::isfinite(a),    kind == FP_INFINITE, kind != FP_NAN, kind == FP_NAN, kind == FP_NORMAL || kind == FP_ZERO,
        kind == FP_SUBNORMAL}[which];
  };
  const Register result = d.result(1);
  return lanewise(type.bits() == 64 ? loop_of<double, Word>(kTest) : loop_of<float, Word>(kTest), {result.row},
                  {d.source(type.bits()), d.constant(static_cast<Bits>(test))});
}

constexpr std::array kDefinitions{Definition{"setp", set_predicate}, Definition{"testp", test_float}};

}  // namespace

Definitions comparison_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
