// From a launch's wrong memory, through a finding's folder, to what a report shows of it.
#include "reports/finding/evidence.h"

#include <gtest/gtest.h>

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

class Exhibits : public testing::Test {
 protected:
  fs::path dir() const { return scratch_.path(); }

  // The device leaves `output` in the last buffer, and the interpreter gets the first wrong element right.
  StoredEvidence shown(std::string_view program, const std::vector<Bits>& output) const {
    const Case c = sketch(program);
    std::string image = ImageLayout(c).image(0);
    ImageLayout(c).write(image, c.buffers.size() - 1, output);
    const Failure failure = judge_memory(c, 0, expect(c, 0), image).value();
    const FailingCase evidence{
        c, failure, "cuda", {{"cuda", failure.mismatch->actual}, {"interpreter", failure.mismatch->expected.lo}}};
    for (const auto& [name, text] : finding_files({evidence, {}, {}, "H100", {90}}, {})) write_file(dir() / name, text);
    return load_evidence(dir()).value();
  }

 private:
  ScratchDir scratch_;
};

TEST_F(Exhibits, TheMapHasTheShapeOfTheTileAndNotTheOrderOfMemory) {
  const StoredEvidence exhibit = shown(
      "at = tile int32 0 2 4 6 1 3 5 7; p = output int8 8; a = reshape at shape=[2,4]; q = addptr p a;"
      "on = lt a 7; store q 5:int8 on",
      {5, 5, 9, 5, 5, 9, 5, kMarker});
  EXPECT_EQ(exhibit.map->shape, (Shape{2, 4}));
  EXPECT_EQ(exhibit.map->rows, (Rows{".x..", "..x "}));
  EXPECT_EQ(exhibit.map->wrong, 2);
}

TEST_F(Exhibits, AStrayWriteIsMappedInItsBuffer) {
  const StoredEvidence exhibit = shown("p = output int8 4; store p 5:int8", {5, kMarker, 0, kMarker});
  EXPECT_EQ(exhibit.map->shape, Shape{});
  EXPECT_EQ(exhibit.map->rows, Rows{". x "});
}

TEST_F(Exhibits, OneWrongElementShowsInALargeTile) {
  std::vector<Bits> output(1 << 16, 5);
  output.back() = 6;
  const TileMap map =
      shown("p = output int8 65536; a = arange start=0 shape=[65536]; q = addptr p a; store q 5:int8", output)
          .map.value();
  EXPECT_EQ(std::pair(map.cell_height, map.cell_width), (std::pair<std::int64_t, std::int64_t>(2, 2)));
  EXPECT_EQ(map.rows.front(), std::string(128, '.'));
  EXPECT_EQ(map.rows.back(), std::string(127, '.') + "x");
}

TEST_F(Exhibits, AFolderWithoutEvidenceGivesTheBitsThatItsIssueQuotes) {
  shown("a = tile fp32 1 2; result a", {0x3f800000, 0x40000001});
  for (const bool has_map : {true, false}) {
    const StoredEvidence exhibit = load_evidence(dir()).value();
    EXPECT_EQ(exhibit.map.has_value(), has_map);
    EXPECT_EQ(exhibit.rule, "Every element must hold a result that the language allows.");
    const WrongElement& element = exhibit.element.value();
    EXPECT_EQ(element.dtype, DType::F32);
    EXPECT_EQ(element.nearest, 0x40000000);
    ASSERT_EQ(element.results.size(), 2);
    EXPECT_EQ(std::tuple(element.results[0].backend, element.results[0].bits, element.results[0].wrong),
              std::tuple("cuda", 0x40000001, true));
    EXPECT_FALSE(element.results[1].wrong);
    fs::remove(dir() / "evidence.json");
  }
}

TEST_F(Exhibits, EvidenceOfAnotherCaseSaysSo) {
  EXPECT_FALSE(shown("a = tile int8 1 2; result a", {1, 3}).outdated);
  save_case(sketch("a = tile int8 2; result a"), dir() / "case.json");
  EXPECT_TRUE(load_evidence(dir())->outdated);
}

TEST_F(Exhibits, AMissedNanIsComparedWithOneThatHasItsFraction) {
  const StoredEvidence exhibit = shown("a = tile fp16 0x7e00; b = fadd a a; result b", {0x4321});
  EXPECT_EQ(exhibit.element->nearest, 0x7f21);
}

TEST_F(Exhibits, AMissedRangeIsComparedWithItsNearerEnd) {
  const std::string text =
      "Rule.\nElement 0 of the buffer of out0 (fp16), in input set 0; 1 element wrong:\n"
      "  model        0xbc04 (-1.004) to 0xbc00 (-1.0)\n";
  EXPECT_EQ(parse_explanation(text + "  cuda         0xbc07 (-1.007)  wrong\n").element->nearest, 0xbc04);
  EXPECT_EQ(parse_explanation(text + "  cuda         0x0000 (0.0)  wrong\n").element->nearest, 0xbc00);
}

}  // namespace
}  // namespace tridiff
