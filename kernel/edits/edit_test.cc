// Edits, and the patterns that pick the statements to edit.
#include "kernel/edits/edit.h"

#include <gtest/gtest.h>

#include "kernel/edits/edit_values.h"
#include "kernel/targets/pattern.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

// The numbers of the statements that the clauses match.
std::vector<std::size_t> matches(const Case& c, std::vector<std::string> clauses) {
  const Pattern pattern{std::move(clauses)};
  pattern.check();
  const std::vector<Traits> traits = traits_of(c);
  std::vector<std::size_t> numbers;
  for (std::size_t n = 0; n < traits.size(); ++n) {
    if (pattern.matches(traits[n])) numbers.push_back(n);
  }
  return numbers;
}

std::vector<Bits> contents(const Case& c, std::size_t buffer) {
  const Tile tile = expect(c, 0).buffers.at(buffer).allowed;
  std::vector<Bits> bits(tile.size());
  for (std::size_t i = 0; i < tile.size(); ++i) bits[i] = example_of(c.buffers[buffer].dtype, tile.allowed(i));
  return bits;
}

TEST(Pattern, MatchesByOpTypeMakerPlaceAndValue) {
  const Case c = sketch(
      "n = scalar int32 -7; q = div n 2; m = mul q q; r = rem m 5; "
      "s = for 0 2 1 r { i x; y = div x 2; yield y; }; result s");
  using Numbers = std::vector<std::size_t>;
  EXPECT_EQ(matches(c, {"op:div|op:rem", "type:signed"}), (Numbers{0, 2, 4}));
  EXPECT_EQ(matches(c, {"op:div|op:rem", "negative:0"}), Numbers{0});
  EXPECT_EQ(matches(c, {"op:div|op:rem", "!negative:0|in:loop"}), Numbers{2});
  EXPECT_EQ(matches(c, {"from0:div", "operands:repeated"}), Numbers{1});
  EXPECT_EQ(matches(c, {"op:div", "type:float"}), Numbers{});
  EXPECT_EQ(matches(c, {"op:div|op:mul", "beside:mul"}), (Numbers{0, 4}));
  EXPECT_EQ(matches(c, {"op:div|op:mul", "beside:div"}), (Numbers{0, 1, 4}));
}

TEST(Pattern, MatchesALoopThatMayStartPastItsStopAndThoseAroundIt) {
  const Case c = sketch(
      "n = scalar int32 1; s = for 0 2 1 n { i x; t = for n 2 1 x { j y; yield y; }; yield t; };"
      "u = for 0 2 1 s { k z; yield z; }; result u");
  EXPECT_EQ(matches(c, {"start:nonzero"}), (std::vector<std::size_t>{0, 1}));
  EXPECT_EQ(matches(c, {"op:for", "shared:3"}), std::vector<std::size_t>{0});
}

TEST(Pattern, RefusesTraitsThatNoStatementHas) {
  EXPECT_EQ(error_of([] { Pattern{{"colour:red"}}.check(); }), "unknown trait 'colour:red'");
  EXPECT_NE(error_of([] { Pattern{{"op:divide"}}.check(); }).find("divide"), std::string::npos);
  EXPECT_EQ(error_of([] { Pattern{{"op:div", "!"}}.check(); }), "a pattern has an empty clause");
}

TEST(Edit, TidyMergesEqualStatementsAndDropsWhatNothingNeeds) {
  Case c =
      sketch("u = tile fp32 1 2; a = tile int32 1 2; x = mul a 3; y = mul a 3; z = xor x y; d = sub a 1; result z");
  merge_equal(c.program);
  remove_unused(c);
  verify(c);
  EXPECT_EQ(matches(c, {"op:mul"}).size(), 1);
  EXPECT_TRUE(matches(c, {"op:sub|type:fp32"}).empty());
  EXPECT_EQ(c.params().size(), 2);
  EXPECT_EQ(contents(c, 1), (std::vector<Bits>{0, 0}));
}

TEST(Edit, TidyKeepsAValueThatItIsToldTo) {
  Case c = sketch("debug; n = scalar int32 5; a = mul n 3; b = div a 2; result n");
  remove_unused(c, {list_statements(c.program)[0]->results[0]});
  EXPECT_EQ(matches(c, {"op:mul|op:div"}), std::vector<std::size_t>{0});
}

TEST(Edit, WithoutAStatementTheResultsStayAndItsOperandIsChecked) {
  const Case c = sketch(
      "grid 2; a = tile int32 1 2; p = program_id axis=0; b = add a p; "
      "s = for 7 1 -3 b { i x; y = mul x i; yield y; }; result s");
  const Case changed = without_statements(c, matches(c, {"op:mul", "in:loop"}));
  EXPECT_TRUE(matches(changed, {"op:mul", "in:loop", "!shape:rank0"}).empty());
  EXPECT_EQ(contents(changed, 1), (std::vector<Bits>{28, 56, 56, 84}));

  const Case without_add = without_statements(c, matches(c, {"op:add"}));
  EXPECT_EQ(contents(without_add, 1), contents(c, 1));
  EXPECT_EQ(contents(without_add, 2), (std::vector<Bits>{1, 2, 1, 2}));
}

TEST(Edit, WithoutAStoreItsFloatLiteralIsLoaded) {
  const Case c = sketch("o = output fp32 1; store o -0.0");
  const Case changed = without_statements(c, matches(c, {"literal:negative-zero"}));
  EXPECT_TRUE(matches(changed, {"literal:negative-zero"}).empty());
  EXPECT_EQ(contents(changed, 0), std::vector<Bits>{0x80000000});
}

}  // namespace
}  // namespace tridiff
