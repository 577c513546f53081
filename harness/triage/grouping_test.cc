// That findings do not depend on the order in which failures come, for bugs whose causes overlap.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "harness/triage/match.h"
#include "harness/triage/triage.h"
#include "kernel/testing.h"
#include "support/files.h"

namespace tridiff {
namespace {

constexpr std::array<std::string_view, 6> kOps{"fadd", "fsub", "fmul", "fmin", "fmax", "fdiv"};

// Each of those ops is a bug. Its cause also accounts for the next, but not for the one before, which makes
// the order matter as much as it can.
class OverlappingBugs final : public Executor {
 public:
  const Platform& platform() const override { return platform_; }
  std::size_t jobs() const override { return 1; }
  std::size_t threads() const override { return 1; }
  void set_cancelled(bool) override {}
  ActiveIssues probe(const std::vector<KnownIssue>&) override { return {}; }
  CaseResult test(const CampaignConfig&, std::uint64_t, const std::optional<Case>&) override { return {}; }
  ReplayResult replay(const ActiveIssues&, const Finding&, const Case&) override { return {}; }

  TriageResult triage(const ActiveIssues&, const TriageRequest& request) override {
    const Case& c = request.record.failing.c;
    for (const Cause& cause : request.learned) {
      if (bears_on(request.record.failing.c)(cause)) return {TriageResult::Kind::Duplicate, cause};
    }
    if (!request.investigate) return {};
    const std::size_t op = parse_number<std::size_t>(c.note) % kOps.size();
    const Cause cause{.id = std::string(kOps.at(op)),
                      .title = c.note,
                      .patterns = {{{fmt::format("op:{}|op:{}", kOps.at(op), kOps.at((op + 1) % kOps.size()))}}}};
    TriageResult result{TriageResult::Kind::Named, cause,
                        Finding{.id = cause.id, .title = c.note, .backend = "interpreter", .blame = Blame()}};
    result.files["case.json"] = c.note;
    return result;
  }

 private:
  Platform platform_;
};

class Grouping : public testing::Test {
 protected:
  // The failure of case i is in op `ops[i]`.
  std::vector<FailureRecord> failures_of(std::size_t index) const {
    Case c = sketch(fmt::format("a = tile fp32 2; b = {} a a; result b", kOps.at(ops_[index])));
    c.note = std::to_string(index * kOps.size() + ops_[index]);
    return {FailureRecord::unexplained({c, {}, "interpreter"})};
  }

  // Triages as far as it can after each.
  void report(Triage& triage, const std::vector<std::size_t>& indices) {
    for (const std::size_t index : indices) {
      triage.add(triage.match(executor_, {}, index, failures_of(index)));
      finish(triage);
    }
  }

  void finish(Triage& triage) {
    while (triage.work(executor_, {})) {
    }
    EXPECT_TRUE(triage.is_idle());
  }

  std::string findings(bool in_order, const std::vector<std::size_t>& indices) {
    Triage triage(nullptr, {.in_order = in_order});
    report(triage, indices);
    return findings(triage);
  }

  static std::string findings(const Triage& triage) {
    Summary summary;
    triage.describe(summary);
    std::string text;
    for (const Finding& each : summary.findings) text += fmt::format("{} of {} x{}; ", each.id, each.title, each.count);
    return text;
  }

  std::vector<std::size_t> draw(std::size_t count) {
    ops_.resize(count);
    for (std::size_t& op : ops_) op = random_() % kOps.size();
    std::vector<std::size_t> indices(count);
    std::iota(indices.begin(), indices.end(), 0);  // NOLINT(modernize-use-ranges): GCC 12 has no ranges::iota
    return indices;
  }

  std::mt19937 random_{1};
  std::vector<std::size_t> ops_;
  OverlappingBugs executor_;
  ScratchDir scratch_;
};

TEST_F(Grouping, AnyOrderEndsAsTheCasesOwnOrderDoes) {
  int differing = 0;
  for (int trial = 0; trial < 30; ++trial) {
    std::vector<std::size_t> indices = draw(12);
    const std::string expected = findings(false, indices);
    std::ranges::shuffle(indices, random_);
    EXPECT_EQ(findings(true, indices), expected) << fmt::format("{} {}", ops_, indices);
    differing += findings(false, indices) != expected ? 1 : 0;
  }
  EXPECT_GT(differing, 20);
}

TEST_F(Grouping, ShardsAreRegroupedAsOneRun) {
  const std::vector<std::size_t> indices = draw(24);
  Store merged_store(scratch_.path() / "merged");
  Triage merged(&merged_store, {.in_order = true});
  for (const std::size_t shard : {2U, 0U, 1U}) {
    const std::filesystem::path dir = scratch_.path() / std::to_string(shard);
    Store store(dir);
    Triage triage(&store, {.in_order = true});
    for (std::size_t index = shard; index < indices.size(); index += 3) report(triage, {index});
    StoredCampaign campaign;
    campaign.identity = "{}";
    triage.commit(campaign);
    merged.adopt(store.database().campaign(campaign.id).summary,
                 store.database().failures(campaign.id, Database::Detail::Full), false);
  }
  const std::string expected = findings(false, indices);
  EXPECT_NE(findings(merged), expected);
  finish(merged);
  EXPECT_EQ(findings(merged), expected);
  StoredCampaign campaign;
  merged.commit(campaign);
  for (const Finding& finding : campaign.summary.findings)
    EXPECT_EQ(read_file(finding.dir / "case.json", 100), finding.title);
}

TEST_F(Grouping, AFloodIsCountedAndNotAllKept) {
  Triage triage(nullptr, {});
  draw(520);
  for (std::size_t index = 0; index < ops_.size(); ++index)
    triage.add(triage.match(executor_, {}, index, failures_of(index)));
  Summary summary;
  triage.describe(summary);
  EXPECT_EQ(summary.findings.size(), 501);
  EXPECT_EQ(summary.findings.front().count, 20);
  EXPECT_EQ(summary.not_kept, 20);
  EXPECT_TRUE(triage.is_behind());
}

}  // namespace
}  // namespace tridiff
