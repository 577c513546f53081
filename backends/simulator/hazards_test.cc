// Races, faults and deadlocks. Each kernel is right as it stands, and is run again without each of its orderings.
#include <gmock/gmock.h>

#include <set>

#include "backends/simulator/testing.h"
#include "support/process.h"

namespace tridiff::ptx {
namespace {

using End = Result::End;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// Each part of `lines` between two | is needed, and `missing` has what the report says without it.
void expect_each_is_needed(std::string_view lines, const Launch& launch, const std::vector<std::string>& missing) {
  const auto without = [&](std::size_t skipped) {
    std::string text;
    std::size_t bars = 0;
    for (const char c : lines) {
      bars += c == '|' ? 1 : 0;
      if (c != '|' && bars != 2 * skipped + 1) text += c;
    }
    return run_module(module_text(text, lines.find("tcgen05") == std::string_view::npos ? "sm_90a" : "sm_100a"),
                      launch);
  };
  const Ran whole = without(missing.size());
  EXPECT_EQ(whole.end, End::Finished) << whole.text;
  for (std::size_t i = 0; i < missing.size(); ++i) {
    const Ran ran = without(i);
    EXPECT_EQ(ran.end, End::Race) << i << ": " << ran.text;
    EXPECT_THAT(ran.text, HasSubstr(missing[i]));
  }
}

// %r1 is the thread's word of shared memory, and %r2 that of the thread 1 or 32 places away.
std::string neighbours(int distance) {
  return fmt::format("mad.lo.u32 %r1, %tid, 4, %smem; xor.b32 %r2, %r1, {};", 4 * distance);
}

TEST(Races, BetweenWarps) {
  expect_each_is_needed(neighbours(32) +
                            "st.shared.b32 [%r1], %tid; |bar.sync 0;| ld.shared.b32 %r0, [%r2];"
                            "|bar.sync 0;| st.shared.b32 [%r1], 99;",
                        {.threads = 64}, {"no barrier lies", "no barrier lies"});
}

TEST(Races, BetweenLanes) {
  expect_each_is_needed(neighbours(1) +
                            "st.shared.b32 [%r1], %tid; |bar.warp.sync -1;| ld.shared.b32 %r0, [%r2];"
                            "|bar.warp.sync -1;| st.shared.b32 [%r1], 99;",
                        {}, {"no bar.warp.sync", "no bar.warp.sync"});
}

TEST(Races, NameBothAccessesWithTheirLines) {
  const Ran ran = run_lines(neighbours(32) +
                                "\n.loc 1 7 3 // mine.py:7:3\nst.shared.b32 [%r1], %tid;\n"
                                ".loc 1 9 1 // mine.py:9:1\nld.shared.b32 %r0, [%r2];",
                            {.threads = 64});
  EXPECT_EQ(ran.race.place, "shared memory");
  EXPECT_THAT(
      ran.text,
      AllOf(HasSubstr("read by thread 0 of block (0, 0, 0) at `ld.shared.b32 %r0, [%r2]` (mine.py:9:1; line 13"),
            HasSubstr("written by thread 32 of block (0, 0, 0) at `st.shared.b32 [%r1], %tid` (mine.py:7:3; line 11")));
}

TEST(Races, AreNotOverUndefinedPaddingUnlessTheRestDiffers) {
  const auto end_with = [](std::string_view low_half) {
    const std::string lines = fmt::format("prmt.b32 %r1, {}, %r0, 0x5410; st.global.b32 [%base], %r1;", low_half);
    return run_lines("and.b32 %r2, %tid, 31; setp.ne.b32 %p0, %r2, 0; @%p0 exit;" + lines, {.threads = 64}).end;
  };
  EXPECT_EQ(end_with("7"), End::Finished);
  EXPECT_EQ(end_with("%tid"), End::Race);
}

TEST(Races, AreNotBetweenEqualValuesOrNeighbouringBytes) {
  const Launch launch{.grid = {5, 1, 1}, .threads = 128};
  for (const char* const lines :
       {"st.shared.b32 [%smem], 7; ld.shared.b32 %r0, [%smem];",
        "st.global.b32 [%base], 7; ld.global.b32 %r0, [%base];",
        "st.shared.b32 [%smem], 7; bar.sync 0; add.u32 %r1, %smem, %tid; st.shared.b8 [%r1], %tid;",
        "ld.volatile.global.b32 %r0, [%base]; red.global.add.u32 [%base], 1;",
        "ld.global.b32 %r0, [%base]; add.u32 %r1, %r0, 1; atom.global.cas.b32 %r2, [%base], %r0, %r1;"})
    EXPECT_EQ(run_lines(lines, launch).text, "") << lines;
}

TEST(Races, IncludeAnEqualStoreThatCouldOvertakeAnEarlierRead) {
  EXPECT_EQ(
      run_lines("setp.eq.b32 %p0, %tid, 0; @%p0 ld.global.b32 %r0, [%base]; st.global.b32 [%base], 7;", {.threads = 64})
          .end,
      End::Race);
}

TEST(Races, OfCompetingStoresAreLeftToTheCaller) {
  constexpr std::string_view kLines =
      "st.shared.b32 [%smem], %tid; bar.sync 0; ld.shared.b32 %r0, [%smem]; st.global.b32 [%own], %r0;";
  const Ran last = run_lines(kLines, {.threads = 64});
  EXPECT_THAT(last.competing_stores, HasSubstr("st.shared.b32"));
  EXPECT_EQ(last.memory[0], 63U);
  EXPECT_EQ(run_lines(kLines, {.threads = 64, .first_store_wins = true}).memory[0], 0U);
  EXPECT_THAT(run_lines("st.global.b32 [%base], %tid;").text, HasSubstr("the two lanes store different values"));
}

constexpr std::string_view kLockedAdd = R"(setp.eq.b32 %p0, %tid, 0;
  spin: mov.b32 %r0, 0; @%p0 atom.global|.acquire|.cas.b32 %r0, [%base], 0, 1; setp.ne.b32 %p1, %r0, 0; @%p1 bra spin;
  |bar.sync 0;| ld.global.b32 %r1, [%own+4]; add.u32 %r1, %r1, 1; st.global.b32 [%own+4], %r1; |bar.sync 0;|
  @%p0 atom.global|.release|.exch.b32 %r0, [%base], 0;)";

TEST(Races, BetweenBlocks) {
  expect_each_is_needed(kLockedAdd, {.grid = {4, 1, 1}, .threads = 64},
                        std::vector<std::string>(4, "no release and acquire"));
}

TEST(Races, BetweenBlocksWhoseLockHasTooNarrowAScope) {
  std::string lines(kLockedAdd);
  std::erase(lines, '|');
  lines.insert(lines.find(".release"), ".cta");
  EXPECT_EQ(run_lines(lines, {.grid = {2, 1, 1}, .threads = 64}).end, End::Race);
}

TEST(Races, WithAsynchronousCopies) {
  expect_each_is_needed(neighbours(32) +
                            "cp.async.ca.shared.global [%r1], [%own], 4; cp.async.commit_group;"
                            "cp.async.commit_group; |cp.async.wait_group 1;| |bar.sync 0;| ld.shared.b32 %r0, [%r2];",
                        {.threads = 64}, {"cp.async", "cp.async"});
}

TEST(Races, SayWhetherABarrierWouldDo) {
  const auto reading_after = [](std::string_view wait) {
    return run_lines(neighbours(32) + fmt::format("cp.async.ca.shared.global [%r1], [%own], 4; cp.async.commit_group;"
                                                  "{} ld.shared.b32 %r0, [%r2];",
                                                  wait),
                     {.threads = 64});
  };
  const Ran without_wait = reading_after("bar.sync 0;");
  EXPECT_EQ(without_wait.end, End::Race);
  EXPECT_TRUE(without_wait.race.lacks_own_wait);
  // The first warp reads before the second has started, so only the second may read.
  const Ran without_barrier = reading_after("cp.async.wait_group 0; setp.ge.u32 %p0, %tid, 32; @%p0");
  EXPECT_EQ(without_barrier.end, End::Race);
  EXPECT_FALSE(without_barrier.race.lacks_own_wait);
}

TEST(Races, WithWgmma) {
  const auto overwriting_after = [](std::string_view barrier) {
    return fmt::format(R"(mad.lo.u32 %r1, %tid, 4, %smem; st.shared.b32 [%r1], 1; |fence.proxy.async;| bar.sync 0;
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%r4, %r5, %r6, %r7}}, {{%r1, %r1, %r1, %r1}}, 0x80040, 0, 1, 1, 0;
    wgmma.commit_group.sync.aligned; mov.b32 %r8, %r4; |wgmma.wait_group.sync.aligned 0;| {} st.shared.b32 [%r1], 2;)",
                       barrier);
  };
  // The wait covers the four warps of its own warpgroup, and no others.
  expect_each_is_needed(overwriting_after(""), {.threads = 128}, {"no fence.proxy.async", "wgmma"});
  expect_each_is_needed(overwriting_after("|bar.sync 0;|"), {.threads = 256},
                        {"no fence.proxy.async", "no wgmma.wait_group", "wgmma"});
}

// A map, at word 512 of memory, of 3 rows of 6 words that start 32 bytes apart. Its box has 4 rows of 8.
std::string with_tensor_map(std::string_view lines) {
  std::string text = "setp.eq.b32 %p0, %tid, 0; add.u64 %d0, %base, 2048; add.u32 %r9, %smem, 512;";
  for (const char* const field :
       {"rank.b32 [%d0], 1", "elemtype.b32 [%d0], 2", "global_dim.b32 [%d0], 0, 6", "global_dim.b32 [%d0], 1, 3",
        "box_dim.b32 [%d0], 0, 8", "box_dim.b32 [%d0], 1, 4", "element_stride.b32 [%d0], 0, 1",
        "element_stride.b32 [%d0], 1, 1", "global_stride.b64 [%d0], 0, 32", "global_address.b64 [%d0], %base"})
    text += fmt::format("@%p0 tensormap.replace.tile.global.b1024.{};", field);
  return text + "mad.lo.u32 %r1, %tid, 4, %smem; @%p0 mbarrier.init.shared.b64 [%r9], 1; bar.sync 0;" +
         std::string(lines);
}

constexpr std::string_view kLoadBox = R"(@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%r9], 128;
  @%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%smem], [%d0, {0, 0}], [%r9];)";

TEST(Races, WithTheTmaUnit) {
  expect_each_is_needed(
      with_tensor_map(
          fmt::format("{} |mbarrier.try_wait.parity.shared.b64 %p1, [%r9], 0;| ld.shared.b32 %r0, [%r1];", kLoadBox)),
      {}, {"no wait on its mbarrier"});
  expect_each_is_needed(with_tensor_map(R"(st.shared.b32 [%r1], 5; |fence.proxy.async;| bar.sync 0;
    @%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d0, {0, 0}], [%smem];
    cp.async.bulk.commit_group; |cp.async.bulk.wait_group.read 0;|)"),
                        {}, {"no fence.proxy.async", "given up"});
}

TEST(Tma, FillsOutsideTheTensorAndStoresWholeChunks) {
  const Ran loaded = run_module(module_text(with_tensor_map(
      fmt::format("st.global.b32 [%own], 9; bar.sync 0; {} mbarrier.try_wait.parity.shared.b64 %p1, [%r9], 0;"
                  "ld.shared.b32 %r0, [%r1]; st.global.b32 [%own], %r0;",
                  kLoadBox))));
  const auto store_at = [](std::string_view place, std::string_view from = "%smem") {
    return run_lines(with_tensor_map(fmt::format(R"(st.shared.b32 [%r1], 5; fence.proxy.async; bar.sync 0;
      @%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d0, {{{}}}], [{}];
      cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;)",
                                                 place, from)));
  };
  const Ran stored = store_at("0, 0");
  for (Word i = 0; i < 32; ++i) {
    EXPECT_EQ(loaded.memory[i], i / 8 < 3 && i % 8 < 6 ? 9U : 0U) << i;
    EXPECT_EQ(stored.memory[i], i / 8 < 3 ? 5U : 0U) << i;
  }
  EXPECT_EQ(store_at("1, 0").end, End::IllegalInstruction);
  EXPECT_EQ(store_at("0, -1").end, End::IllegalInstruction);
  EXPECT_EQ(store_at("0, 0", "%smem+16").end, End::MisalignedAddress);
}

TEST(Tma, HasNoBitwiseReductionOfSigned64Bits) {
  const auto reduce = [](int type, std::string_view op) {
    return run_lines(with_tensor_map(fmt::format(R"(@%p0 tensormap.replace.tile.global.b1024.elemtype.b32 [%d0], {};
      @%p0 tensormap.replace.tile.global.b1024.box_dim.b32 [%d0], 0, 4;
      st.shared.b32 [%r1], 5; fence.proxy.async; bar.sync 0;
      @%p0 cp.reduce.async.bulk.tensor.2d.global.shared::cta.{}.bulk_group [%d0, {{0, 0}}], [%smem];
      cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;)",
                                                 type, op)))
        .end;
  };
  constexpr int kU64 = 4;
  constexpr int kS64 = 5;
  EXPECT_EQ(reduce(kU64, "xor"), End::Finished);
  EXPECT_EQ(reduce(kS64, "max"), End::Finished);
  EXPECT_EQ(reduce(kS64, "xor"), End::IllegalInstruction);
}

TEST(Races, BetweenTheBlocksOfACluster) {
  expect_each_is_needed(
      R"(mad.lo.u32 %r1, %tid, 4, %smem; st.shared.b32 [%r1], 1; |barrier.cluster.arrive; barrier.cluster.wait;|
    xor.b32 %r2, %cluster_ctarank, 1; mapa.shared::cluster.u32 %r2, %r1, %r2; ld.shared::cluster.b32 %r0, [%r2];
    |barrier.cluster.arrive; barrier.cluster.wait;|)",
      {.grid = {2, 1, 1}, .cluster = {2, 1, 1}}, {"no cluster barrier", "given up"});
}

TEST(Races, InTensorMemory) {
  expect_each_is_needed(R"(setp.eq.b32 %p0, %tid, 0; setp.lt.u32 %p1, %tid, 32; add.u32 %r9, %smem, 8;
    @%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%smem], 32; @%p0 mbarrier.init.shared.b64 [%r9], 1; bar.sync 0;
    ld.shared.b32 %r1, [%smem]; shr.u32 %r2, %tid, 5; mad.lo.u32 %r2, %r2, 0x200000, %r1;
    tcgen05.st.sync.aligned.32x32b.x1.b32 [%r2], {%tid}; |tcgen05.wait::st.sync.aligned;| bar.sync 0;
    @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r1], 0x80080, 0x80080, 0x8020010, 1;
    @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%r9];
    |mbarrier.try_wait.parity.shared.b64 %p2, [%r9], 0;| tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%r2];
    bar.sync 0; @%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r1, 32;)",
                        {.threads = 128}, {"tcgen05.wait::st", "tcgen05.mma"});
}

TEST(Races, AreNotOverWhatAStoreToTensorMemoryOverwritesItself) {
  const auto storing = [](std::string_view value, bool first_store_wins = false) {
    return run_lines(fmt::format(R"(setp.lt.u32 %p1, %tid, 32; and.b32 %r3, %tid, 31; and.b32 %r4, %tid, 15;
      @%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%smem], 32; bar.sync 0;
      ld.shared.b32 %r1, [%smem]; bfe.u32 %r2, %tid, 5, 2; mad.lo.u32 %r2, %r2, 0x200000, %r1;
      tcgen05.st.sync.aligned.16x32bx2.x1.b32 [%r2], 0, {{{}}}; tcgen05.wait::st.sync.aligned;
      bar.sync 0; tcgen05.ld.sync.aligned.16x32bx2.x1.b32 {{%r5}}, [%r2], 0; tcgen05.wait::ld.sync.aligned;
      st.global.b32 [%own], %r5; bar.sync 0; @%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r1, 32;)",
                                 value),
                     {.threads = 256, .first_store_wins = first_store_wins});
  };
  const Ran competing = storing("%r3");
  EXPECT_EQ(competing.end, End::Finished);
  EXPECT_NE(competing.competing_stores, "");
  EXPECT_EQ(competing.memory[1], 17);
  EXPECT_EQ(storing("%r3", true).memory[1], 1);
  EXPECT_EQ(storing("%r4").competing_stores, "");
  EXPECT_EQ(storing("%tid").end, End::Race);
}

TEST(Faults, NameTheThreadAndTheAddress) {
  const std::vector<std::tuple<std::string_view, End, std::string_view>> cases{
      {"ld.global.v2.b32 {%r0, %r1}, [%own];", End::MisalignedAddress, "thread 1 of block (0, 0, 0)"},
      {"st.global.b32 [%own+4000], 1;", End::IllegalAddress, "outside every allocation"},
      {"ld.shared.b32 %r0, [%smem+65536];", End::IllegalAddress, "shared memory at 0x10400"},
      {"ld.shared.b32 %r0, [%smem+-4];", End::IllegalAddress, "shared memory at 0x3fc"},
      {"mbarrier.arrive.shared.b64 _, [%smem];", End::IllegalInstruction, "is not initialized"},
      {"trap;", End::IllegalInstruction, "traps"},
      {"bar.sync 1, 64;", End::Deadlock, "at `bar.sync 1, 64`"},
      {"mbarrier.init.shared.b64 [%smem], 1; mbarrier.try_wait.parity.shared.b64 %p0, [%smem], 0;", End::Deadlock,
       "try_wait"},
      {"again: atom.global.acq_rel.add.u32 %r0, [%own], 1; bra again;", End::OutOfSteps, "is still running"},
      {"again: bra again;", End::OutOfSteps, "`bra again`"},
  };
  for (const auto& [lines, end, text] : cases) {
    const Ran ran = run_lines(lines, {.most_steps = 10000});
    EXPECT_EQ(ran.end, end) << lines;
    EXPECT_THAT(ran.text, HasSubstr(std::string(text)));
  }
}

TEST(Launches, ShowWhatWasNeverWritten) {
  constexpr std::string_view kShared = "ld.shared.b32 %r0, [%smem]; st.global.b32 [%own], %r0;";
  const Ran shared = run_lines(kShared);
  EXPECT_THAT(shared.uninitialized_shared, HasSubstr("ld.shared.b32"));
  EXPECT_EQ(shared.uninitialized_register, "");
  EXPECT_EQ(shared.memory[0], ~run_lines(kShared, {.flips_shared = true}).memory[0]);

  constexpr std::string_view kRegister = "setp.eq.b32 %p0, %tid, 0; @%p0 mov.b32 %r0, 1; st.global.b32 [%own], %r0;";
  const Ran ran = run_lines(kRegister);
  const Ran flipped = run_lines(kRegister, {.flips_registers = true});
  EXPECT_THAT(ran.uninitialized_register, HasSubstr("st.global.b32"));
  EXPECT_EQ(ran.memory[0], flipped.memory[0]);
  EXPECT_EQ(ran.memory[1], ~flipped.memory[1]);
}

TEST(Launches, LetABlockWaitForALaterOne) {
  const Ran ran = run_lines(R"(red.global.add.u32 [%base], 1;
    wait: ld.volatile.global.b32 %r0, [%base]; setp.lt.u32 %p0, %r0, 6400; @%p0 bra wait;)",
                            {.grid = {200, 1, 1}, .host_threads = 16});
  EXPECT_EQ(ran.end, End::Finished) << ran.text;
}

TEST(Launches, GiveTheSameOnSeveralThreads) {
  std::string lines =
      "mov.b32 %r5, 0; work: add.u32 %r5, %r5, 1; setp.lt.u32 %p5, %r5, 2000; @%p5 bra work;" + std::string(kLockedAdd);
  std::erase(lines, '|');
  const Launch launch{.grid = {10, 10, 1}, .threads = 64, .host_threads = 4};
  const Ran ran = run_lines(lines, launch);
  EXPECT_EQ(ran.text, "");
  EXPECT_THAT(std::vector(ran.memory.begin() + 1, ran.memory.begin() + 65), testing::Each(100));
  EXPECT_EQ(run_lines(lines + "setp.ge.u32 %p5, %ctaid.y, 9; @%p5 st.global.b32 [%base+4000], %ctaid.x;", launch).end,
            End::Race);
}

TEST(Launches, ShareATensorMapBetweenThreads) {
  std::string lines = with_tensor_map(
      fmt::format("{} mbarrier.try_wait.parity.shared.b64 %p1, [%r9], 0;"
                  "mov.b32 %r5, 0; work: add.u32 %r5, %r5, 1; setp.lt.u32 %p5, %r5, 2000; @%p5 bra work;",
                  kLoadBox));
  // The map then lies in the page that it describes.
  lines.replace(lines.find("2048"), 4, "512");
  EXPECT_EQ(run_lines(lines, {.grid = {200, 1, 1}, .host_threads = 2}).text, "");
}

TEST(Launches, RunOnlyTheClustersThatAreNamed) {
  const Ran ran = run_lines(
      "mad.lo.u32 %r0, %ctaid.y, 4, %ctaid.x; mad.wide.u32 %d0, %r0, 4, %base;"
      "st.global.b32 [%d0], 1;",
      {.grid = {4, 2, 1}, .cluster = {2, 1, 1}, .only_clusters = {1, 2}});
  EXPECT_THAT(std::span(ran.memory).first(8), ElementsAre(0, 0, 1, 1, 1, 1, 0, 0));
}

TEST(Launches, RunBackwardOnRequest) {
  // The first thread of each warp draws a ticket.
  constexpr std::string_view kLines = R"(setp.eq.b32 %p0, %laneid, 0; shr.u32 %r0, %tid, 5;
    mad.lo.u32 %r0, %ctaid.x, 2, %r0; mad.wide.u32 %d0, %r0, 4, %base;
    @%p0 atom.global.add.u32 %r1, [%base+64], 1; @%p0 st.global.b32 [%d0], %r1;)";
  const Ran forward = run_lines(kLines, {.grid = {2, 1, 1}, .threads = 64});
  const Ran backward = run_lines(kLines, {.grid = {2, 1, 1}, .threads = 64, .runs_backward = true});
  EXPECT_THAT(std::span(forward.memory).first(4), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(std::span(backward.memory).first(4), ElementsAre(3, 2, 1, 0));
}

constexpr std::string_view kGlobalRace = "st.global.b32 [%base], %ctaid.x;";
constexpr std::string_view kSharedRace = "ld.shared.b32 %r0, [%smem]; st.shared.b32 [%smem], 7;";

TEST(Launches, IgnoreRacesButNotFaultsOnRequest) {
  for (const std::string_view lines : {kGlobalRace, kSharedRace}) {
    EXPECT_EQ(run_lines(lines, {.grid = {2, 1, 1}, .threads = 64}).end, End::Race) << lines;
    EXPECT_EQ(run_lines(lines, {.grid = {2, 1, 1}, .threads = 64, .finds_races = false}).end, End::Finished) << lines;
  }
  EXPECT_EQ(run_lines("st.global.b32 [%own+4096], 1;", {.finds_races = false}).end, End::IllegalAddress);
}

TEST(Launches, GoOnAfterARaceInGlobalMemoryIfLenient) {
  const Launch launch{.grid = {3, 1, 1}, .threads = 64, .is_lenient = true};
  const Ran ran = run_lines(kGlobalRace, launch);
  EXPECT_EQ(ran.end, End::Finished);
  EXPECT_EQ(ran.memory[0], 2U);
  EXPECT_THAT(ran.global_races, ElementsAre(HasSubstr("st.global.b32")));
  EXPECT_EQ(run_lines(kSharedRace, launch).end, End::Race);
}

TEST(Launches, GoOnAfterAnAccessOutsideMemoryIfLenient) {
  const Ran ran = run_lines(R"(setp.eq.b32 %p0, %ctaid.x, 1; @%p0 st.global.b32 [%own+4096], 7;
    @%p0 ld.global.b32 %r0, [%own+4096]; @%p0 add.u32 %r0, %r0, 1; @%p0 st.global.b32 [%own], %r0;)",
                            {.grid = {3, 1, 1}, .is_lenient = true});
  EXPECT_EQ(ran.end, End::Finished);
  EXPECT_THAT(ran.stray_access, HasSubstr("st.global.b32 [%own+4096], 7"));
  EXPECT_EQ(ran.cluster, 1U);
  EXPECT_EQ(ran.memory[0], 1U);
}

TEST(Launches, OpenEachPageBeforeTheyTouchIt) {
  constexpr std::size_t kPageWords = Region::kPageBytes / 4;
  std::vector<Word> memory(4 * kPageWords);
  std::set<std::pair<std::size_t, bool>> opened;
  Region region{kFirstGlobalAddress, {reinterpret_cast<char*>(memory.data()), 4 * memory.size()}};
  region.open_page = [&](std::size_t page, bool writes) {
    if (opened.emplace(page, writes).second && !writes)
      std::ranges::fill(std::span(memory).subspan(page * kPageWords, kPageWords), static_cast<Word>(page + 10));
  };
  // Half of the warp reads the end of page 0, and half the start of page 1.
  const Kernel kernel(module_text("ld.global.b32 %r0, [%own+65472]; st.global.b32 [%own+196608], %r0;"), "kernel");
  const std::string address(reinterpret_cast<const char*>(&kFirstGlobalAddress), sizeof kFirstGlobalAddress);
  EXPECT_EQ(kernel.run({.arguments = {address}, .memory = {region}}).text, "");
  EXPECT_THAT(opened, ElementsAre(Pair(0, false), Pair(1, false), Pair(3, true)));
  EXPECT_THAT(std::span(memory).subspan(3 * kPageWords + 15, 2), ElementsAre(10, 11));
}

TEST(Launches, CanBeCancelled) {
  const std::atomic<bool> cancelled = true;
  EXPECT_THROW(run_lines("again: bra again;", {.cancelled = &cancelled}), Cancelled);
}

}  // namespace
}  // namespace tridiff::ptx
