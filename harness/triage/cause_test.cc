// Which reduced kernels get one name, and which get two.
#include "harness/triage/cause.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "kernel/testing.h"

namespace tridiff {
namespace {

std::string id_of(const std::string& text, const Failure& failure = {}) {
  return cause_of(sketch(text), "cuda", failure).id;
}

TEST(Cause, AScanOfAColumnHasOneNameWhateverCombinesOrUsesIt) {
  const std::string column = "t = tile int32 1 2; c = reshape t shape=[2,1];";
  const std::string plain = id_of(column + "s = cumsum c axis=0; result s");
  EXPECT_EQ(id_of(column + "s = cummax c axis=0; result s"), plain);
  EXPECT_EQ(id_of(column + "s = cumsum c axis=0; a = add s c; h = hint a max_constancy=[1,1]; result h"), plain);
  EXPECT_EQ(id_of("t = tile int32 1 2; s = cumsum t axis=0; result s"), plain);
  EXPECT_NE(id_of("t = tile int32 1 2; s = cummax t axis=0; result s"), plain);
}

TEST(Cause, ATotalThatItsLoopReadsIsACauseOfItsOwn) {
  const auto looping = [](std::string_view also) {
    return sketch(fmt::format(R"(t = tile fp32 1 2; z = scalar fp32 0; p = output fp32 2
      last = for 0 2 1 z {{ i total; {} s = sum t axis=0; next = fadd total s; yield next; }}
      n = fneg last; result n)",
                              also));
  };
  const Case reading = looping("q = addptr p i; store q total;");
  const Cause plain = cause_of(looping(""), "cuda", {});
  EXPECT_EQ(plain.title, "fadd on fp32 after sum: wrong result");
  EXPECT_NE(cause_of(reading, "cuda", {}).id, plain.id);
  EXPECT_TRUE(std::ranges::none_of(traits_of(reading), [&](const Traits& each) { return plain.matches(each); }));
}

bool has_trait(const std::string& text, const std::string& trait) {
  return std::ranges::any_of(traits_of(sketch(text)), [&](const Traits& each) { return each.contains(trait); });
}

TEST(Traits, AValueThatALoopLeavesUnchangedIsStillTheSame) {
  const auto loops = [](std::string_view yielded) {
    return fmt::format(
        "t = tile int32 1; u = tile int32 2; y = for 0 2 1 t {{ i a; yield {}; }};"
        "v w = for 0 2 1 y t {{ j b c; yield c b; }}; result v",
        yielded);
  };
  EXPECT_TRUE(has_trait(loops("a"), "operands:repeated"));
  EXPECT_FALSE(has_trait(loops("u"), "operands:repeated"));
}

TEST(Traits, EqualOffsetsAreThoseOfOneAccessOrOfAStore) {
  const std::string descriptor =
      "p = buffer int32 1 2 3 4; d = make_descriptor p 1 4 4 shape=[1,4]; x = descriptor_load d ";
  EXPECT_TRUE(has_trait(descriptor + "4 4", "kernel:equal-offsets"));
  EXPECT_TRUE(has_trait(descriptor + "4 0; descriptor_store d x 1 4", "kernel:equal-offsets"));
  EXPECT_FALSE(has_trait(descriptor + "4 0; y = descriptor_load d 1 4", "kernel:equal-offsets"));
  EXPECT_TRUE(has_trait(descriptor + "4 0; y = descriptor_load d 1 4", "kernel:any-equal-offsets"));
}

TEST(Cause, TraitsTellACarriedVariableFromACounterAndSeeBf16) {
  EXPECT_TRUE(
      has_trait("t = tile int32 1; y = for 0 2 1 t { i a; b = add a t; yield b; }; result y", "operand:carried"));
  EXPECT_FALSE(
      has_trait("t = tile int32 1; y = for 0 2 1 t { i a; b = add i i; yield t; }; result y", "operand:carried"));
  EXPECT_TRUE(has_trait("t = tile fp32 1; y = cast t to=bf16; result y", "kernel:bf16"));
  EXPECT_FALSE(has_trait("t = tile fp32 1; y = cast t to=fp16; result y", "kernel:bf16"));
}

TEST(Cause, ALoopWithAnOptionIsNamedAndMayRaiseAnything) {
  const Case c = sketch(
      "t = tile int32 1; e = expand_dims t axis=0 implicit=1;"
      "y = while 0 2 1 e disable_licm=1 { i a; yield a; }; result y");
  const Cause cause = cause_of(c, "interpreter", {FailureKind::Fault, "IndexError"});
  EXPECT_EQ(cause.title, "while with disable_licm: IndexError");
  EXPECT_TRUE(cause.can_show_as({FailureKind::Fault, "the process ended with signal SIGSEGV"}));
  EXPECT_FALSE(cause.can_show_as({}));
  EXPECT_TRUE(cause.matches({"op:while", "operands:7", "attr:disable_licm"}));
}

TEST(Cause, ItsPatternCanBeReadBackIfAnOpHasFourOperands) {
  const Case c = sketch(
      "a = broadcast 44:uint8 shape=[1,32]; b = broadcast 1:bf16 shape=[64,1]; s = broadcast 127:uint8 shape=[1,2];"
      "t = broadcast 126:uint8 shape=[1,2]; d = dot_scaled a b s t; result d");
  const Cause cause = cause_of(c, "cuda", {});
  ASSERT_EQ(cause.patterns.size(), 1);
  EXPECT_EQ(cause.patterns[0].clauses[0], "op:dot_scaled");
  EXPECT_NO_THROW(cause.patterns[0].check());
}

TEST(Cause, AMissingAttributeIsOneCauseAndOtherExceptionsAreNamedByTheirOp) {
  const auto raised = [](std::string_view op, std::string text) {
    const Case c = sketch(fmt::format("t = tile int32 1 2; u = {} t t; result u", op));
    return cause_of(c, "interpreter", {FailureKind::Fault, std::move(text)}).id;
  };
  EXPECT_EQ(raised("xor", "AttributeError: no numel"), raised("min", "AttributeError: no numel"));
  EXPECT_NE(raised("xor", "TypeError: no such ufunc"), raised("min", "TypeError: no such ufunc"));
  EXPECT_EQ(raised("xor", "TypeError: no such ufunc"), raised("xor", "ValueError: too wide"));
}

TEST(Cause, ALoadWithATileForOtherIsNamedAndNotItsUser) {
  const std::string load = "p = buffer int32 1 2; r = arange shape=[2] start=0; q = addptr p r; m = lt r 1;";
  const std::string varying = load + "v = load q m r;";
  EXPECT_EQ(id_of(varying + "a = and v 1; result a"), id_of(varying + "a = shl v 1; result a"));
  const std::string literal = load + "v = load q m 0;";
  EXPECT_NE(id_of(literal + "a = and v 1; result a"), id_of(literal + "a = shl v 1; result a"));
}

TEST(Cause, TheOpsThatCannotMoveDataBetweenCtasAreOneCause) {
  const auto refused = [](std::string_view op, int ctas) {
    Case c = sketch("t = tile int32 1 2; result t");
    c.options.num_ctas = ctas;
    const std::string text = fmt::format("failed to legalize operation '{}' that was explicitly marked illegal", op);
    return cause_of(c, "cuda", {FailureKind::CompileCrash, text}).id;
  };
  EXPECT_EQ(refused("ttg.local_load", 2), refused("ttg.convert_layout", 4));
  EXPECT_NE(refused("ttg.local_load", 2), refused("tt.dot", 2));
  EXPECT_NE(refused("ttg.local_load", 1), refused("ttg.convert_layout", 1));
}

TEST(Cause, AnErrorInAPassIsNamedByTheOpAndNotItsType) {
  const auto id = [](std::string_view op, std::string_view type, std::string_view pass) {
    const Case c = sketch(fmt::format("t = tile {} 1 2; u = {} t t; result u", type, op));
    return cause_of(c, "cuda", {FailureKind::CompileCrash, fmt::format("an error in {}", pass)}).id;
  };
  EXPECT_EQ(id("fmul", "fp16", "A"), id("fmul", "bf16", "A"));
  EXPECT_NE(id("fmul", "fp16", "A"), id("fadd", "fp16", "A"));
  EXPECT_NE(id("fmul", "fp16", "A"), id("fmul", "fp16", "B"));
}

TEST(Cause, OfASlowCompilationShowsInAnyPass) {
  const Cause slow{.id = "slow",
                   .title = "",
                   .kind = FailureKind::Hang,
                   .patterns = {{{"op:gather"}}},
                   .symptom = "hang while compiling"};
  EXPECT_TRUE(slow.can_show_as({FailureKind::Hang, "hang while compiling, in Canonicalizer"}));
  EXPECT_FALSE(slow.can_show_as({FailureKind::Hang, "hang while running"}));
}

}  // namespace
}  // namespace tridiff
