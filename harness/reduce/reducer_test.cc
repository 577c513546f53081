#include "harness/reduce/reducer.h"

#include <algorithm>
#include <array>

#include "fuzzers/generator/generator.h"
#include "harness/reduce/passes.h"
#include "kernel/case_file/case_file.h"
#include "kernel/edits/edit.h"
#include "kernel/properties.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using Predicate = std::function<bool(const Case&)>;

constexpr std::array<Pass, 12> kAllPasses{shrink_shapes, drop_effects,  expose_values,      open_regions,
                                          load_values,   drop_extras,   bypass_values,      use_literals,
                                          reset_options, shrink_inputs, use_ordinary_types, use_simpler_ops};

std::ptrdiff_t count(const Case& c, std::string_view op) {
  return std::ranges::count(list_statements(c.program), op, [](const Statement* s) { return s->op->name; });
}

Predicate has(std::string_view op) {
  return [op](const Case& c) { return count(c, op) != 0; };
}

// The names of its ops, in order.
std::string ops(const Case& c) {
  std::string text;
  for (const Statement* statement : list_statements(c.program)) text += fmt::format("{} ", statement->op->name);
  return std::string(trim(text));
}

// Every candidate must be valid and defined, also after a trip through its file.
Case reduced(const Case& c, std::span<const Pass> passes, const Predicate& predicate, std::size_t threads = 1) {
  const auto interesting = [&](const Case& candidate, const std::vector<Expectation>&) {
    EXPECT_EQ(error_of([&] { expect_all(parse_case(case_text(candidate))); }), "no error");
    return predicate(candidate);
  };
  return reduce(c, passes, {interesting, threads});
}

Case after(Pass pass, std::string_view text, const Predicate& predicate) {
  return reduced(sketch(text), std::array{pass}, predicate);
}

TEST(Reducer, DropsEffects) {
  EXPECT_EQ(ops(after(drop_effects, "n = scalar int32 7; a = div n 2; b = rem n 2; result a; result b", has("rem"))),
            "rem store");
}

TEST(Reducer, DropsAnOpWithSeveralResultsFromAKernelThatNeedsTwoStores) {
  const Case c = after(drop_effects,
                       "n = scalar int32 7; a = div n 2; b = rem n 2; i j = swizzle2d 0 0 6 16 1; result a; result i; "
                       "result b; result j",
                       [](const Case& each) { return has("div")(each) && has("rem")(each); });
  EXPECT_EQ(ops(c), "div rem store store");
}

TEST(Reducer, KeepsUnusedAndEqualStatementsThatTheFailureNeeds) {
  const Case c = after(drop_effects, "n = scalar int32 7; a = div n 2; b = div n 2; x = not n; y = neg n; result y",
                       [](const Case& each) { return count(each, "div") == 2; });
  EXPECT_EQ(ops(c), "div div");
}

TEST(Reducer, TurnsACombinerIntoTheSimplestOpOfItsFamily) {
  const auto scans = [](const Case& c) {
    return std::ranges::any_of(list_statements(c.program),
                               [](const Statement* s) { return s->op->family == Family::Scan; });
  };
  // Their sum would overflow, so it takes other data.
  const Case c =
      after(use_simpler_ops, "a = tile int32 2147483647 5; x y = associative_scan a a axis=0 combine=or,max; result y",
            scans);
  EXPECT_EQ(count(c, "cumsum"), 1);
}

TEST(Reducer, ExposesAnEarlierValue) {
  EXPECT_EQ(ops(after(expose_values, "n = scalar int32 7; a = div n 2; b = rem a 2; result b", has("div"))),
            "div store");
}

TEST(Reducer, LoadsTheModelsValue) {
  const Case c = after(load_values, "n = scalar int32 7; a = div n 2; b = rem a 2; result b", has("rem"));
  EXPECT_EQ(ops(c), "load rem store");
  EXPECT_EQ(c.inputs[0].buffers.back(), std::vector<Bits>{3});
}

TEST(Reducer, BypassesAValueUnlessThatIsUndefined) {
  EXPECT_EQ(ops(after(bypass_values, "n = scalar int32 7; a = xor n 2; b = rem a 2; result b", has("rem"))),
            "rem store");
  EXPECT_EQ(ops(after(bypass_values, "n = scalar int32 0; a = not n; b = rem n a; result b", has("rem"))),
            "not rem store");
}

TEST(Reducer, UsesLiterals) {
  const Case c =
      after(use_literals, "n = scalar int32 7; p = buffer int32 2; d = load p; b = rem n d; result b", has("rem"));
  EXPECT_EQ(ops(c), "rem store");
  EXPECT_EQ(c.params().size(), 1);
}

TEST(Reducer, DropsAMaskUnlessItGuardsTheAccess) {
  const auto with_size = [](std::string_view data) {
    return after(drop_extras,
                 fmt::format("p = buffer int32 {}; i = arange start=0 shape=[2]; m = lt i 1; q = addptr p i; "
                             "x = load q m 0; result x",
                             data),
                 has("load"));
  };
  EXPECT_EQ(count(with_size("5 6"), "lt"), 0);
  EXPECT_EQ(count(with_size("5"), "lt"), 1);
}

TEST(Reducer, OpensLoopsAndBranches) {
  const Case c = after(open_regions,
                       "n = scalar int32 7; s = for 0 3 1 n { i x; c = ne x 0; "
                       "r = if c {; q = div x 2; yield q; } {; yield x; }; yield r; }; result s",
                       has("div"));
  EXPECT_EQ(ops(c), "div store");
}

TEST(Reducer, ShrinksShapesAndTheGrid) {
  const Case c = after(shrink_shapes, "grid 4; a = tile int32 1 2 3 4 5 6 7 8; s = cumsum a axis=0; result s",
                       [](const Case& each) { return expect(each, 0).written >= 2; });
  EXPECT_EQ(c.programs(), 1);
  EXPECT_EQ(expect(c, 0).written, 2);
}

TEST(Reducer, ResetsTheOptionsThatDoNotMatter) {
  const Case c = after(reset_options, "debug; no_fusion; no_sanitize; a = tile int32 1 2; result a",
                       [](const Case& each) { return !each.options.fp_fusion; });
  EXPECT_EQ(c.options, Options{.fp_fusion = false});
}

TEST(Reducer, CutsAndZeroesInputs) {
  const Case c = after(shrink_inputs,
                       "p = buffer int32 5 6 7 8; i = arange start=0 shape=[2]; q = addptr p i; x = load q; result x",
                       [](const Case& each) { return std::ranges::count(each.inputs[0].buffers[0], 6) != 0; });
  EXPECT_EQ(c.inputs[0].buffers[0], (std::vector<Bits>{0, 6}));
}

TEST(Reducer, ReachesANormalForm) {
  EXPECT_EQ(after(use_ordinary_types, "a = tile int8 4 6; b = xor a a; result b", has("xor")).buffers[0].dtype,
            DType::I32);
  const auto is_narrow = [](const Case& c) { return size_of(c.buffers[0].dtype) < 4; };
  EXPECT_EQ(after(use_ordinary_types, "a = tile int8 4 6; b = xor a a; result b", is_narrow).buffers[0].dtype,
            DType::I16);
  EXPECT_EQ(count(after(use_simpler_ops, "a = tile int32 4 6; b = cummax a axis=0; result b", has("load")), "cumsum"),
            1);
}

// Argmin on int32 may be a known issue's, so reduction cannot go there on its way.
TEST(Reducer, MakesASumOfAnArgminOnAnotherType) {
  const auto folds = [](const Case& c) { return count(c, "argmin") + count(c, "sum") != 0; };
  const Case c =
      after(use_simpler_ops, "a = tile int32 4 6; u = bitcast a to=uint32; b = argmin u axis=0; result b", folds);
  EXPECT_EQ(count(c, "sum"), 1);
  EXPECT_EQ(count(c, "bitcast"), 0);
}

TEST(Reducer, StopsWhenAskedWithTheBestCaseSoFar) {
  std::vector<std::string> saved;
  const Case c = reduce(sketch("a = tile int32 1 2 3 4; b = div a 2; result a; result b"), kAllPasses,
                        {.interesting = [](const Case&, const std::vector<Expectation>&) { return true; },
                         .stop = [&] { return !saved.empty(); },
                         .improved = [&](const Case& best) { saved.push_back(case_text(best)); }});
  EXPECT_EQ(saved, std::vector{case_text(c)});
}

TEST(Reducer, ReachesTheSameFixedPointOnAnyNumberOfThreads) {
  expect_property(20, [] {
    const auto profile = static_cast<Profile>(any_below(kProfileNames.size()));
    const Case c = generate({cuda_target(90), profile, 1, 5}, any_bits(), 0);
    const std::vector<const Statement*> statements = list_statements(c.program);
    const Predicate predicate = has(statements.at(any_below(statements.size()))->op->name);
    const Case small = reduced(c, kAllPasses, predicate);
    RC_ASSERT(predicate(small));
    RC_ASSERT(case_text(reduced(c, kAllPasses, predicate, 4)) == case_text(small));
    RC_ASSERT(case_text(reduced(small, kAllPasses, predicate)) == case_text(small));
    RC_ASSERT(count_statements(small.program) <= 20);
  });
}

}  // namespace
}  // namespace tridiff
