// From the records of a script's two runs to the verdict, with a GPU's timings.
#include <gmock/gmock.h>

#include "harness/gate/own_findings.h"
#include "reports/store/conclusion.h"
#include "reports/summary/gate.h"
#include "support/files.h"
#include "support/json.h"

namespace tridiff {
namespace {

using testing::HasSubstr;
using Kind = LaunchVerdict::Kind;
using Same = BitsChange::Kind;
using Speed = Timing::Speed;

class AnyGpu final : public Backend {
 public:
  std::string_view name() const override { return "cuda"; }
  std::optional<Device> device() override { return Device{"stand-in", 90, "no driver"}; }
  std::vector<Outcome> run(const Job& /*job*/) override { return {}; }
};

RecordedLaunch launch_of(Kind kind, const std::string& code, const std::string& kernel = "scale") {
  RecordedLaunch launch{
      .kernel = kernel, .test = "", .shapes = "64 fp32", .verdict = {kind, "secret_line"}, .count = 1};
  if (!code.empty()) launch.code = std::make_shared<RecordedKernel>(RecordedKernel{{}, {code}, {}});
  return launch;
}

std::optional<Change> change_of(Kind before, Kind now, Same bits, const std::string& code = "new") {
  const std::vector baseline{launch_of(before, "old")};
  std::vector candidate{launch_of(now, code)};
  candidate[0].counterpart = 0;
  candidate[0].bits.kind = bits;
  return pair_launches("train.py", {baseline, candidate}).at(0).row.change;
}

TEST(OwnLaunches, ALaunchThatIsNotRightPassesOnlyWithTheSameCodeOrBits) {
  EXPECT_EQ(change_of(Kind::Right, Kind::Right, Same::Changed), std::nullopt);
  EXPECT_EQ(change_of(Kind::Compiler, Kind::Right, Same::Changed), Change::Fixed);
  EXPECT_EQ(change_of(Kind::Right, Kind::Compiler, Same::Changed), Change::Regression);
  EXPECT_EQ(change_of(Kind::Right, Kind::Compiler, Same::Same), Change::Regression);
  EXPECT_EQ(change_of(Kind::Right, Kind::Kernel, Same::Same), Change::Regression);
  EXPECT_EQ(change_of(Kind::Right, Kind::Compiler, Same::NotCompared, "old"), Change::Both);
  EXPECT_EQ(change_of(Kind::Kernel, Kind::Kernel, Same::Same), Change::Both);
  EXPECT_EQ(change_of(Kind::NotJudged, Kind::NotJudged, Same::Same), std::nullopt);
  for (const Same bits : {Same::Changed, Same::Vary, Same::NotCompared}) {
    EXPECT_EQ(change_of(Kind::Compiler, Kind::Compiler, bits), Change::Undecided);
    EXPECT_EQ(change_of(Kind::NotJudged, Kind::Compiler, bits), Change::Undecided);
    EXPECT_EQ(change_of(Kind::Right, Kind::NotJudged, bits), Change::Undecided);
  }
}

TEST(OwnLaunches, ACrashOfOneCompilerIsComparedWithTheKernelsOtherLaunches) {
  const std::vector right{launch_of(Kind::Right, "code")};
  const std::vector crash{launch_of(Kind::Compiler, "")};
  EXPECT_EQ(pair_launches("", {right, crash}).at(0).row.change, Change::Regression);
  EXPECT_EQ(pair_launches("", {crash, right}).at(1).row.change, Change::Fixed);
  EXPECT_EQ(pair_launches("", {std::span<const RecordedLaunch>(), crash}).at(0).row.change, Change::Undecided);
}

class OwnKernels : public testing::Test {
 protected:
  OwnKernels() {
    for (int n = 0; n < 30; ++n) {
      baseline_.push_back(launch_of(Kind::Right, "old", fmt::format("kernel<{}>|", n)));
      RecordedLaunch& launch = candidate_.emplace_back(launch_of(Kind::Right, "new", baseline_.back().kernel));
      launch.counterpart = n;
      launch.timing = {Speed::NoSlower, "", {1e-4, 1e-4}, 1, 0.99, 1.01};
    }
  }

  StoredCampaign gate() {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(std::make_unique<AnyGpu>());
    const Testbed testbed({{}, "python"}, {90}, 1, std::move(backends));
    ScriptResults results;
    results.done = 1;
    add_own_kernels(pair_launches("train.py", {baseline_, candidate_}), {&testbed, &testbed}, {}, results);
    StoredCampaign campaign{.setup = {.command = CommandName::Gate, .target = "sm_90"}, .gate = GateRecord()};
    Changes changes;
    results.add_to(campaign, changes);
    Store(folder_.path()).commit(campaign, changes);
    return campaign;
  }

  const ScratchDir folder_;
  std::vector<RecordedLaunch> baseline_;
  std::vector<RecordedLaunch> candidate_;
};

TEST_F(OwnKernels, ASlowerKernelFailsAndComesFirstInEveryForm) {
  EXPECT_EQ(conclude(gate()).status(), ExitStatus::Pass);
  candidate_[25].timing = {Speed::Slower, "", {1e-4, 1.15e-4}, 1.15, 1.14, 1.16};
  const StoredCampaign campaign = gate();
  EXPECT_EQ(conclude(campaign).status(), ExitStatus::Fail);
  EXPECT_THAT(gate_text(campaign),
              testing::ContainsRegex("time \\(us\\)[^\n]*\n  kernel<25>[^\n]* 115.0 \\(\\+15%\\) SLOWER"));
  EXPECT_THAT(gate_markdown(campaign), HasSubstr("---|\n| kernel\\<25\\>\\| |"));
  const std::string page = gate_page(campaign);
  EXPECT_THAT(page, HasSubstr("<g class='bad'>"));
  EXPECT_THAT(page, testing::Not(HasSubstr("kernel<2")));
  write_verdict(campaign, folder_.path());
  const StoredCampaign stored = Store(folder_.path()).database().campaign(campaign.id);
  for (const StoredCampaign& again : {read_verdict(folder_.path()), stored})
    EXPECT_EQ(Json::parse(gate_json(again))["own_kernels"], Json::parse(gate_json(campaign))["own_kernels"]);
  EXPECT_EQ(stored.summary.findings.at(0).difference, campaign.summary.findings.at(0).difference);
}

TEST_F(OwnKernels, AChangeThatAGpuCannotShowHasNoPercentageAndDoesNotComeFirst) {
  candidate_[3].timing = {Speed::NoSlower, "", {4.5e-6, 5e-6}, 1.11, 1.05, 1.2};
  candidate_[25].timing = {Speed::NoSlower, "", {1e-4, 1.05e-4}, 1.05, 1.04, 1.06};
  const std::string text = gate_text(gate());
  EXPECT_THAT(text, testing::ContainsRegex("time \\(us\\)[^\n]*\n  kernel<25>[^\n]* 105.0 \\(\\+5%\\)"));
  EXPECT_THAT(text, testing::AllOf(HasSubstr("4.5 -> 5.0"), testing::Not(HasSubstr("11%"))));
}

TEST_F(OwnKernels, ThePrintedWaiverCoversOnlyThatSlowdown) {
  candidate_[3].timing = {Speed::Slower, "", {1e-4, 1.15e-4}, 1.15, 1.14, 1.16};
  const Finding finding = gate().summary.findings.at(0);
  write_file(folder_.path() / "w.json", fmt::format(R"({{"format": "tridiff-waivers", "version": 1, "waivers": [{}]}})",
                                                    waiver_entry(finding, "sm_90")));
  const Waiver waiver = load_waivers(folder_.path() / "w.json", {}).at(0);
  EXPECT_TRUE(waiver.covers(finding, "sm_90"));
  EXPECT_FALSE(waiver.covers(finding, "sm_100"));
  Finding other = finding;
  other.difference->slower_by = 25;
  EXPECT_FALSE(waiver.covers(other, "sm_90"));
  other = finding;
  other.difference->kernel = "another";
  EXPECT_FALSE(waiver.covers(other, "sm_90"));
  other = finding;
  other.former_ids = {std::exchange(other.id, "a-bug-that-looks-alike")};
  EXPECT_FALSE(waiver.covers(other, "sm_90"));
}

TEST_F(OwnKernels, WhatCouldNotBeTimedNeitherPassesNorFails) {
  candidate_[3].timing = {Speed::CouldNotTell, "the GPU is noisy"};
  candidate_[4].counterpart.reset();
  candidate_[4].timing = {};
  const Conclusion conclusion = conclude(gate());
  EXPECT_EQ(conclusion.status(), ExitStatus::CouldNotTest);
  EXPECT_THAT(conclusion.obstacles, testing::ElementsAre(HasSubstr("noisy"), HasSubstr("the same shapes")));
}

TEST_F(OwnKernels, TheReasonForAWrongLaunchStaysInItsFolder) {
  candidate_[3].verdict.kind = Kind::Compiler;
  const StoredCampaign campaign = gate();
  EXPECT_EQ(conclude(campaign).status(), ExitStatus::Fail);
  EXPECT_THAT(gate_json(campaign) + gate_page(campaign) + gate_junit(campaign), testing::Not(HasSubstr("secret_line")));
  EXPECT_THAT(read_files(campaign.summary.findings.at(0).dir).at("launches.txt"), HasSubstr("secret_line"));
}

}  // namespace
}  // namespace tridiff
