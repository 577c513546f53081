// That no campaign passes without evidence.
#include "reports/store/conclusion.h"

#include <gtest/gtest.h>

#include <functional>

#include "reports/store/record_json.h"

namespace tridiff {
namespace {

using Edit = std::function<void(StoredCampaign&)>;

// Of a finished campaign that judged its 100 cases, after the edit and a trip through JSON.
ExitStatus status_after(CommandName command, const Edit& edit) {
  StoredCampaign campaign{.setup = {command}};
  campaign.summary.cases = campaign.summary.judged = 100;
  if (command == CommandName::Gate) campaign.gate.emplace();
  edit(campaign);
  StoredCampaign stored{.setup = {command}, .finished = campaign.finished};
  read_details(details_json(campaign), stored);
  for (const Finding& finding : campaign.summary.findings)
    stored.summary.findings.push_back(parse_finding(finding_json(finding)));
  EXPECT_EQ(stored.summary.findings, campaign.summary.findings);
  EXPECT_EQ(conclude(stored).status(), conclude(campaign).status());
  return conclude(campaign).status();
}

Edit with_finding(bool known, const std::optional<Difference>& difference = {}) {
  return [=](StoredCampaign& campaign) {
    campaign.summary.findings.push_back(
        {.id = "id", .title = "", .backend = "cuda", .known = known, .difference = difference});
  };
}

TEST(Conclusion, NeedsEvidenceOfEveryCommand) {
  const std::vector<Edit> doubts{[](StoredCampaign& c) { c.finished = false; },
                                 [](StoredCampaign& c) { c.summary.judged = 0; },
                                 [](StoredCampaign& c) { c.summary.unconfirmed = 1; },
                                 [](StoredCampaign& c) { c.summary.obstacles = {"The disk is full."}; }};
  for (const CommandName command : {CommandName::Fuzz, CommandName::Sweep, CommandName::Run, CommandName::Gate}) {
    EXPECT_EQ(status_after(command, [](StoredCampaign&) {}), ExitStatus::Pass);
    for (const Edit& doubt : doubts) EXPECT_EQ(status_after(command, doubt), ExitStatus::CouldNotTest);
  }
}

TEST(Conclusion, AKnownIssueFailsOnlyRun) {
  EXPECT_EQ(status_after(CommandName::Fuzz, with_finding(false)), ExitStatus::Fail);
  EXPECT_EQ(status_after(CommandName::Fuzz, with_finding(true)), ExitStatus::Pass);
  EXPECT_EQ(status_after(CommandName::Run, with_finding(true)), ExitStatus::Fail);
}

TEST(Conclusion, AGateGoesByWhatChanged) {
  const auto status = [](bool known, const Difference& difference) {
    return status_after(CommandName::Gate, with_finding(known, difference));
  };
  EXPECT_EQ(status(true, {Change::Regression}), ExitStatus::Fail);
  EXPECT_EQ(status(false, {.change = Change::Regression, .waiver = Waiver{"id", "accepted"}}), ExitStatus::Pass);
  EXPECT_EQ(status(false, {Change::Both}), ExitStatus::Pass);
  EXPECT_EQ(status(false, {Change::Undecided}), ExitStatus::CouldNotTest);
  EXPECT_EQ(status(true, {Change::Undecided}), ExitStatus::Pass);
  EXPECT_EQ(status(true, {Change::Undecided, {Tally{0, 150}, Tally{1, 150}}}), ExitStatus::CouldNotTest);
}

TEST(Conclusion, ADeviceThatSkipsMostCasesIsNoPass) {
  const auto skips = [](std::int64_t count) -> Edit {
    return [=](StoredCampaign& campaign) { campaign.summary.by_backend["cuda"] = {100 - count, count}; };
  };
  EXPECT_EQ(status_after(CommandName::Fuzz, skips(30)), ExitStatus::Pass);
  EXPECT_EQ(status_after(CommandName::Fuzz, skips(70)), ExitStatus::CouldNotTest);
}

TEST(Conclusion, ANightNeedsAllItsShards) {
  StoredCampaign first{.shards = {1}, .shard_count = 2};
  first.summary.judged = 1;
  StoredCampaign second = first;
  second.shards = {2};
  EXPECT_EQ(conclude(first).status(), ExitStatus::Pass);
  EXPECT_EQ(conclude(std::array<const StoredCampaign*, 1>{&first}).status(), ExitStatus::CouldNotTest);
  EXPECT_EQ(conclude(std::array<const StoredCampaign*, 2>{&first, &second}).status(), ExitStatus::Pass);
}

}  // namespace
}  // namespace tridiff
