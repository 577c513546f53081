// Small programs, each with what the model must say of it.
#include "kernel/model/model.h"

#include <gmock/gmock.h>

#include <cmath>

#include "kernel/claims.h"

namespace tridiff {
namespace {

using testing::HasSubstr;

// `u` is an undefined int32, and `m` an undefined int1.
std::string undefined(std::string_view rest) { return fmt::format("u = shl 1 32; m = lt u 0; {}", rest); }

// `p` points to both elements of a buffer of `type`, and `q` twice to its first, which is `base`.
std::string cells(std::string_view data, std::string_view rest) {
  return fmt::format(
      "base = buffer {}; r = arange start=0 shape=[2]; p = addptr base r; q = broadcast base shape=[2]; {}", data,
      rest);
}

TEST(Model, Integers) {
  expect_verdicts({
      {"a = tile int32 7 -7 7 -7; b = tile int32 2 2 -2 -2; q = div a b; r = rem a b; result q; result r",
       "3 -3 -3 3; 1 -1 1 -1"},
      {"a = tile uint8 255 128; q = div a 2:uint8; s = shr a 7:uint8; m = max a 1:uint8; result q; result s; result m",
       "127 64; 1 1; 255 128"},
      {"a = tile int8 -128 -1; s = shr a 7:int8; l = shl a 1:int8; n = not a; result s; result l; result n",
       "-1 -1; 0 -2; 127 0"},
      {"a = tile uint32 0xffffffff 2; s = add a a; h = umulhi a a; result s; result h", "4294967294 4; 4294967294 0"},
      {"a = tile uint64 0xffffffffffffffff; m = mul a a; h = umulhi a a; result m; result h",
       "1; 18446744073709551614"},
      {"a = tile int32 6 3; x = and a 5; y = or a 5; z = xor a 5; m = min a 5; result x; result y; result z; result m",
       "4 1; 7 7; 3 6; 5 3"},
      {"a = tile int16 -1 1; b = cast a to=uint16; s = lt a 0:int16; u = lt b 2:uint16; result s; result u",
       "1 0; 0 1"},
  });
}

// The first written element with `allow_common_idioms`, or why the kernel is undefined.
std::string text_with_idioms(const std::string& text) {
  Case c = sketch(text);
  EXPECT_THROW(expect(c, 0), UndefinedBehaviour) << text;
  c.options.allow_common_idioms = true;
  try {
    return element_text(c.buffers[0].dtype, expect(c, 0).buffers[0].allowed.allowed(0));
  } catch (const ProvenUndefined& error) {
    return error.what();
  }
}

TEST(Model, GrantsWhatRealKernelsRelyOnAndNoMore) {
  const std::string line = "b = buffer int32 5 6; r = arange start=0 shape=[2]; p = addptr b r; ";
  const std::string race = "element 0 of in0 is written and also accessed, in no defined order (a race)";
  const std::vector<std::pair<std::string, std::string>> claims{
      {line + "x = load p; y = add x 1; store p y; z = load p; w = add z 1; store p w", "7"},
      {line + "k = xor r 1; q = addptr b k; x = load q; store p x", race},
      {line + "k = mul r 0; q = addptr b k; x = load q; y = load p; store p y", race},
      {line + "x = load b; store p x", race},
      {"b = buffer int32 5; x = load b; y = add x 1; store b y", "6"},
      {"b = buffer int32 5; store b 3; x = load b; result x", race},
      {"grid 2; b = buffer int32 5; x = load b; store b x", race},
      {"grid 2; b = buffer int32 5; store b 3", "3"},
      {"grid 2; b = buffer int32 5; i = program_id axis=0; store b i", race},
      {line + "c = buffer int32 1 1; q = addptr c r; m = lt r 1; x = load q m; n = gt x 0; k = and n m; store p 9 k",
       "9"},
      {line + "k = add r 0; h = hint k multiple_of=[16]; store p h", "0"},
      {line + "k = add r 1; h = hint k multiple_of=[16]; store p h", "a hint about axis 0 is false"},
  };
  for (const auto& [text, outcome] : claims) EXPECT_EQ(text_with_idioms(text), outcome) << text;
  EXPECT_THAT(text_with_idioms(
                  "grid 2; b = buffer fp32 1; x = tile fp32 1; y = fdiv x 3.0; s = sum y axis=0; o = atomic_add b s"),
              testing::MatchesRegex("1.66666[0-9]*..1.66666[0-9]*"));
}

TEST(Model, Floats) {
  expect_verdicts({
      {"a = tile fp32 0 -inf; n = fneg a; b = fabs a; result n; result b", "-0.0 inf; 0.0 inf"},
      {"a = tile fp32 nan -0.0; e = eq a 0.0; n = ne a a; l = le a 0.0; result e; result n; result l", "0 1; 1 0; 0 1"},
      {"a = tile fp32 nan 0x7f800001 -0.0 2; m = fmax a 0.0; n = fmin_nan a 1.0; result m; result n",
       "0.0 0.0|nan -0.0|0.0 2.0; nan nan -0.0 1.0"},
      {"a = tile fp32 -5 1 5 nan; c = clamp a -2.0 2.0; result c", "-2.0 1.0 2.0 -2.0|2.0"},
      {"a = tile fp32 -1.5 0x80000001; f = floor a; c = ceil a; result f; result c", "-2.0 -1.0|-0.0; -1.0 -0.0"},
      {"a = tile fp32 0x7fc00001; b = bitcast a to=int32; s = fadd a a; t = bitcast s to=int32; result b; result t",
       "2143289345; any"},
  });
}

TEST(Model, ShapesAndFolds) {
  const std::string matrix = "x = tile int32 1 2 3 4 5 6 7 -8; m = reshape x shape=[2,4]; ";
  expect_verdicts({
      {matrix + "t = permute m order=[1,0]; result t", "1 5 2 6 3 7 4 -8"},
      {matrix + "a = sum m axis=0; b = reduce_min m axis=1; c = xor_sum m axis=0; result a; result b; result c",
       "6 8 10 -4; 1 -8; 4 4 4 -4"},
      {matrix + "a = cumsum m axis=1 reverse=1; b = cummax m axis=0; result a; result b",
       "10 9 7 4 10 5 -1 -8; 1 2 3 4 5 6 7 4"},
      {matrix + "a = reduce_max m axis=1 keep_dims=1; b = sub m a; result b", "-3 -2 -1 0 -2 -1 0 -15"},
      {"r = arange start=3 shape=[2]; c = expand_dims r axis=1; b = broadcast c shape=[2,2]; result b", "3 3 4 4"},
      {"x = tile fp32 nan 2 nan 1; m = reduce_max x axis=0; c = cummin x axis=0; result m; result c",
       "2.0; nan 2.0 2.0 1.0"},
      {"x = tile fp32 -0.0 -0.0; s = sum x axis=0; result s", "-0.0|0.0"},
      {"grid 3; p = program_id axis=0; n = num_programs axis=0; d = sub n p; result d", "3 2 1"},
  });
}

TEST(Model, LoopsAndBranches) {
  expect_verdicts({
      {"s = for 5 0 -2 0 { i a; t = mul a 10; u = add t i; yield u; }; result s", "531"},
      {"s = for 3 3 1 7 { i a; yield i; }; result s", "7"},
      {"a b = for 0 3 1 1 2 { i x y; yield y x; }; result a; result b", "2; 1"},
      {"n = scalar int32 0; c = ne n 0; r = if c {; q = div 6 n; yield q; } {; yield -1; }; result r", "-1"},
      {"o = output int32 3; for 0 3 2 { i; p = addptr o i; store p i; }", "0 _ 2"},
  });
}

TEST(Model, UndefinedValuesMatterOnlyWhenUsed) {
  expect_verdicts({
      {"a = tile int32 -1 31 32 0; s = shl 1 a; result s", "any -2147483648 any 1"},
      {"a = tile fp32 127.9 128 -128.9 nan; c = cast a to=int8; result c", "127 any -128 any"},
      {"a = tile int8 -128 -127; b = abs a; result b", "any 127"},
      {"c = clamp 0.0 1.0 -1.0; d = clamp 0.0 nan:fp32 1.0; result c; result d", "any; any"},
      {cells("int32 5 6", "m = lt r 1; x = load p m; y = load p m 9; result x; result y"), "5 any; 5 9"},
      {undefined("w = where 1:int1 4 u; x = where m 1 2; result w; result x"), "4; any"},
      {undefined("o = output int32 1; p = addptr o u; store p 1 0:int1"), ""},
  });
}

TEST(Model, Fusion) {
  // The product is 1 - 2^-20, which rounds to 1.
  const std::string product = "a = tile fp16 0x3c01; b = tile fp16 0x3bfe; p = fmul a b; ";
  expect_verdicts({
      {product + "s = fsub p 1:fp16; result s", "-9.5367431640625e-07|0.0"},
      {product + "s = fsub 1:fp16 p; result s", "0.0|9.5367431640625e-07"},
      {product + "n = fneg p; w = where 1:int1 n p; s = fadd w 1:fp16; result s", "0.0|9.5367431640625e-07"},
      {product + "s = fsub p 1:fp16; t = fadd s 0x10:fp16; result t", "0.0|9.5367431640625e-07"},
      {product + "s = fsub p 1:fp16; result s; no_fusion", "0.0"},
      {product + "s = fma a b -1:fp16; result s", "-9.5367431640625e-07"},
      {"a = tile fp16 3; p = fmul a a; s = fadd p 0.5:fp16; result s", "9.5"},
      // Half of the third subnormal is a tie.
      {"a = tile fp64 0x3; q = fdiv a 2:fp64; s = fadd q 0x1:fp64; result s", "1e-323|1.5e-323"},
      {"a = tile fp64 1; q = fdiv a 3:fp64; s = fsub q q; result s", "0.0"},
  });
  const Bits fused = encode(DType::F16, -0x1p-20);
  EXPECT_TRUE(allows(DType::F16, last_result(product + "s = fma p 1:fp16 -1:fp16; result s"), fused));
  EXPECT_TRUE(allows(DType::F16, last_result(product + "s = fma 1:fp16 -1:fp16 p; result s"), fused));
}

TEST(Model, AnApproximateQuotientMayEnterASumUnrounded) {
  const std::string text = "a = tile fp32 5; q = fdiv a 3.0; s = fsub q 1.5; result s";
  const Allowed rounded = last_result(text + "; no_fusion");
  const Allowed fused = last_result(text);
  EXPECT_LT(fused.lo, rounded.lo);
  EXPECT_GT(fused.hi, rounded.hi);
}

TEST(Model, AChangedSumIsNotExactInALoop) {
  const Allowed allowed = last_result(
      "no_fusion; x = tile fp32 1 1; "
      "r = for 0 1 1 0.0 { i acc; s = sum x axis=0; q = sqrt s; t = fadd acc q; yield t; }; result r");
  EXPECT_TRUE(allows(DType::F32, allowed, encode(DType::F32, std::sqrt(2.0)))) << describe(DType::F32, allowed);
}

TEST(UndefinedBehaviour, InArithmetic) {
  expect_undefined({
      {"a = tile int32 1 0; q = div 1 a", "division by zero"},
      {"a = tile uint8 1 0; q = rem a a", "division by zero"},
      {"a = tile int8 -128; q = rem a -1:int8", "smallest int8 is divided by -1"},
      {undefined("q = div 1 u"), "undefined operand"},
      {undefined("q = div u -1"), "undefined operand"},
      {"a = add 2147483647 1", "int32 add overflows"},
      {"a = neg -128:int8", "int8 sub overflows"},
      {"debug; a = mul 0x4000000000000000:int64 2:int64", "int64 mul overflows"},
      {"x = tile int8 100 -100 100 -100; s = sum x axis=0", "int8 add may overflow"},
      {undefined("a = add u 1"), "may overflow"},
      {undefined("debug; a = add u 1"), "check looks at an undefined value"},
      {undefined("debug; x = broadcast u shape=[2]; s = sum x axis=0"), "check looks at an undefined value"},
      {undefined("debug; assert m id=1"), "assertion's condition is undefined"},
  });
}

TEST(UndefinedBehaviour, InControl) {
  expect_undefined({
      {undefined("if m {; } {; }"), "a condition has no single"},
      {"q = fdiv 1.0 1.0; m = lt q 1.0; if m {; } {; }", "a condition has no single"},
      {undefined("for 0 u 1 { i; }"), "a loop's stop has no single"},
      {"for 0 4 0 { i; }", "step is 0"},
      {"n = scalar int32 -1; for 4 0 n { i; }", "step is -1"},
      {"for 2147483640 2147483647 4 { i; }", "too near the ends"},
  });
}

TEST(UndefinedBehaviour, InMemory) {
  expect_undefined({
      {cells("int32 5 6", "e = addptr p 1; x = load e"), "element 2 of in0 is out of bounds"},
      {cells("int32 5 6", "e = addptr p -1; store e 0"), "element -1 of in0 is out of bounds"},
      {cells("int32 5 6", "e = addptr base 0xffffffffffffffff:uint64; x = load e"), "an address has no single"},
      {cells("int32 5 6", "e = addptr base -140737488355328:int64; x = load e"), "an address has no single"},
      {cells("int32 5 6", "e = addptr base 0x1000000000000:int64; x = load e"), "an address has no single"},
      {cells("int32 5 6", undefined("e = addptr p u; x = load e")), "an address has no single"},
      {cells("int32 5 6", undefined("x = load p m")), "a mask has no single"},
      {"o = output int32 1; x = load o", "read before anything is written"},
      {cells("int32 5 6", "store q 1"), "a race"},
      {cells("int32 5 6", "store p 1; store p 2"), "a race"},
      {cells("int32 5 6", "x = load p; store p x"), "a race"},
      {cells("int32 5 6", "store p 1; x = load base"), "a race"},
      {cells("int32 5 6", "grid 1 2; store p 1"), "a race"},
  });
}

TEST(UndefinedBehaviour, InAtomics) {
  expect_undefined({
      {cells("int32 5 6", "x = load p; atomic_add p 1"), "a race"},
      {cells("int32 5 6", "atomic_add p 1; store p 1"), "a race"},
      {cells("int32 5 6", "grid 2; atomic_add p 1 scope=cta"), "under scope \"cta\""},
      {cells("int32 5 6", "o = atomic_add p 1; atomic_add p o"), "an atomic's operand has no single"},
      {"o = output int32 1; atomic_add o 1", "has no initial value"},
      {cells("int32 5 6", "l = buffer int32 1; locked_add p 1 l"), "must start out as 0"},
      {cells("int32 5 6", "l = buffer int32 0; locked_add q 1 l"), "repeats an address"},
      {cells("int32 5 6", "l = buffer int32 0; locked_add p 1 l; atomic_add p 1"), "same lock"},
      {cells("int32 5 6", "l = buffer int32 0; locked_add p 1 l; x = load l"), "a race"},
      {cells("int32 5 6", "l = buffer int32 0; locked_add p 1 l; last_arrival l {; }"), "both a lock and a counter"},
      {"c = buffer int32 0; p = buffer int32 0; last_arrival c {; atomic_add p 1; }",
       "after the last program's arrival"},
  });
}

TEST(UndefinedBehaviour, NamesItsInputSet) {
  Case c = sketch("n = scalar int32 2; d = sub n 3; q = div 1 d");
  c.inputs.push_back({{3}, {}});
  EXPECT_THAT(error_of<UndefinedBehaviour>([&] { expect_all(c); }), HasSubstr("input set 1 has undefined behaviour"));
}

TEST(Model, GivesUpOnEndlessWork) {
  EXPECT_THAT(error_of([] { model_text("x = broadcast 1 shape=[1048576]; for 0 1000000 1 x { i a; yield a; }"); }),
              HasSubstr("the launch computes more than"));
}

TEST(Traps, AtTheBoundaryOfEveryCheckedType) {
  for (const DType type : (kIntegers - DTypeSet{DType::I64, DType::U64}).list()) {
    const auto outcome = [&](std::string_view op, Int a, Int b) {
      return model_text(fmt::format("debug; a = tile {0} 1 {1}; b = tile {0} 1 {2}; {3} a b", name_of(type), a, b, op));
    };
    const std::string message = fmt::format("must trap: int{} overflow detected for operation ", width_of(type));
    EXPECT_EQ(outcome("add", max_int(type) - 1, 1), "");
    EXPECT_EQ(outcome("add", max_int(type), 1), message + "add");
    EXPECT_EQ(outcome("sub", min_int(type) + 1, 1), "");
    EXPECT_EQ(outcome("sub", min_int(type), 1), message + "sub");
    EXPECT_EQ(outcome("mul", max_int(type) / 3, 3), "");
    EXPECT_EQ(outcome("mul", max_int(type) / 3 + 1, 3), message + "mul");
  }
}

TEST(Traps, MustOrMay) {
  constexpr std::string_view kMust = "must trap: int8 overflow detected for operation add";
  constexpr std::string_view kMay = "may trap: int8 overflow detected for operation add";
  expect_verdicts({
      {"debug; neg -128:int8", "must trap: int8 overflow detected for operation sub"},
      {"debug; neg 1:uint16", "must trap: int16 overflow detected for operation sub"},
      {"debug; for 0 3 1 125:int8 { i a; b = add a 1:int8; yield b; }", kMust},
      {"debug; for 0 2 1 125:int8 { i a; b = add a 1:int8; yield b; }", ""},
      {"debug; x = tile int8 127 1; y = add x x; o = output int8 1; store o 0:int8 0:int1", kMust},
      {"debug; x = tile int8 100 28; sum x axis=0", kMust},
      {"debug; x = tile int8 100 27; sum x axis=0", ""},
      {"debug; x = tile int8 100 -100 100 -100; sum x axis=0", kMay},
      // A scan adds only neighbouring runs, and every prefix is a result.
      {"debug; x = tile int8 100 -100 100 -100; cumsum x axis=0", ""},
      {"debug; x = tile int8 -100 100 100 -100; cumsum x axis=0", kMay},
      {"debug; x = tile int8 100 100 -100 0; cumsum x axis=0", kMust},
      {"debug; x = tile int8 100 100 -100 0; cumsum x axis=0 reverse=1", kMay},
      {"debug; x = tile int1 1 0; assert x id=7", "must trap: check 7 failed"},
      {"debug; x = tile int1 1 1; assert x id=7", ""},
      {"debug; if 0:int1 {; assert 0:int1 id=7; } {; }", ""},
      {"debug; x = tile fp32 -0.0; m = fmax x 0.0; i = bitcast m to=int32; c = eq i 0; assert c id=1",
       "may trap: check 1 failed"},
  });
}

TEST(Traps, EachWayOfOptingOut) {
  expect_verdicts({
      {"debug; s = add 127:int8 1:int8 wrap=1; result s", "-128"},
      {"s = sub -128:int8 1:int8 wrap=1; result s", "127"},
      {"debug; no_sanitize; s = mul 64:int8 2:int8; result s", "-128"},
      {"debug; no_sanitize; x = tile int8 100 28; s = sum x axis=0; result s", "-128"},
      {"debug; no_sanitize; assert 0:int1 id=1", "must trap: check 1 failed"},
      {"s = sub 0:uint8 1:uint8; assert 0:int1 id=1; result s", "255"},
      {"debug; s = sub 0:uint64 1:uint64; result s", "18446744073709551615"},
      {"debug; s = shl 64:int8 1:int8; c = cast 300 to=int8; result s; result c", "-128; 44"},
      {"debug; p = buffer int32 2147483647; atomic_add p 1", "-2147483648"},
  });
}

TEST(Atomics, AreExactWhereOrderCannotMatter) {
  expect_verdicts({
      {cells("int32 5 6", "grid 3; atomic_add q r"), "8 _"},
      {cells("int32 5 -6", "atomic_max p 2"), "5 2"},
      {cells("uint32 5 0xffffffff", "atomic_min p 7:uint32"), "5 7"},
      {cells("int32 6 6", "v = tile int32 3 5; atomic_xor q v; e = addptr base 1; atomic_or e 1; atomic_or e 8"),
       "0 15"},
      {cells("int32 7 7", "m = lt r 1; o = atomic_and p 5 m; result o"), "5 _; old any"},
      {cells("fp32 -0.0 0", "atomic_max p 0.0; e = buffer fp32 0; atomic_min e -0.0"), "0.0 0.0; -0.0"},
      {cells("fp16 1 0", "grid 4; atomic_add q 0.25:fp16"), "3.0 _"},
      {cells("fp16 2048 0", "atomic_add base 3:fp16"), "2052.0 _"},
      {cells("fp32 -0.0 0", "atomic_add q -0.0"), "-0.0 _"},
      {cells("int32 5 6", "grid 2; atomic_xchg p 9"), "9 9"},
      {cells("int32 0 6", "v = broadcast 9 shape=[2]; atomic_cas p r v"), "9 6"},
      {cells("int32 5 6", "grid 3; l = buffer int32 0; locked_add p r l"), "5 9; 0"},
  });
}

TEST(Atomics, AreFreeWhereItDoes) {
  expect_verdicts({
      {cells("int32 5 6", "atomic_xchg q r"), "any _"},
      {cells("int32 5 6", "atomic_add base 1; atomic_xor base 3"), "any _"},
      {cells("fp32 nan 1", "atomic_max base 1.0"), "any _"},
      {cells("fp32 0 0", "atomic_add base 0x1:fp32"), "any _"},
      {cells("fp16 2048 0", "atomic_add q 1:fp16"), "2046.0..2056.0 _"},
  });
}

TEST(Atomics, TheLastArrivalSeesEveryWrite) {
  expect_verdicts({
      {"grid 2; c = buffer int32 0; total = buffer int32 0; mail = output int32 2; copy = output int32 1; "
       "id = program_id axis=0; p = addptr mail id; v = add id 5; store p v; atomic_add total v; "
       "last_arrival c {; a = load mail; b = load total; s = add a b; store copy s; }",
       "2; 11; 5 6; 16"},
  });
}

TEST(Model, CountsTheElementsThatItHoldsTightly) {
  const Expectation expected = expect(sketch("a = tile fp32 0 nan 2 3; s = sqrt a; result s"), 0);
  EXPECT_EQ(expected.written, 4);
  EXPECT_EQ(expected.tight, 2);
}

}  // namespace
}  // namespace tridiff
