// The printer, at the places where Python or Triton would read a plainer spelling differently.
#include "kernel/printing/source.h"

#include <gmock/gmock.h>

#include "kernel/case_file/case_file.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using testing::HasSubstr;

struct Example {
  std::string_view text;
  std::string_view source;
};

void expect_sources(std::initializer_list<Example> examples) {
  for (const Example& example : examples) {
    EXPECT_THAT(kernel_source(sketch(example.text)), HasSubstr(example.source)) << example.text;
  }
}

TEST(Source, AWholeKernel) {
  const Case c = sketch(
      "grid 1 2; debug; no_fusion; x = buffer fp16 1 2; o = output fp16 2; n = scalar int32 2; "
      "r = arange start=0 shape=[2]; m = lt r n; p = addptr x r; v = load p m 0:fp16; w = fmul v 0.5:fp16; "
      "q = addptr o r; store q w m");
  EXPECT_EQ(annotated_source(c), R"(import triton
import triton.language as tl


@triton.jit
def kernel(in0, out0, n0):
    r0 = tl.arange(0, 2)
    m0 = r0 < n0
    v0 = tl.load(in0 + r0, mask=m0, other=tl.full((), 0.0, tl.float16))
    tl.store(out0 + r0, v0 * 0.5, mask=m0)


# in0: fp16[2]
# out0: fp16[2]
# kernel[(1, 2)](in0, out0, 2, enable_fp_fusion=False, debug=True)
)");
}

TEST(Source, ACastIsLeftOutOnlyWhereTritonDoesTheSame) {
  const auto source = [](std::string_view from, std::string_view to, std::string_view op) {
    return kernel_source(
        sketch(fmt::format("a = tile {0} 1; b = tile {1} 1; c = cast a to={1} implicit=1; {2}", from, to, op)));
  };
  EXPECT_THAT(source("int8", "uint16", "add c b"), HasSubstr("= v0 + v1\n"));
  EXPECT_THAT(source("int64", "fp16", "fmul b c"), HasSubstr("= v1 * v0\n"));
  EXPECT_THAT(source("int8", "fp32", "fmul c 2.5"), HasSubstr("= v0 * 2.5\n"));
  for (const auto& [from, to, op] : std::vector<std::array<std::string_view, 3>>{
           {"int32", "int8", "add c b"},
           {"uint8", "int8", "add c b"},
           {"int8", "int32", "add c 1"},
           {"int8", "uint32", "div c b"},
           {"uint8", "int32", "shr c b"},
           {"int32", "bf16", "fadd c b"},
           {"int8", "uint8", "o = output uint8 2; addptr o c"},
           {"int32", "int1", "o = output int1 1; r = arange start=0 shape=[1]; p = addptr o r; store p c"}}) {
    EXPECT_THAT(source(from, to, op), HasSubstr("v0.to(")) << op;
  }
}

TEST(Source, FunctionsAndEarlyReturns) {
  expect_sources({
      {"o = output int32 1; n = scalar int32 3; x = call noinline=1 {; k = constexpr value=5; c = lt n k; "
       "r = if c returns=1 {; yield n; } {; m = mul n n; yield m; }; yield r; }; store o x",
       "@triton.jit(noinline=True)\ndef step0(C0, n0):\n    if n0 < C0:\n        return n0\n    return n0 * n0\n\n\n"
       "@triton.jit\ndef kernel(out0, n0, C0: tl.constexpr = 5):\n    v0 = step0(C0, n0)\n"},
      // Triton refuses a tile as the argument of a function that it does not inline.
      {"a = tile int32 1; call noinline=1 {; b = neg a; }", "@triton.jit\ndef step0(v0):"},
      // Something follows, so it must not return.
      {"o = output int32 1; if 1:int1 returns=1 {; } {; }; store o 1", "        pass\n    tl.store"},
      {"n = scalar int32 3; for 0 n 1 static=1 flatten=1 { i; }", "in tl.range(0, n0, flatten=True):"},
      {"while 4 0 -2 { i; }", "    while i0 > 0:\n        i0 += -2\n"},
  });
}

TEST(Source, LiteralsKeepTheirTypes) {
  expect_sources({
      {"a = tile int8 1; add a 1:int8", "= v0 + 1\n"},
      // Comparisons and functions make an int32 or an fp32 of a number first.
      {"a = tile uint8 1; lt a 1:uint8", "= v0 < tl.full((), 1, tl.uint8)\n"},
      {"a = tile fp64 1; fmax a 0.1:fp64", "tl.maximum(v0, tl.full((), 0.1, tl.float64))"},
      // Triton would make an fp64 of this one.
      {"a = tile fp32 1; lt a 0x1:fp32", "v0 < tl.full((), 1.401298464324817e-45, tl.float32)"},
      // Python would floor this.
      {"div -7 2", "= tl.full((), -7, tl.int32) // 2\n"},
      {"where 1:int1 1:int16 2:int16", "tl.where(tl.full((), True, tl.int1), tl.full((), 1, tl.int16), 2)"},
      {"a = tile fp32 1; fadd a -inf:fp32", "v0 + float(\"-inf\")"},
      {"broadcast 1:fp8e5 shape=[2]", "tl.full((), 0x3c, tl.uint8).to(tl.float8e5, bitcast=True)"},
  });
}

TEST(Source, ArgumentsKeepTheirTypes) {
  expect_sources({
      {"n = scalar int32 1", "n0 = tl.cast(n0, tl.int32)"},
      {"n = scalar int64 5", "n0 = tl.cast(n0, tl.int64)"},
      {"n = scalar fp32 5", "f0 = tl.cast(f0, tl.float32)"},
      {"n = scalar int32 5", "(n0):\n    pass\n"},
  });
}

TEST(Source, ResultsKeepTheirTypes) {
  expect_sources({
      {"a = tile bf16 1; fmin a a", "tl.minimum(v0, v0).to(tl.bfloat16)"},
      {"a = tile int8 1 2; sum a axis=0", "tl.sum(v0, 0, dtype=tl.int8)"},
      {"a = tile bf16 1 2; cumsum a axis=0 reverse=1", "tl.cumsum(v0, 0, reverse=True, dtype=tl.bfloat16)"},
      {"a = tile int8 1 2; cumprod a axis=0", "tl.cumprod(v0, 0).to(tl.int8)"},
      {"a = tile fp16 1 2; reduce_max a axis=0", "tl.max(v0, 0).to(tl.float16)"},
      {"a = tile fp32 1; cast a to=bf16 rounding=rtz", "v0.to(tl.bfloat16, fp_downcast_rounding=\"rtz\")"},
      {"a = tile int8 1; mul a a wrap=1", "tl.mul(v0, v0, sanitize_overflow=False)"},
  });
}

TEST(Source, BracketsKeepTheOrderOfEvaluation) {
  expect_sources({
      {"a = tile int32 1; b = sub a 1; sub a b", "= v0 - (v0 - 1)\n"},
      {"a = tile int32 1; b = mul a 2; c = add b a; sub c b", "= v1 + v0 - v1\n"},
      {"a = tile int32 1; b = add a 1; mul b a", "= (v0 + 1) * v0\n"},
      {"a = tile int32 1; b = div a 2; mul a b", "= v0 * (v0 // 2)\n"},
      {"a = tile int32 1; b = lt a 1; c = lt a 2; eq b c", "= (v0 < 1) == (v0 < 2)\n"},
      {"a = tile int32 1; b = shl a 1; add b a", "= (v0 << 1) + v0\n"},
      {"a = tile int32 1; b = neg a; cast b to=int8", "= (-v0).to(tl.int8)\n"},
      {"a = tile int32 1; b = expand_dims a axis=0; expand_dims b axis=2", "= v0[None, :, None]\n"},
      {"a = tile int32 1; b = expand_dims a axis=1; expand_dims b axis=0", "= v0[:, None][None, :, :]\n"},
  });
}

TEST(Source, LoopsAndBranches) {
  expect_sources({
      // A check before a loop must run once, whatever the number of trips.
      {"n = scalar int32 0; a = add n 1; for 0 n 1 { i; b = xor a i; }", "v0 = n0 + 1\n    for i0 in range(0, n0):\n"},
      {"n = scalar int32 2; for 0 n 1 n n { i x y; s = add x y; d = sub x y; yield s d; }",
       "acc0, acc1 = acc0 + acc1, acc0 - acc1\n"},
      {"n = scalar int32 2; for 0 n 1 n n { i x y; s = add x y; d = sub y 1; yield s d; }",
       "acc0 = acc0 + acc1\n        acc1 = acc1 - 1\n"},
      // The interpreter's counter is a Python number.
      {"for 4 0 -1 0 { i a; q = div i -3; yield q; }",
       "in range(4, 0, -1):\n        acc0 = tl.cast(i0, tl.int32) // -3\n"},
      {"for 0:int64 4:int64 1:int64 0:int64 { i a; yield i; }",
       "range(tl.full((), 0, tl.int64), tl.full((), 4, tl.int64)):\n        acc0 = tl.cast(i0, tl.int64)\n"},
      {"n = scalar int32 2; c = lt n 0; if c {; yield n; } {; yield 3; }",
       "if n0 < 0:\n        v0 = n0\n    else:\n        v0 = tl.full((), 3, tl.int32)\n"},
  });
}

TEST(Source, HoldsNoTextFromTheCaseFile) {
  const Case c = parse_case(R"json({"format": "tridiff-case", "version": 1, "note": "\nimport os",
    "params": [{"name": "os.abort()", "type": "int32"}],
    "body": [{"let": ["import os: int32"], "op": "not", "args": ["os.abort()"]}],
    "inputs": [{"scalars": {"os.abort()": "2"}}]})json");
  EXPECT_THAT(annotated_source(c), HasSubstr("v0 = ~n0"));
  EXPECT_THAT(annotated_source(c), testing::Not(HasSubstr("os")));
}

TEST(Source, SpellsFusionOutWhereItCanMatter) {
  EXPECT_EQ(launch_source(sketch("a = tile fp32 1 2; b = fmul a a; result b"), {}),
            "kernel[(1,)](enable_fp_fusion=True)");
  EXPECT_EQ(launch_source(sketch("a = tile fp32 1 2; b = fadd a a; result b"), {}), "kernel[(1,)]()");
}

}  // namespace
}  // namespace tridiff
