// Dots, windows, hints, control flow and the ops along an axis, each with what the model must say of it.
#include "kernel/claims.h"
#include "kernel/properties.h"
#include "kernel/targets/target.h"

namespace tridiff {
namespace {

std::string repeated(std::string_view words, int count) {
  std::string all;
  for (int n = 0; n < count; ++n) all += fmt::format(" {}", words);
  return all;
}

// `a` is a row and `b` a column of `k` elements, which repeat the words given.
std::string row_and_column(std::string_view type, int k, std::string_view a, std::string_view b,
                           std::string_view rest) {
  const auto data = [&](std::string_view words) {
    return repeated(words, k / static_cast<int>(split(words, " ").size()));
  };
  return fmt::format("x = tile {0}{1}; y = tile {0}{2}; a = reshape x shape=[1,{3}]; b = reshape y shape=[{3},1]; {4}",
                     type, data(a), data(b), k, rest);
}

TEST(Dot, IsExactWhileEveryPartialSumFits) {
  expect_verdicts({
      {row_and_column("fp16", 16, "1 2", "3 -1", "d = dot a b; result d"), "8.0"},
      {row_and_column("int8", 32, "-128", "127", "c = broadcast 5 shape=[1,1]; d = dot a b c; result d"), "-520187"},
      {row_and_column("int8", 32, "1", "1", "c = broadcast 2147483647 shape=[1,1]; d = dot a b c; result d"), "any"},
      {row_and_column("fp32", 16, "2047", "1", "d = dot a b; result d"), "32752.0"},
      {row_and_column("fp32", 16, "2049", "1", "d = dot a b input_precision=ieee; result d"), "32784.0"},
      {row_and_column("fp8e5", 32, "16", "8", "d = dot a b; result d"), "4096.0"},
      {row_and_column("fp16", 16, "0", "-1", "d = dot a b; result d"), "-0.0|0.0"},
      {row_and_column("fp16", 16, "0", "-1 1", "d = dot a b; result d"), "0.0"},
      {row_and_column("fp16", 16, "inf 1", "0", "d = dot a b; result d"), "any"},
  });
}

TEST(Dot, AllowsWhatNarrowOperandsAndAccumulatorsLose) {
  const auto allowed = [](const std::string& text, DType type, double value) {
    return allows(type, last_result(text), encode(type, value));
  };
  const std::string tf32 = row_and_column("fp32", 16, "2049", "1", "d = dot a b; result d");
  EXPECT_TRUE(allowed(tf32, DType::F32, 16 * 2048));
  EXPECT_FALSE(allowed(tf32, DType::F32, 16 * 2040));
  // The addition takes the place of an accumulator that keeps 13 bits.
  const std::string folded = row_and_column("fp8e5", 32, "1", "1", "d = dot a b; e = fadd d 65537.0; result e");
  EXPECT_TRUE(allowed(folded, DType::F32, 65536));
  EXPECT_EQ(model_text(row_and_column("fp16", 32, "1", "1", "d = dot a b; e = fadd d 65537.0; result e")), "65569.0");
  EXPECT_TRUE(allowed(row_and_column("fp16", 16, "129", "1", "d = dot a b half=1; result d"), DType::F16, 2062));
}

TEST(Dot, AgreesWithMultiplyingAndSumming) {
  expect_property(30, [] {
    const auto data = [](int count) {
      std::string words;
      for (int i = 0; i < count; ++i) words += fmt::format(" {}", static_cast<int>(any_below(9)) - 4);
      return words;
    };
    const std::string x = data(2 * 2 * 16);
    const std::string operands =
        fmt::format("x = tile fp32{}; y = tile fp32{}; a = reshape x shape=[2,2,16]; b = reshape y shape=[2,16,4]; ", x,
                    data(2 * 16 * 4));
    RC_ASSERT(
        model_text(operands + "d = dot a b; result d") ==
        model_text(operands +
                   "p = expand_dims a axis=3; q = expand_dims b axis=1; m = fmul p q; d = sum m axis=2; result d"));
  });
}

TEST(Dot, ScalesEachGroup) {
  // 0x2c holds -2 and then 1.
  const std::string operands = fmt::format(
      "x = tile uint8{}; y = tile bf16{}; a = reshape x shape=[1,32]; b = reshape y shape=[64,1]; "
      "u = tile uint8 127 129; s = reshape u shape=[1,2]; t = broadcast 126:uint8 shape=[1,2]; ",
      repeated("0x2c", 32), repeated("1 5", 32));
  expect_verdicts({{operands + "d = dot_scaled a b s t; result d", "120.0"},
                   {operands + "d = dot_scaled a b s t unscaled=0; result d", "48.0"}});
}

// The result may be 0 or the true sum, but not three times that.
void expect_may_flush(const std::string& text, double sum) {
  const auto allowed = [&](double value) { return allows(DType::F32, last_result(text), encode(DType::F32, value)); };
  EXPECT_TRUE(allowed(sum));
  EXPECT_TRUE(allowed(0));
  EXPECT_FALSE(allowed(3 * sum));
}

TEST(Dot, MayFlushATinyOperandThatItSplits) {
  // These are 2^-110 and 2^101.
  const auto times = [](std::string_view a, std::string_view b, std::string_view precision) {
    return row_and_column("fp32", 16, a, b, fmt::format("d = dot a b input_precision={}; result d", precision));
  };
  expect_may_flush(times("0x08800000", "1024", "tf32x3"), 0x1p-96);
  EXPECT_FALSE(allows(DType::F32, last_result(times("0x08800000", "1024", "ieee")), 0));
  EXPECT_EQ(model_text(times("0x72000000", "1", "tf32x3")), "any");
}

TEST(Dot, MayFlushATinyOperandThatItScales) {
  // 0x22 holds 1 twice, and a scale of 127 is 1.
  const auto scaled = [](std::string_view type, int scale) {
    return fmt::format(
        "x = tile uint8{}; y = tile {}{}; a = reshape x shape=[1,16]; b = reshape y shape=[32,1]; "
        "s = broadcast {}:uint8 shape=[1,1]; d = dot_scaled a b s s unscaled=1; result d",
        repeated("0x22", 16), type, repeated("1", 32), scale);
  };
  expect_may_flush(scaled("bf16", 127 - 110), 0x1p-105);
  EXPECT_FALSE(allows(DType::F32, last_result(scaled("bf16", 127 - 90)), 0));
  EXPECT_EQ(model_text(scaled("bf16", 127 + 101)), "any");
  // Beside fp16, the limits are those of fp16.
  EXPECT_TRUE(allows(DType::F32, last_result(scaled("fp16", 127 - 25)), 0));
  EXPECT_FALSE(allows(DType::F32, last_result(scaled("fp16", 127 - 25)), encode(DType::F32, 0x1p-16)));
  EXPECT_FALSE(allows(DType::F32, last_result(scaled("fp16", 127 - 24)), 0));
  EXPECT_EQ(model_text(scaled("fp16", 127 + 16)), "any");
}

TEST(Lines, MoveElements) {
  expect_verdicts({
      {"a = tile int8 1 2; b = tile int8 3 4; j = join a b; x y = split j; i = interleave b a; result j; result y; "
       "result i",
       "1 3 2 4; 3 4; 3 1 4 2"},
      {"a = tile int8 1 2 3 4; m = reshape a shape=[2,2]; f = flip m axis=0; g = flip m axis=1; result f; result g",
       "3 4 1 2; 2 1 4 3"},
      {"a = tile int8 1 2 3 4; m = reshape a shape=[2,2]; i = tile int32 1 0; k = reshape i shape=[1,2]; g = gather m "
       "k axis=0; result g",
       "3 2"},
  });
  expect_undefined({{"a = tile int8 1 2; i = tile int32 0 2; gather a i axis=0", "out of range"}});
}

TEST(Lines, RankAndCount) {
  expect_verdicts({
      {"a = tile int8 3 -1 3 -1; x = argmax a axis=0; n = argmin a axis=0; result x; result n", "0; 1"},
      {"a = tile fp32 -0.0 0.0; x = argmax a axis=0; result x", "0"},
      {"a = tile fp32 1 nan; x = argmax a axis=0; s = sort a; result x; result s", "any; any any"},
      {"a = tile fp16 2 -3 7 1; s = sort a descending=1; t = topk a k=2; result s; result t",
       "7.0 2.0 1.0 -3.0; 7.0 2.0"},
      {"a = tile uint8 1 200 5 2; b = tile uint8 1 5 2 4; x = bitonic_merge a; y = bitonic_merge b; result x; result y",
       "1 2 5 200; any any any any"},
      {"a = tile int8 1 1 9 0; m = lt a 9:int8; h = histogram a m shape=[2]; result h", "1 2"},
  });
  expect_undefined({{"a = tile int8 2; histogram a shape=[2]", "no bin"}});
}

TEST(Lines, CombineSeveralTiles) {
  expect_verdicts({
      {"a = tile int8 100 100; b = tile uint8 200 3; x y = reduce a b axis=0 combine=add,max; result x; result y",
       "-56; 200"},
      {"a = tile int32 2 3; b = tile int32 5 7; p x = associative_scan a b axis=0 combine=mul,linear; result x",
       "5 22"},
      {"a = tile int32 2 3; b = tile int32 5 7; p x = associative_scan a b axis=0 combine=mul,linear reverse=1; result "
       "x",
       "19 7"},
      {"f = tile int1 0 0 1 0; v = tile int32 1 2 3 4; g s = associative_scan f v axis=0 combine=or,segments; "
       "h l = associative_scan f v axis=0 combine=or,latest; result s; result l",
       "1 3 3 7; 1 1 3 3"},
      {"a = tile int32 1 2; b = tile int32 4 8; x = reduce_all a b combine=xor; result x", "15"},
      {"a = tile fp32 -2 3 0 0.5; p = cumprod a axis=0; result p", "-2.0 -6.0 -0.0 any"},
  });
  expect_undefined({{"a = tile int8 16 8; cumprod a axis=0", "may overflow"}});
  // A reduction may swap its operands.
  EXPECT_THAT(error_of([] { sketch("a = tile int32 1; reduce a a axis=0 combine=mul,linear"); }),
              testing::HasSubstr("must come before"));
}

TEST(Lines, CombineFloatsWhileNoOrderWouldRound) {
  const auto recurrence = [](std::string_view type, std::string_view a, std::string_view b) {
    return fmt::format(
        "a = tile {0} {1}; b = tile {0} {2}; p x = associative_scan a b axis=0 combine=fmul,flinear; result x", type, a,
        b);
  };
  expect_verdicts({
      {recurrence("fp32", "2 -3", "5 7"), "5.0 -8.0"},
      {recurrence("fp32", "2 0.5", "5 7"), "5.0 any"},
      {recurrence("fp32", "2 3", "5 -0.0"), "5.0 any"},
      // The total is 0, but the factors that one order multiplies first are not.
      {recurrence("fp16", "1 64 64 1", "0 0 0 0"), "0.0 0.0 any any"},
      {"a = tile fp16 1000 -1000; b = tile fp64 4 -4; x y = reduce a b axis=0 combine=fadd,fmin; result x; result y",
       "any; -4.0"},
      {"f = tile int1 0 0 1 0; v = tile fp32 1 2 3 4; g s = associative_scan f v axis=0 combine=or,fsegments; result s",
       "1.0 3.0 3.0 7.0"},
  });
}

TEST(Hints, MustBeTrue) {
  const std::string index = "r = arange start=0 shape=[8]; i = rem r 4; x = add i 4; ";
  expect_verdicts({{index + "h = hint x max_contiguous=[4] multiple_of=[4]; s = sum h axis=0; result s", "44"}});
  expect_undefined({
      {index + "hint x max_contiguous=[8]", "is false"},
      {index + "hint x max_contiguous=[4] multiple_of=[8]", "is false"},
      {index + "hint x multiple_of=[4]", "is false"},
      {index + "hint x max_constancy=[2]", "is false"},
      {"n = scalar int32 3; c = gt n 3; assume c", "is false"},
  });
  // The hint would hold for x wherever it is used.
  EXPECT_THAT(error_of([&] { sketch(index + "if 0:int1 {; hint x multiple_of=[4]; } {; }"); }),
              testing::HasSubstr("same region"));
}

TEST(Control, WhileAndCall) {
  expect_verdicts({
      {"g s = while 0 9 1 1:int1 0 guarded=1 { i go a; b = add a i; c = lt b 5; yield c b; }; result s", "6"},
      {"s = while 3 0 -1 0 { i a; b = add a i; yield b; }; result s", "6"},
      {"n = scalar int32 4; x y = call {; m = mul n n; yield m n; }; d = sub x y; result d", "12"},
  });
}

TEST(Access, ABarrierOrdersOneProgram) {
  const std::string swap = "p = buffer int32 1; x = load p; y = add x 1; ";
  expect_verdicts({{swap + "barrier; store p y; barrier; z = load p; result z", "2; 2"}});
  expect_undefined({
      {swap + "store p y", "race"},
      {swap + "barrier; store p y; load p", "race"},
      {"grid 2; " + swap + "barrier; store p y", "race"},
      {"grid 2; p = buffer int32 1; i = program_id axis=0; c = eq i 0; store p 2 c; barrier; load p", "race"},
      {swap + "barrier; atomic_add p 1", "race"},
      {"p = buffer int64 1 2; store p 3:int64; barrier; d = make_descriptor p 1 2 2 shape=[1,2]; descriptor_load d 0 0",
       "race"},
  });
  for (const auto& [text, error] :
       {std::pair(swap + "barrier; store p y", "race"),
        std::pair(std::string("p = buffer int32 1; atomic_add p 1 scope=cta"), "num_ctas")}) {
    Case spread = sketch(text);
    spread.options.num_ctas = 2;
    EXPECT_THAT(error_of<UndefinedBehaviour>([&] { expect(spread, 0); }), testing::HasSubstr(error));
  }
}

TEST(Access, CastPointersSeeLittleEndianBytes) {
  expect_verdicts({
      {"p = buffer uint8 1 2 3 4; q = cast_pointer p 2 to=uint16; x = load q; result x", "1027"},
      {"p = buffer uint32 0x04030201; q = cast_pointer p to=uint8; r = addptr q 2; x = load r; result x", "3"},
      {"p = output uint8 2; q = cast_pointer p to=fp16; store q 1:fp16", "0 60"},
  });
  expect_undefined({{"p = buffer uint8 1 2 3 4; q = cast_pointer p 1 to=uint16; load q", "address"},
                    {"p = buffer uint8 1 2; q = cast_pointer p to=int32; load q", "out of bounds"}});
}

TEST(Access, OnlyTheFarEndOfASparseBufferIsThere) {
  const auto far = [](std::string_view index) {
    Case c = sketch(fmt::format("p = buffer int8 7 8; q = addptr p {}:int64; x = load q; result x", index));
    c.bindings[0].offset = -(std::int64_t{1} << 32);
    verify(c);
    return expect(c, 0).buffers[1].allowed.bits();
  };
  EXPECT_EQ(far("4294967297"), std::vector<Bits>{8});
  EXPECT_THAT(error_of<UndefinedBehaviour>([&] { far("1"); }), testing::HasSubstr("out of bounds"));
}

TEST(Loops, AreSpecializedOnlyAroundADot) {
  const auto offered = [](std::string_view body) {
    const std::string loop = fmt::format("for 0 2 1 warp_specialize=1 {{ i; {}; }}", body);
    return cuda_target(100).offers(sketch(row_and_column("fp16", 16, "1", "1", loop)));
  };
  EXPECT_TRUE(offered("dot a b"));
  EXPECT_FALSE(offered("fadd a a"));
}

TEST(Windows, PadLoadsAndClipStores) {
  const std::string block =
      "p = buffer int32 1 2 3 4 5 6; w = make_block_ptr p 2 3 3 1 0 0 shape=[2,2] order=[1,0]; v = advance w 0 2; ";
  const std::string output =
      "p = output int32 8; d = make_descriptor p 2 3 4 shape=[2,4]; x = broadcast 9 shape=[2,4]; ";
  expect_verdicts({
      {block + "x = block_load v boundary_check=[1] padding_option=zero; result x", "3 0 6 0"},
      {block + "x = block_load v boundary_check=[1]; result x", "3 any 6 any"},
      {output + "descriptor_store d x 1 0", "_ _ _ _ 9 9 9 _"},
      {"p = buffer int64 1 2 3 4; d = make_descriptor p 2 1 2 shape=[2,2]; x = descriptor_load d 0 0; result x",
       "1 0 3 0"},
  });
  expect_undefined({
      {block + "block_load v", "out of bounds"},
      {output + "descriptor_store d x 0 1", "multiple of 16"},
      {output + "descriptor_store d x -1 0", "negative"},
      {"p = output int32 8; make_descriptor p 2 3 3 shape=[2,4]", "aligned"},
  });
  EXPECT_THAT(error_of([&] { sketch(block + "load v"); }), testing::HasSubstr("does not take block *int32[2,2]"));
}

TEST(Windows, DescriptorsGatherScatterAndUpdate) {
  const std::string input = fmt::format("p = buffer int32{}{}; ", repeated("1", 8), repeated("2", 8));
  const std::string rows = "d = make_descriptor p 2 8 8 shape=[1,8]; r = tile int32 1 0 2 1 1 9 0 0; ";
  const std::string block =
      "p = buffer int32 1 2 3 4; d = make_descriptor p 1 3 4 shape=[1,4]; x = broadcast 2 shape=[1,4]; ";
  expect_verdicts({
      {input + rows + "x = descriptor_load d r 0; s = sum x axis=1; result s", "16 8 0 16 16 0 8 8"},
      {"p = output int32 16; d = make_descriptor p 2 2 8 shape=[1,8]; r = tile int32 7 6 5 4 3 2 1 0; c = expand_dims "
       "r axis=1; "
       "x = broadcast c shape=[8,8]; descriptor_store d x r 0",
       "0 0 _ _ _ _ _ _ 1 1 _ _ _ _ _ _"},
      {block + "descriptor_store d x 0 0 combine=add", "3 4 5 _"},
      {block + "descriptor_store d x 0 0 combine=min", "1 2 2 _"},
  });
  expect_undefined({{input + rows +
                         "x = broadcast 5 shape=[8,8]; k = arange start=0 shape=[8]; "
                         "j = expand_dims k axis=1; y = add x j; descriptor_store d y r 0",
                     "race"}});
}

// The generator and the reducer take BadInput for an edit that does not fit, and would go on without a word.
TEST(Ops, AMisspeltNameInOurOwnCodeIsNotTakenForBadInput) {
  EXPECT_THROW(find_op("lode"), BadInput);
  EXPECT_THROW(op_named("lode"), std::logic_error);
}

}  // namespace
}  // namespace tridiff
