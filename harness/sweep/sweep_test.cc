#include "harness/sweep/sweep.h"

#include <gmock/gmock.h>

#include "backends/core/image.h"
#include "fuzzers/sweep/sweep.h"
#include "harness/testing.h"
#include "kernel/case_file/case_file.h"
#include "support/json.h"

namespace tridiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Status = SweepCell::Status;

Backend* interpreter() { return host_testbed().find("interpreter"); }

Operation operation_named(std::string_view name) {
  for (const Operation& operation : sweep_operations()) {
    if (operation.name() == name) return operation;
  }
  throw BadInput("no operation '{}'", name);
}

std::map<std::string_view, std::int64_t> kinds_in(const SweepCell& cell) {
  std::map<std::string_view, std::int64_t> counts;
  for (const ErrorGroup& group : cell.errors) counts[name_of(group.kind)] = group.count;
  return counts;
}

// The real interpreter, with one bit flipped in the last buffer of some of its launches. Any switch mends that.
class Tampered final : public Backend {
 public:
  using Where = std::function<std::optional<std::size_t>(const Case&)>;
  Tampered(std::string_view name, Where where) : name_(name), where_(std::move(where)) {}

  std::string_view name() const override { return name_; }
  std::vector<Outcome> run(const Job& job) override {
    std::vector<Outcome> outcomes = interpreter()->run(job);
    if (const std::optional<std::size_t> index = job.switches.environment.empty() ? where_(job.c) : std::nullopt) {
      const auto size = static_cast<std::size_t>(size_of(job.c.buffers.back().dtype));
      outcomes.front().image.at(ImageLayout(job.c).start(job.c.buffers.size() - 1) + *index * size) ^= 1;
    }
    return outcomes;
  }

 private:
  std::string_view name_;
  Where where_;
};

SweptRow sweep_row(const Operation& operation, std::vector<Backend*> backends, const ActiveIssues& known = {}) {
  return Sweeper(host_testbed(), std::move(backends), known, {operation}).sweep(operation);
}

TEST(Sweep, TheInterpretersMathIsWithinItsBoundsOrCountedAsLacking) {
  for (const Operation& operation : select_operations({"math", "custom"}, {"fp32", "int32"})) {
    const bool lacking = !operation.op->needs.empty();
    if (lacking && operation.op->family == Family::Math && operation.name() != "libdevice.tanh fp32") continue;
    EXPECT_EQ(sweep_row(operation, {interpreter()}).row.cells.at(0).status,
              lacking ? Status::Unsupported : Status::Right)
        << operation.name();
  }
}

TEST(Sweep, SelectsByOpAndType) {
  std::vector<std::string> names;
  for (const Operation& operation : select_operations({"fneg", "add"}, {"fp8e5", "uint8"})) {
    names.push_back(operation.name());
  }
  EXPECT_THAT(names, ElementsAre("add uint8", "add wrap uint8", "fneg fp8e5", "fneg via fp16 fp8e5"));
  EXPECT_THROW(select_operations({"load"}, {}), BadInput);
  EXPECT_THROW(select_operations({}, {"float"}), BadInput);
  EXPECT_THROW(select_operations({"fadd"}, {"int8"}), BadInput);
}

TEST(Sweep, ReportsAndStoresWhatTheInterpreterGetsWrong) {
  const ScratchDir out;
  SweepSettings settings{.operations = {}, .backends = {interpreter()}};
  for (const char* name : {"cast fp16 to fp8e4nv", "fneg fp32", "div int8", "div uint8", "cast fp64 to fp8e5"}) {
    settings.operations.push_back(operation_named(name));
  }
  Store store(out.path());
  const auto [campaign, report] = run_sweep(host_testbed(), store, settings);

  const std::map<std::string_view, std::int64_t> narrowing{
      {"tie", 118}, {"lost carry", 896}, {"saturation", 12930}, {"subnormal", 6512}, {"NaN", 1790}};
  EXPECT_EQ(kinds_in(report.rows[0].cells[0]), narrowing);
  EXPECT_EQ(report.rows[2].inputs, 256 * 255 - 1);
  EXPECT_EQ(report.rows[4].cells[0].status, Status::Crash);
  ASSERT_EQ(campaign.summary.new_findings(), 3);
  for (const Finding& finding : campaign.summary.findings) {
    const Case c = load_case(finding.dir / "case.json");
    EXPECT_EQ(count_statements(c.program), 3);
    EXPECT_EQ(finding.blame.value().culprit, "interpreter");
    EXPECT_TRUE(std::filesystem::exists(finding.dir / "repro.py"));
    EXPECT_EQ(try_case(*interpreter(), {c, {0}}, expect_all(c)).failure.value().kind, finding.kind);
  }

  const std::string text = sweep_text(report, campaign);
  EXPECT_THAT(text, HasSubstr("1 signed zero\n      0x00000000 (0.0) gives 0x00000000 (0.0), not 0x80000000 (-0.0)"));
  EXPECT_THAT(text, ::testing::ContainsRegex("\ndiv int8 uint8 +right\n"));
  EXPECT_THAT(text, HasSubstr("Nothing ran on a device."));
  const Json json = Json::parse(campaign.table);
  EXPECT_EQ(json.at("findings").at(2).at("title"), "fneg fp32: signed zero");
  EXPECT_EQ(json.at("exact_share"), 1.0);
  EXPECT_EQ(
      json.at("rows").at(0).at("cells").at("interpreter").at("errors").at(0).at("example").at("actual").at("value"),
      "1.125");
}

TEST(Sweep, ListsWhatABackendDoesNotOffer) {
  const auto statuses = [&](std::string_view name) {
    const SweepRow row = sweep_row(operation_named(name), {host_testbed().find("cuda-compile"), interpreter()}).row;
    return std::pair(row.cells[0].status, row.cells[1].status);
  };
  EXPECT_EQ(statuses("fneg fp8e4nv"), std::pair(Status::Unsupported, Status::Wrong));
  EXPECT_EQ(statuses("fabs via fp16 fp8e4nv"), std::pair(Status::Compiled, Status::Right));
  EXPECT_EQ(statuses("cast fp32 to fp8e4b8"), std::pair(Status::Unsupported, Status::Unsupported));
  // The interpreter has no tile of it, but reads a scalar, and takes its NaN for a number.
  EXPECT_EQ(statuses("cast fp8e4b8 to fp32"), std::pair(Status::Unsupported, Status::Wrong));
}

TEST(Sweep, AKnownErrorHidesNoOtherKind) {
  const Operation operation = operation_named("cast fp8e5 to bf16");
  const auto has_nan = [](const Case& c) { return is_nan(DType::E5M2, c.inputs[0].buffers[0].at(0)); };
  const auto issue_for = [](const std::string& kind) {
    return ActiveIssues::Issue{"interpreter",
                               {.id = kind, .title = kind, .patterns = {{{"op:cast", kind + ":0"}}}},
                               {.id = kind, .title = kind, .backend = {}, .known = true}};
  };
  const SweptRow swept = sweep_row(operation, {interpreter()}, {{issue_for("infinite")}});
  EXPECT_THAT(swept.row.cells[0].known, IsEmpty());
  EXPECT_EQ(swept.row.cells[0].errors.at(0).kind, ErrorKind::Nan);
  EXPECT_TRUE(has_nan(swept.failures[0].value().failing.c));

  const ActiveIssues both{{issue_for("infinite"), issue_for("nan")}};
  EXPECT_THAT(sweep_row(operation, {interpreter()}, both).row.cells[0].known, ElementsAre("infinite", "nan"));
}

TEST(Sweep, FindsAFaultOfOneWidthAmongTheRepeatedInputs) {
  Tampered backend("cuda-compile", [](const Case& c) -> std::optional<std::size_t> {
    if (c.buffers[0].size != c.grid[0] * 128) return {};
    return c.buffers[0].size - 1;
  });
  const SweptRow swept = sweep_row(operation_named("not int8"), {&backend});
  const SweepCell& cell = swept.row.cells[0];
  EXPECT_THAT(cell.only_at, ElementsAre(4));
  EXPECT_EQ(cell.errors.at(0).example.actual, cell.errors.at(0).example.expected.lo ^ 1);
  EXPECT_EQ(swept.failures[0].value().failing.c.buffers[0].size, 128);
}

// Digests, on the interpreter and on a few blocks.
SweepRow exhaust(Backend* backend, std::string_view name, Bits first_pattern) {
  const Blocks blocks{static_cast<std::int64_t>(first_pattern >> kBlockBits), 16};
  return Sweeper(host_testbed(), {backend}, {}, {}).exhaust(operation_named(name), blocks, true).row;
}

TEST(Exhaustive, PassesARightConversionAtItsTiesAndEnds) {
  for (const Bits first : {0x477f8000U, 0x7f7f8000U, 0x7fff8000U, 0xb2ff8000U}) {
    const SweepRow row = exhaust(interpreter(), "cast fp32 to fp16", first);
    EXPECT_EQ(row.cells[0].status, Status::Right) << first;
    EXPECT_EQ(row.inputs, 16 * kBlockSize);
  }
}

TEST(Exhaustive, FindsOneWrongInputAmongManyRightOnes) {
  // 1.0625 is the one tie in reach.
  const SweepCell cell = exhaust(interpreter(), "cast fp32 to fp8e4nv", 0x3f878000).cells[0];
  EXPECT_EQ(cell.wrong_blocks, 1);
  EXPECT_EQ(kinds_in(cell), (std::map<std::string_view, std::int64_t>{{"tie", 1}}));
  EXPECT_EQ(cell.errors.at(0).example.input[0], 0x3f880000);
}

TEST(Exhaustive, ReportsAWrongDigestThatLoadedInputsDoNotShow) {
  Tampered backend("cuda-compile",
                   [](const Case& c) { return c.buffers.size() == 3 ? std::optional<std::size_t>(5) : std::nullopt; });
  const SweepCell cell = exhaust(&backend, "cast fp32 to fp16", 0x3f800000).cells[0];
  EXPECT_EQ(cell.status, Status::Wrong);
  EXPECT_EQ(cell.wrong_blocks, 1);
}

TEST(Exhaustive, MatchesSuchADigestAgainstTheKnownIssues) {
  const KnownIssue issue = KnownIssue::load(TRIDIFF_SOURCE_DIR "/corpus/known/ptxas-fp8-pairs");
  const ActiveIssues known{.issues = {{"cuda", issue.cause, finding_of(issue, "cuda-sim")}}};
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<Tampered>("cuda-sim", [](const Case& c) {
    const bool is_digest = c.buffers.size() == 3 && c.note.starts_with("exhaustive");
    return is_digest ? std::optional<std::size_t>(0) : std::nullopt;
  }));
  const Testbed testbed(host_testbed().toolchain(), host_testbed().arch(), 1, std::move(backends));
  const Sweeper sweeper(testbed, {testbed.find("cuda-sim")}, known, {});
  const auto claimants = [&](std::string_view name) {
    const SweepCell cell = sweeper.exhaust(operation_named(name), {0x3f800000 >> kBlockBits, 2}, true).row.cells[0];
    EXPECT_EQ(cell.status, Status::Wrong);
    return cell.known;
  };
  EXPECT_THAT(claimants("cast fp32 to fp8e4nv"), ElementsAre("ptxas-fp8-pairs"));
  EXPECT_THAT(claimants("cast fp32 to fp16"), IsEmpty());
}

TEST(Exhaustive, ItsKernelsCompile) {
  for (const char* name : {"cast fp32 to fp8e4nv", "cast rtz fp32 to fp8e5", "cast fp32 to bf16"}) {
    const Case c = digest_case(operation_named(name), {});
    EXPECT_EQ(host_testbed().find("cuda-compile")->run({c, {0}}).at(0).status, Outcome::Status::Compiled) << name;
  }
}

TEST(Exhaustive, NeedsADevice) {
  const ScratchDir out;
  const SweepSettings settings{select_operations({"cast"}, {"fp32"}), {interpreter()}, true};
  Store store(out.path());
  EXPECT_THROW(run_sweep(host_testbed(), store, settings), CannotTest);
}

}  // namespace
}  // namespace tridiff
