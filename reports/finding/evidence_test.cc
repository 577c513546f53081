// From a launch's wrong memory, through a finding's folder, to what a report shows of it.
#include "reports/finding/evidence.h"

#include <gmock/gmock.h>

#include "backends/core/image.h"
#include "kernel/case_file/case_file.h"
#include "kernel/testing.h"
#include "oracles/judge.h"
#include "reports/finding/folder.h"
#include "support/files.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;
using Rows = std::vector<std::string>;

class Evidence : public testing::Test {
 protected:
  fs::path dir() const { return scratch_.path(); }

  // The device leaves `output` in the last buffer, and the interpreter gets the first wrong element right.
  StoredEvidence shown(std::string_view program, const std::vector<Bits>& output) const {
    const Case c = sketch(program);
    std::string image = ImageLayout(c).image(0);
    ImageLayout(c).write(image, c.buffers.size() - 1, output);
    const Failure failure = judge_memory(c, 0, expect(c, 0), image).value();
    const FailingCase failing{
        c, failure, "cuda", {{"cuda", failure.mismatch->actual}, {"interpreter", failure.mismatch->expected.lo}}};
    for (const auto& [name, text] : failure_files(failing)) write_file(dir() / name, text);
    return load_evidence(dir()).value();
  }

 private:
  ScratchDir scratch_;
};

TEST_F(Evidence, TheMapHasTheShapeOfTheTileAndNotTheOrderOfMemory) {
  const StoredEvidence stored = shown(
      "at = tile int32 0 2 4 6 1 3 5 7; p = output int8 8; a = reshape at shape=[2,4]; q = addptr p a;"
      "on = lt a 7; store q 5:int8 on",
      {5, 5, 9, 5, 5, 9, 5, kMarker});
  EXPECT_EQ(stored.map->shape, (Shape{2, 4}));
  EXPECT_EQ(stored.map->rows, (Rows{".x..", "..x "}));
  EXPECT_EQ(stored.map->wrong, 2);
}

TEST_F(Evidence, AStrayWriteIsMappedInItsBuffer) {
  const StoredEvidence stored = shown("p = output int8 4; store p 5:int8", {5, kMarker, 0, kMarker});
  EXPECT_EQ(stored.map->shape, Shape{});
  EXPECT_EQ(stored.map->rows, Rows{". x "});
}

TEST_F(Evidence, OneWrongElementShowsInALargeTile) {
  std::vector<Bits> output(1 << 16, 5);
  output.back() = 6;
  const TileMap map =
      shown("p = output int8 65536; a = arange start=0 shape=[65536]; q = addptr p a; store q 5:int8", output)
          .map.value();
  EXPECT_EQ(std::pair(map.cell_height, map.cell_width), (std::pair<std::int64_t, std::int64_t>(2, 2)));
  EXPECT_EQ(map.rows.front(), std::string(128, '.'));
  EXPECT_EQ(map.rows.back(), std::string(127, '.') + "x");
}

TEST_F(Evidence, EveryVersionGivesTheSameElement) {
  for (const int version : {1, 2}) {
    const std::string file = fmt::format(TRIDIFF_SOURCE_DIR "/reports/finding/samples/evidence-{}.json", version);
    const StoredEvidence stored = parse_evidence(read_file(file, 1 << 20), "");
    EXPECT_EQ(stored.rule, "Every element must hold a result that the language allows.");
    EXPECT_EQ(stored.map.value().rows, Rows{".x"});
    const auto& [place, dtype, allowed, nearest, results] = stored.element.value();
    EXPECT_EQ(place, "Element 1 of the buffer of out0 (fp16), in input set 0; 1 element wrong");
    EXPECT_EQ(std::tuple(dtype, allowed, nearest),
              std::tuple(DType::F16, "0xbc04 (-1.00390625) to 0xbc00 (-1.0)", 0xbc04));
    ASSERT_EQ(results.size(), 2);
    EXPECT_EQ(std::tuple(results[0].backend, results[0].bits, results[0].wrong), std::tuple("cuda", 0xbc07, true));
    EXPECT_FALSE(results[1].wrong);
  }
}

TEST_F(Evidence, ACrashLogIsNeverTakenForAnElement) {
  const std::string rule = "Element 0 of the buffer of out0 (no type):\n  model 0x1";
  const FailingCase crash{sketch("a = tile int8 2; result a"), {.rule = rule, .log = "LLVM ERROR: x\n"}, "cuda"};
  EXPECT_EQ(parse_evidence(evidence_json(crash), "").rule, rule + "\nLLVM ERROR: x");
}

TEST_F(Evidence, EvidenceOfAnotherCaseSaysSo) {
  EXPECT_FALSE(shown("a = tile int8 1 2; result a", {1, 3}).outdated);
  save_case(sketch("a = tile int8 2; result a"), dir() / "case.json");
  EXPECT_TRUE(load_evidence(dir())->outdated);
}

TEST_F(Evidence, AMissedNanIsComparedWithOneThatHasItsFraction) {
  const StoredEvidence stored = shown("a = tile fp16 0x7e00; b = fadd a a; result b", {0x4321});
  EXPECT_EQ(stored.element->nearest, 0x7f21);
}

TEST(Issue, GivesOnlyThePtxasCommandThatTritonRan) {
  FindingReport report;
  report.failing.c = sketch("a = tile int8 2; result a");
  report.finding.blame = {"goes away without", "It <b>passes</b>.", Blame::Stage::Ptxas};
  const ScratchDir dumps;
  const auto issue = [&] { return finding_files(report, dumps.path()).at("issue.md"); };
  EXPECT_THAT(issue(), testing::HasSubstr(R"(It \<b\>passes\</b\>.)"));
  EXPECT_THAT(issue(), testing::Not(testing::HasSubstr("\nptxas")));
  write_file(dumps.path() / "kernel.ptxas", "ptxas-blackwell --regAllocOptLevel=2 ir/kernel.ptx\n");
  EXPECT_THAT(issue(), testing::HasSubstr("\nptxas-blackwell --regAllocOptLevel=2 ir/kernel.ptx -o default.cubin\n"));
}

}  // namespace
}  // namespace tridiff
