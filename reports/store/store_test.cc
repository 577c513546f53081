// The results folder: its database, and the files of a finding.
#include "reports/store/store.h"

#include <gtest/gtest.h>
#include <sqlite3.h>

#include "kernel/testing.h"
#include "oracles/signature.h"
#include "reports/finding/folder.h"
#include "reports/store/history.h"
#include "reports/summary/summary.h"
#include "support/files.h"
#include "support/json.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

class Results : public testing::Test {
 protected:
  fs::path dir() const { return scratch_.path(); }
  std::string read(const fs::path& path) const { return read_file(dir() / path, 1 << 20); }

  // Through a connection of its own, as another program would. Each cell ends in ';'.
  std::string query(const char* sql) const {
    sqlite3* database = nullptr;
    sqlite3_open((dir() / "results.db").c_str(), &database);
    std::string cells;
    const auto append = [](void* text, int count, char** values, char**) {
      for (int i = 0; i < count; ++i) *static_cast<std::string*>(text) += fmt::format("{};", values[i]);
      return 0;
    };
    EXPECT_EQ(sqlite3_exec(database, sql, append, &cells, nullptr), SQLITE_OK) << sqlite3_errmsg(database);
    sqlite3_close(database);
    return cells;
  }

  static StoredCampaign add(Store& store, const std::string& title) {
    StoredCampaign campaign{.finished = false};
    campaign.summary.findings = {{.id = "cuda-1", .title = title, .backend = "cuda"}};
    store.commit(campaign, {{{"cuda-1", {{"case.json", title}}}}});
    return campaign;
  }

  FindingReport crash(const std::string& log) const {
    const Failure failure{.kind = FailureKind::CompileCrash, .signature = crash_signature(log), .log = log};
    return {{sketch("a = tile int32 1 2; result a"), failure, "cuda-compile"},
            {.id = "cuda-1", .title = failure.signature, .backend = "cuda-compile", .dir = dir()},
            {},
            "",
            {90}};
  }

 private:
  ScratchDir scratch_;
};

TEST_F(Results, AFindingKeepsItsStage) {
  Store store(dir());
  StoredCampaign campaign;
  const Blame blame{"ptxas", "Its PTX is right.", Blame::Stage::Ptxas};
  campaign.summary.findings = {{.id = "cuda-1", .title = "wrong", .backend = "cuda", .blame = blame}};
  store.commit(campaign);
  EXPECT_EQ(store.database().campaign(campaign.id).summary.findings.at(0).blame, blame);
}

TEST_F(Results, AFindingIsOnDiskAtOnce) {
  Store store(dir());
  StoredCampaign campaign = add(store, "it's \"; DROP TABLE findings");
  Summary& summary = campaign.summary;
  EXPECT_EQ(query("SELECT title, status, count, dir FROM findings"),
            "it's \"; DROP TABLE findings;new;1;findings/cuda-1;");
  summary.cases = 9;
  summary.findings[0].count = 5;
  store.commit(campaign);
  EXPECT_EQ(query("SELECT cases, count FROM campaigns, findings"), "9;5;");
}

TEST_F(Results, ASecondCampaignLosesNothing) {
  Store first(dir());
  add(first, "first");
  Store second(dir());
  const Finding again = add(second, "second").summary.findings[0];
  EXPECT_EQ(query("SELECT campaign, dir FROM findings ORDER BY campaign"), "1;findings/cuda-1;2;findings/cuda-1.2;");
  EXPECT_EQ(read("findings/cuda-1/case.json"), "first");
  EXPECT_EQ(read(again.dir / "case.json"), "second");
}

TEST_F(Results, OnlyWhatADeadRunLeftUnfinishedIsClearedAway) {
  fs::create_directories(dir() / "findings/mine");
  std::optional<Store> dying(std::in_place, dir());
  const fs::path half_written = add(*dying, "stored").summary.findings[0].dir / "repro.py.7.part";
  write_file(half_written, "");
  const fs::path loose = dir() / "findings/cuda-2";
  fs::create_directories(loose);
  query("INSERT INTO loose_folders VALUES ('findings/cuda-2', 1)");
  EXPECT_FALSE(Store(dir()).take(1));
  EXPECT_TRUE(fs::exists(loose) && fs::exists(half_written));
  dying.reset();
  EXPECT_TRUE(Store(dir()).take(1));
  EXPECT_FALSE(fs::exists(loose) || fs::exists(half_written));
  EXPECT_TRUE(fs::exists(dir() / "findings/mine") && fs::exists(dir() / "findings/cuda-1/case.json"));
}

TEST_F(Results, AFolderOutsideTheResultsIsNeverTouched) {
  {
    Store store(dir());
    add(store, "title");
  }
  query("UPDATE findings SET dir = 'findings/../..'");
  EXPECT_NE(error_of([&] { read_results(dir()); }).find("is not a finding's folder"), std::string::npos);
}

TEST_F(Results, TheSiteReadsOnlyTonightsFeatures) {
  for (const int day : {11, 12}) {
    StoredCampaign campaign;
    campaign.started = campaign.updated = fmt::format("2026-01-{}T22:00:00Z", day);
    campaign.summary.features["wgmma"] = day;
    Store(dir()).commit(campaign);
  }
  const StoredResults site = read_results(dir(), Database::Detail::ForSite);
  EXPECT_TRUE(site.campaigns.at(0).summary.features.empty());
  EXPECT_EQ(site.campaigns.at(1).summary.features.at("wgmma"), 12);
  EXPECT_EQ(read_results(dir()).campaigns.at(0).summary.features.at("wgmma"), 11);
}

TEST_F(Results, EachFindingHasItsStanding) {
  int day = 10;
  const auto night = [&](std::string_view met, const std::map<std::string, Replay>& replays) {
    StoredCampaign campaign;
    campaign.started = campaign.updated = fmt::format("2026-01-{}T22:00:00Z", ++day);
    campaign.summary.triton = fmt::format("3.{}", day);
    campaign.replays = replays;
    for (const std::string_view id : split(met, " "))
      campaign.summary.findings.push_back({.id = std::string(id), .title = "", .backend = "cuda"});
    Store(dir()).commit(campaign);
  };
  night("again back fixed lost still", {});
  night("again", {{"back", Replay::Passes}});
  night("again new",
        {{"again", Replay::Passes}, {"back", Replay::Fails}, {"fixed", Replay::Passes}, {"still", Replay::Fails}});
  std::string text;
  for (const FindingHistory& each : read_results(dir()).findings) {
    text += fmt::format("{} {} {}-{} x{}/{}; ", each.finding.id, name_of(each.standing), each.first.triton,
                        each.last.triton, each.finding.count, each.total);
  }
  EXPECT_EQ(text,
            "new new 3.13-3.13 x1/1; back returned 3.11-3.13 x0/1; again recurring 3.11-3.13 x1/3; "
            "still recurring 3.11-3.13 x0/1; lost unseen 3.11-3.11 x0/1; fixed fixed 3.11-3.11 x0/1; ");
}

TEST_F(Results, ANewFindingContinuesTheHistoriesOfItsFormerIds) {
  int day = 10;
  const auto night = [&](const std::map<std::string, std::set<std::string>>& met) {
    StoredCampaign campaign;
    campaign.started = campaign.updated = fmt::format("2026-01-{}T22:00:00Z", ++day);
    campaign.summary.triton = fmt::format("3.{}", day);
    for (const auto& [id, former] : met) {
      campaign.summary.findings.push_back(
          {.id = id, .title = "", .backend = "cuda", .known = id == "issue", .former_ids = former});
    }
    Store(dir()).commit(campaign);
  };
  night({{"sum", {}}, {"min", {}}, {"loop", {}}, {"scan", {}}});
  night({{"reduce", {"sum", "min"}}, {"carried", {"loop"}}, {"inverted", {"loop"}}, {"issue", {"scan"}}});
  std::string text;
  for (const FindingHistory& each : read_results(dir()).findings)
    text += fmt::format("{} {} {} x{}; ", each.finding.id, name_of(each.standing), each.first.triton, each.total);
  EXPECT_EQ(text,
            "inverted new 3.12 x1; reduce recurring 3.11 x3; carried recurring 3.11 x2; scan unseen 3.11 x1; "
            "issue new 3.12 x1; ");
}

TEST_F(Results, ARunThatNeverStartedIsTheLatestAndNoPass) {
  const auto night = [&](bool starts) {
    Store store(dir());
    store.begin(CommandName::Fuzz);
    StoredCampaign campaign{.started = utc_now(), .updated = utc_now()};
    campaign.summary.judged = 1;
    if (starts) store.commit(campaign);
    return read_results(dir()).conclusion().status();
  };
  EXPECT_EQ(night(true), ExitStatus::Pass);
  // Even if the first night's clock was ahead.
  query("UPDATE campaigns SET started = '2999-01-01T00:00:00Z', updated = '2999-01-01T08:00:00Z'");
  EXPECT_EQ(night(false), ExitStatus::CouldNotTest);
  EXPECT_EQ(night(true), ExitStatus::Pass);
}

TEST_F(Results, OtherDatabasesAreRefusedAndLeftAlone) {
  const auto expect_refused = [&](std::string_view cause) {
    const std::string before = read("results.db");
    const std::string message = error_of([&] { const Store store(dir()); });
    EXPECT_NE(message.find(cause), std::string::npos) << message;
    EXPECT_EQ(read("results.db"), before);
    fs::remove(dir() / "results.db");
  };
  query("CREATE TABLE recipes (name TEXT)");
  expect_refused("is not tridiff's");
  write_file(dir() / "results.db", std::string(4096, 'x'));
  expect_refused("not a database");
  {
    const Store store(dir());
  }
  query("PRAGMA user_version = 99");
  expect_refused("upgrade tridiff");
}

TEST_F(Results, CompilerTextStaysText) {
  const std::string log = "k.py:1:1: error: `a` \"b\" '''\\\n````\n\x1b[2J\xff\r\n";
  FindingReport report = crash(log);
  report.finding.title += "\n\x1b\xff";
  for (const auto& [name, text] : finding_files(report, {})) write_file(dir() / name, text);
  EXPECT_EQ(read("log.txt"), log);

  const std::string issue = read("issue.md");
  EXPECT_TRUE(issue.starts_with("# NVIDIA backend: `` `a` \"b\" '''\\ ?\uFFFD ``\n")) << issue;
  EXPECT_NE(issue.find("\n`````text\nk.py:1:1: error: `a` \"b\" '''\\\n````\n?[2J\uFFFD"), std::string::npos) << issue;
  EXPECT_NE(read("repro.py").find(R"(return 1 if "`a` \"b\" '''\\" in output else 125)"), std::string::npos);

  Summary summary;
  summary.findings = {report.finding};
  EXPECT_EQ(Json::parse(summary_output(summary, {}, true))["findings"][0]["title"], "`a` \"b\" '''\\\n\x1b\uFFFD");
  for (const std::string& text : {issue, read("repro.py"), summary_text(summary, {})})
    EXPECT_EQ(text.find_first_of("\x1b\xff\r"), std::string::npos) << text;
}

TEST_F(Results, ACrashWithoutTextIsNotTakenForEveryError) {
  EXPECT_NE(reproducer(crash("")).find("return 1 if child.returncode < 0 else 125"), std::string::npos);
}

TEST_F(Results, APassFailureGetsItsMlirReproducer) {
  const FindingReport report = crash(read(TRIDIFF_SOURCE_DIR "/oracles/crash_logs/scan-assertion.txt"));
  const std::string module = finding_files(report, {}).at("reproducer.mlir");
  EXPECT_TRUE(module.starts_with("#blocked = ")) << module;
  EXPECT_TRUE(module.ends_with("\n#-}\n")) << module;
}

}  // namespace
}  // namespace tridiff
