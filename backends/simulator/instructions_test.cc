// Single instructions against the PTX ISA, and the reader. harness/execute/recorded_test.cc has whole kernels.
#include <gmock/gmock.h>

#include <cmath>

#include "backends/simulator/testing.h"
#include "backends/simulator/types.h"
#include "kernel/numbers/tensor_core.h"
#include "kernel/properties.h"

namespace tridiff::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Each thread's %r0 after the lines.
std::vector<Word> results_of(std::string_view lines, std::string_view before = "") {
  Ran ran = run_module(module_text(fmt::format("{}; st.global.b32 [%own], %r0;", lines), "sm_100a", before));
  EXPECT_EQ(ran.end, Result::End::Finished) << ran.text;
  ran.memory.resize(kLanes);
  return ran.memory;
}

TEST(Instructions, GiveWhatTheIsaSays) {
  const std::vector<std::pair<std::string_view, Word>> cases{
      {"add.sat.s32 %r0, 0x7FFFFFFF, 1", 0x7FFFFFFF},
      {"add.s16x2 %r0, 0x0001FFFF, 0x00010001", 0x00020000},
      {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0", 6},
      {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0", 4},
      {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0", 0xFFFFFFFF},
      {"mul.hi.s32 %r0, -2, 3", 0xFFFFFFFF},
      {"mul.hi.u64 %d0, -1, 3; cvt.u32.u64 %r0, %d0", 2},
      {"mul.wide.s16 %r0, -2, 3", 0xFFFFFFFA},
      {"div.s32 %r0, 0x80000000, -1", 0x80000000},
      {"rem.s32 %r0, -7, 2", 0xFFFFFFFF},
      {"max.relu.s32 %r0, -3, -4", 0},
      {"min.u16x2 %r0, 0xFFFF0001, 0x00020003", 0x00020001},
      {"dp4a.s32.u32 %r0, 0xFF, 0xFF, 1", 0xFFFFFF02},
      {"shl.b32 %r0, 1, 32", 0},
      {"shr.s32 %r0, 0x80000000, 99", 0xFFFFFFFF},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 %r0, 1, 2, 33", 2},
      {"bfe.s32 %r0, 0x80, 4, 4", 0xFFFFFFF8},
      {"bfe.s32 %r0, 0x80000000, 40, 4", 0xFFFFFFFF},
      {"bfi.b32 %r0, 0xFF, 0, 28, 8", 0xF0000000},
      {"bfind.s32 %r0, -1", 0xFFFFFFFF},
      {"bfind.shiftamt.u32 %r0, 2", 30},
      {"brev.b32 %r0, 3", 0xC0000000},
      {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740", 0xFF774480},
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x96", 0x96},
      {"mov.b32 {%h0, _}, 0x11112222; mov.b32 %r0, {7, %h0}", 0x22220007},
      {"add.f32 %r0, 0f7F800000, 0fFF800000", 0x7FFFFFFF},
      {"add.rp.f32 %r0, 0f3F800000, 0f00000001", 0x3F800001},
      {"fma.rm.f32 %r0, 1.0, 1.0, -1.0", 0x80000000},
      {"mul.ftz.f32 %r0, 0f80800000, 0.5", 0x80000000},
      {"add.sat.f32 %r0, 0.75, 0.75", 0x3F800000},
      {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
      {"max.f32 %r0, 0f7FC00000, 2.0", 0x40000000},
      {"max.NaN.f32 %r0, 0f7FC00000, 2.0", 0x7FFFFFFF},
      {"max.f32 %r0, 1.0, 2.0, 4.0", 0x40800000},
      // The product lies halfway between two numbers, and only the tiny addend breaks the tie.
      {"fma.rn.bf16 %h0, 0x3F88, 0x3F88, 0x0080; cvt.u32.u16 %r0, %h0", 0x3F91},
      {"add.rn.f32.f16 %r0, 0x3C00, 1.0", 0x40000000},
      {"ex2.approx.ftz.f32 %r0, -130.0", 0},
      {"div.approx.f32 %r0, 0f7F000000, 0f7F000000", 0},
      {"setp.ltu.f32 %p0, 0f7FC00000, 1.0; selp.b32 %r0, 1, 0, %p0", 1},
      {"setp.ne.f32 %p0, 0f7FC00000, 1.0; selp.b32 %r0, 1, 0, %p0", 0},
      {"setp.lt.f16x2 %p0|%p1, 0x00003C00, 0x3C000000; selp.b32 %r1, 2, 0, %p1; selp.b32 %r0, 1, %r1, %p0", 2},
      {"setp.eq.b32 %p1, 0, 1; setp.lo.or.u32 %p0, 2, 1, !%p1; selp.b32 %r0, 1, 0, %p0", 1},
      {"cvt.rzi.s32.f32 %r0, 0f7F800000", 0x7FFFFFFF},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000", 0},
      {"cvt.rni.s32.f64 %r0, 0d7FF8000000000000", 0x80000000},
      {"cvt.rmi.s32.f32 %r0, -0.5", 0xFFFFFFFF},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001", 0x5F000001},
      {"cvt.rz.f32.s32 %r0, 0x7FFFFFFF", 0x4EFFFFFF},
      {"cvt.sat.u8.s32 %r0, 300", 255},
      {"cvt.s32.s8 %r0, 0x180", 0xFFFFFF80},
      {"cvt.rna.tf32.f32 %r0, 0f3F801000", 0x3F802000},
      {"cvt.rn.relu.f16x2.f32 %r0, 1.0, -1.0", 0x3C000000},
      {"cvt.rn.satfinite.e4m3x2.f32 %h0, 0f7F800000, 0f7FC00000; cvt.u32.u16 %r0, %h0", 0x7E7F},
      {"{.reg .b8 b; cvt.rn.satfinite.e2m1x2.f32 b, 9.0, -0.75; cvt.rn.f16x2.e2m1x2 %r0, b;}", 0x4600BC00},
      {"redux.sync.add.s32 %r0, %tid, -1", 496},
      {"setp.lt.u32 %p0, %tid, 3; vote.sync.ballot.b32 %r0, !%p0, -1", 0xFFFFFFF8},
      {"elect.sync %r0|%p0, -1", 0},
      {"shfl.sync.idx.b32 %r0, %tid, 37, 31, -1", 5},
      {"st.shared.b32 [%smem], 0x80; bar.sync 0; cvt.u64.u32 %d0, %smem; cvta.shared.u64 %d0, %d0; ld.s8 %r0, [%d0]",
       0xFFFFFF80},
  };
  for (const auto& [lines, expected] : cases) EXPECT_THAT(results_of(lines), testing::Each(expected)) << lines;
}

TEST(Instructions, AShuffleStaysWithinItsSegment) {
  const std::vector<Word> results = results_of("shfl.sync.up.b32 %r0, %tid, 1, 0x1C00, -1");
  EXPECT_THAT(std::vector(results.begin(), results.begin() + 8), ElementsAre(0, 0, 1, 2, 4, 4, 5, 6));
}

TEST(Instructions, LanesThatPartMeetAgain) {
  const std::vector<Word> results = results_of(
      R"(mov.b32 %r0, 0; mov.b32 %r1, %tid;
         again: setp.eq.b32 %p0, %r1, 0; @%p0 bra done;
         {.param .b32 in; .param .b32 out; st.param.b32 [in], %r0; call (out), twice_plus_one, (in); ld.param.b32 %r0, [out];}
         sub.s32 %r1, %r1, 1; bra again;
         done: shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1)",
      R"(.func (.param .b32 y) twice_plus_one(.param .b32 x) {
           .reg .b32 v; ld.param.b32 v, [x]; mad.lo.s32 v, v, 2, 1; st.param.b32 [y], v; ret; })");
  for (Word lane = 0; lane < kLanes; ++lane) EXPECT_EQ(results[lane], (1U << (lane ^ 1)) - 1);
}

// LLVM makes this of a selection between two parameters, and ptxas loads them from the stack.
TEST(Instructions, LoadAFunctionsParameterThroughItsAddress) {
  const std::vector<Word> results = results_of(
      R"({.param .b32 a; .param .b32 b; .param .b32 c; .param .b32 out; st.param.b32 [a], 7; st.param.b32 [b], 9;
          st.param.b32 [c], %tid; call (out), choose, (a, b, c); ld.param.b32 %r0, [out];})",
      R"(.func (.param .b32 y) choose(.param .b32 first, .param .b32 second, .param .b32 which) {
           .reg .b32 v, p, q; .reg .pred is_zero; ld.param.b32 v, [which]; setp.eq.b32 is_zero, v, 0;
           mov.b32 p, first; mov.b32 q, second; selp.b32 p, p, q, is_zero; ld.param.b32 v, [p];
           st.param.b32 [y], v; ret; })");
  EXPECT_THAT(std::vector(results.begin(), results.begin() + 3), ElementsAre(7, 9, 9));
}

TEST(Instructions, SayWhereADeviceMayDiffer) {
  const auto freedoms = [](std::string_view lines) { return run_lines(lines).freedoms; };
  EXPECT_EQ(freedoms("mul.rn.f32 %r0, 1.0, 3.0; add.f32 %r1, %r0, 1.0; red.global.add.u32 [%base], 1;"), 0U);
  EXPECT_EQ(freedoms("mul.f32 %r0, 1.0, 3.0; neg.f32 %r1, %r0; add.f32 %r2, %r1, 1.0;"), kContraction);
  EXPECT_EQ(freedoms("rcp.approx.f32 %r0, 3.0;"), kApproximation);
  EXPECT_EQ(freedoms("atom.global.add.u32 %r0, [%base], 1; st.global.b32 [%own+4], %r0;"), kOpenOrder);
}

TEST(Floats, ConvertAsTheModelsNumbersDo) {
  expect_property(300, [] {
    const auto [name, dtype] =
        *rc::gen::element(std::pair("f16", DType::F16), std::pair("bf16", DType::BF16), std::pair("f32", DType::F32),
                          std::pair("e4m3", DType::E4M3), std::pair("e5m2", DType::E5M2));
    const Type& type = type_named(name);
    Row bits;
    for (Word& each : bits) each = static_cast<Word>(any_bits() & all_ones(dtype));
    Lanes<double> values = widen(type, &bits, 0);
    for (Word lane = 0; lane < kLanes; ++lane) {
      RC_ASSERT((is_nan(dtype, bits[lane]) ? std::isnan(values[lane]) : values[lane] == decode(dtype, bits[lane])));
      if (!std::isfinite(values[lane])) values[lane] = 1e300;
      // A quarter, a half or three quarters of the way to the next.
      const double next = decode(dtype, step(dtype, bits[lane], 1));
      if (std::isfinite(next)) values[lane] += (next - values[lane]) * (lane % 4) / 4;
    }
    Rows nearest{};
    Rows cut{};
    narrow(type, values, {.stays_finite = kFp8.has(dtype)}, nearest.data(), 0);
    narrow(type, values, {.round = Round::TowardZero}, cut.data(), 0);
    for (Word lane = 0; lane < kLanes; ++lane) {
      RC_ASSERT(nearest[0][lane] == encode(dtype, values[lane]));
      RC_ASSERT(cut[0][lane] == encode(dtype, values[lane], Rounding::TowardZero));
    }
  });
}

float sum_on(int capability, DType type, const std::vector<double>& products, float start) {
  Factors a(1, 32);
  Factors b(32, 1);
  for (std::size_t k = 0; k < 32; ++k) {
    const double product = k < products.size() ? products[k] : 0;
    const double scale = product == 0 ? 1 : std::exp2(std::ilogb(product) / 2);
    a.set(0, k, format_of(type), encode(type, product / scale));
    b.set(k, 0, format_of(type), encode(type, scale));
  }
  multiply_accumulate(TensorCore::of(capability, width_of(type)), a, b, DType::F32, {&start, 1});
  return start;
}

TEST(TensorCores, CutEachTermOffAtTheScaleOfTheLargest) {
  const std::vector<double> small(4, 0x1p-25);
  EXPECT_EQ(sum_on(90, DType::F16, small, 1), 1 + 0x1p-23F);
  EXPECT_EQ(sum_on(80, DType::F16, small, 1), 1);
  EXPECT_EQ(sum_on(90, DType::F16, std::vector(8, 0x1p-26), 1), 1);
  EXPECT_EQ(sum_on(90, DType::F16, {0x1p-24, 0x1p-25}, 1), 1) << "the sum is cut off, and not rounded";
  EXPECT_EQ(sum_on(90, DType::E5M2, {0x1p-13, 0x1p-14, 0x1p-14}, 1), 1 + 0x1p-13F);
  EXPECT_EQ(sum_on(100, DType::E5M2, {0x1p-13, 0x1p-14, 0x1p-14}, 1), 1 + 0x1p-12F);
  EXPECT_TRUE(std::isnan(sum_on(90, DType::F16, {NAN}, 1)));
  EXPECT_EQ(sum_on(90, DType::F16, {1}, -HUGE_VALF), -HUGE_VALF);
}

TEST(Reader, RefusesByNameWhatItDoesNotKnow) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"tex.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r4}];", "the PTX instruction tex.1d.v4.s32.s32"},
      {"add.unheard_of.s32 %r0, 1, 2;", "the PTX instruction add.unheard_of.s32"},
      {"prmt.b32.f4e %r0, 1, 2, 3;", "the PTX instruction prmt.b32.f4e"},
      {"add.s32 %r0, 1, 2, 3;", "the PTX instruction add.s32"},
      {"add.s64 %d0, %r1, 2;", "the PTX instruction add.s64"},
      {"mov.u32 %r0, %clock;", "the special register %clock"},
      {"call kernel;", "recursion"},
      {".local .b8 huge[99999999999];", "variables of more than 64 MiB"},
      {"add.s32 %r0, 1 2;", "the PTX syntax at '2'"},
      {"{", "PTX that ends early"},
  };
  for (const auto& [lines, message] : cases)
    EXPECT_THAT([text = lines] { run_lines(text); }, ThrowsMessage<Refusal>(HasSubstr(std::string(message))));
}

}  // namespace
}  // namespace tridiff::ptx
