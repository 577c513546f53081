#include "fuzzers/sweep/sweep.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "backends/core/image.h"
#include "fuzzers/generator/choices.h"
#include "fuzzers/sweep/sweep_digest.h"
#include "kernel/model/model.h"
#include "kernel/ops/casts.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

using enum DType;

std::vector<Input> inputs_of(std::string_view op, DType type) { return sweep_inputs({&find_op(op), type, type}); }

std::set<Input> cast_inputs(DType from, DType to) {
  const std::vector<Input> inputs = sweep_inputs({&find_op("cast"), from, to});
  return {inputs.begin(), inputs.end()};
}

TEST(SweepOperations, CoverEveryDeclarationOnceAndMakeValidCases) {
  std::set<std::string> names;
  for (const Operation& operation : sweep_operations()) {
    EXPECT_TRUE(names.insert(operation.name()).second) << operation.name();
    const bool packed = operation.op->family == Family::Custom && operation.op->name != "asm_popc";
    EXPECT_EQ(takes_tile(operation, 1), !packed);
    for (const std::size_t tile : {packed ? 8U : 1U, 4U})
      EXPECT_NO_THROW(verify(sweep_case(operation, std::vector<Input>(8), tile)));
  }
  for (const Op* op : all_ops()) {
    for (const DType type : op->elementwise != nullptr ? op->types.list() : std::vector<DType>()) {
      EXPECT_TRUE(names.contains(fmt::format("{} {}", op->name, name_of(type))));
    }
  }
  EXPECT_TRUE(names.contains("cast rtz fp64 to fp8e5b16"));
  EXPECT_FALSE(names.contains("cast int8 to fp8e5"));
}

TEST(SweepInputs, AreAllOfThoseThatAreNarrowAndDefined) {
  EXPECT_EQ(cast_inputs(BF16, F32).size(), 1U << 16);
  EXPECT_EQ(inputs_of("fmul", E4M3).size(), 1U << 16);
  EXPECT_EQ(inputs_of("shl", I8).size(), 256U * 8);
  std::array<std::set<Bits>, 3> seen;
  for (const Input& input : inputs_of("fma", F16)) {
    for (std::size_t k = 0; k < seen.size(); ++k) seen[k].insert(input[k]);
  }
  for (const std::set<Bits>& patterns : seen) EXPECT_EQ(patterns.size(), 1U << 16);
}

TEST(SweepInputs, StraddleTheTiesOfANarrowing) {
  const std::set<Input> floats = cast_inputs(F32, E4M3);
  for (Bits below = 0; below < max_finite(E4M3); ++below) {
    const Bits tie = encode(F32, (decode(E4M3, below) + decode(E4M3, below + 1)) / -2);
    for (const Bits bits : {tie - 1, tie, tie + 1}) EXPECT_TRUE(floats.contains({bits})) << bits;
  }
  EXPECT_TRUE(cast_inputs(U64, F32).contains({(Bits{1} << 63) + (Bits{1} << 39) + 1}));
}

TEST(SweepInputs, AimAtTheResultsOfWideOps) {
  std::array<int, 5> hits{};
  for (const Input& input : inputs_of("fmul", F32)) {
    const double a = decode(F32, input[0]);
    const double b = decode(F32, input[1]);
    const auto is_tie = [](double x) { return encode(F32, x * (1 + 0x1p-50)) != encode(F32, x * (1 - 0x1p-50)); };
    if (!std::isnormal(a) || !std::isnormal(b)) continue;
    hits[0] += is_tie(a + b) ? 1 : 0;
    hits[1] += a + b == 0 ? 1 : 0;
    hits[2] += is_tie(a * b) ? 1 : 0;
    hits[3] += magnitude(F32, encode(F32, a * b)) == max_finite(F32) ? 1 : 0;
    hits[4] += is_subnormal(F32, encode(F32, a * b)) ? 1 : 0;
  }
  for (const int count : hits) EXPECT_GE(count, 50);
  const auto reaches_the_end = [](const Input& x) { return to_int(I64, x[0]) + to_int(I64, x[1]) == max_int(I64); };
  EXPECT_GE(std::ranges::count_if(inputs_of("add", I64), reaches_the_end), 50);
}

// The blocks whose digests are wrong when the model runs the case.
std::vector<std::int64_t> wrong_blocks(const Operation& operation, const Case& c) {
  verify(c);
  const Expectation expected = expect(c, 0);
  const ImageLayout layout(c);
  std::string image = layout.image(0);
  for (std::size_t b = 0; b < c.buffers.size(); ++b) layout.write(image, b, expected.buffers[b].allowed.bits());
  DigestResult found;
  judge_digests(operation, c, 0, image, found);
  return found.wrong_blocks;
}

// Makes the digest's kernel convert `replacement` in place of `pattern`.
void replace_input(Case& c, Bits pattern, Bits replacement) {
  Program& program = c.program;
  std::vector<Statement>& body = program.kernel.body;
  const auto at = std::ranges::find(body, &find_op("bitcast"), &Statement::op) - body.begin();
  const ValueId patterns = body[static_cast<std::size_t>(at)].operands[0];
  const ValueId chosen = append(program, "eq", {patterns, program.add_constant(I32, pattern)});
  const ValueId changed = append(program, "where", {chosen, program.add_constant(I32, replacement), patterns});
  body[static_cast<std::size_t>(at)].operands[0] = changed;
  std::rotate(body.begin() + at, body.end() - 2, body.end());
}

TEST(Digest, ShowsAnyOneElementThatIsOneStepOff) {
  const Operation operation{&find_op("cast"), F32, F16};
  constexpr Bits kStart = 0xc0490000;
  const Case right = digest_case(operation, {kStart >> kBlockBits, 2});
  EXPECT_TRUE(wrong_blocks(operation, right).empty());
  for (const Bits pattern : {kStart, kStart + 1, kStart + 4095, kStart + 4096, kStart + 5000}) {
    for (const int steps : {-1, 1}) {
      Case c = right;
      replace_input(c, pattern, encode(F32, decode(F16, step(F16, convert(F32, pattern, F16).lo, steps))));
      EXPECT_EQ(wrong_blocks(operation, c), std::vector{static_cast<std::int64_t>(pattern >> kBlockBits)});
    }
  }
}

TEST(Digest, CoversEveryBlockOnceAndTheModelDoesNotStepInOne) {
  const Case all = digest_case({&find_op("cast"), F32, E5M2}, {});
  verify(all);
  EXPECT_EQ(all.grid[0] * std::ssize(all.inputs) * kBlockSize, std::int64_t{1} << 32);
  for (std::size_t set = 0; set < all.inputs.size(); ++set) {
    EXPECT_EQ(all.inputs[set].scalars[0], set * static_cast<Bits>(all.grid[0]));
  }
  Choices choices(1);
  for (const Operation& operation : sweep_operations()) {
    for (int n = 0; n < 20'000 && has_digest(operation); ++n) {
      const Bits start = choices.below(kAllBlocks) << kBlockBits;
      const Bits inside = start + 2 + choices.below(kBlockSize - 2);
      ASSERT_EQ(convert(F32, start + 1, operation.result, operation.rounding),
                convert(F32, inside, operation.result, operation.rounding));
    }
  }
}

}  // namespace
}  // namespace tridiff
