// The results folder: its database, and the files of a finding.
#include "reports/store.h"

#include <gtest/gtest.h>
#include <sqlite3.h>

#include "kernel/json.h"
#include "kernel/testing.h"
#include "oracles/signature.h"
#include "reports/folder.h"
#include "reports/summary.h"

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

  static Finding add(Store& store, const std::string& title) {
    const Finding finding{.id = "cuda-1", .title = title, .backend = "cuda", .dir = store.make_folder("cuda-1")};
    write_file(finding.dir / "case.json", title);
    store.put(finding);
    return finding;
  }

  Dossier crash(const std::string& log) const {
    const Failure failure{.kind = FailureKind::CompileCrash, .signature = crash_signature(log), .log = log};
    return {{sketch("a = tile int32 1 2; result a"), "cuda-compile", failure},
            {.id = "cuda-1", .title = failure.signature, .backend = "cuda-compile", .dir = dir()},
            {},
            "",
            90};
  }

 private:
  ScratchDir scratch_;
};

TEST_F(Results, AFindingIsOnDiskAtOnce) {
  Store store(dir(), "{}");
  Summary summary;
  summary.findings = {add(store, "it's \"; DROP TABLE findings")};
  EXPECT_EQ(query("SELECT title, status, count, dir FROM findings"),
            "it's \"; DROP TABLE findings;new;1;findings/cuda-1;");
  summary.cases = 9;
  summary.findings[0].count = 5;
  store.put(summary);
  EXPECT_EQ(query("SELECT cases, count FROM campaigns, findings"), "9;5;");
}

TEST_F(Results, ASecondCampaignLosesNothing) {
  Store first(dir(), "{}");
  add(first, "first");
  Store second(dir(), "{}");
  const Finding again = add(second, "second");
  EXPECT_EQ(query("SELECT campaign, dir FROM findings ORDER BY campaign"), "1;findings/cuda-1;2;findings/cuda-1.2;");
  second.remove(again);
  EXPECT_EQ(query("SELECT title FROM findings"), "first;");
  EXPECT_EQ(read("findings/cuda-1/case.json"), "first");
  EXPECT_FALSE(fs::exists(again.dir));
}

TEST_F(Results, CasesThatDidNotRecurAreKept) {
  Store store(dir(), "{}");
  for (const char* text : {"first", "second"}) {
    const Finding finding = add(store, text);
    store.keep_unconfirmed(finding.dir);
    store.remove(finding);
  }
  EXPECT_EQ(read("unconfirmed/cuda-1.json"), "first");
  EXPECT_EQ(read("unconfirmed/cuda-1-2.json"), "second");
}

TEST_F(Results, OtherDatabasesAreRefusedAndLeftAlone) {
  const auto expect_refused = [&](std::string_view cause) {
    const std::string before = read("results.db");
    const std::string message = error_of([&] { const Store store(dir(), "{}"); });
    EXPECT_NE(message.find(cause), std::string::npos) << message;
    EXPECT_EQ(read("results.db"), before);
    fs::remove(dir() / "results.db");
  };
  query("CREATE TABLE recipes (name TEXT)");
  expect_refused("is not tridiff's");
  write_file(dir() / "results.db", std::string(4096, 'x'));
  expect_refused("not a database");
  {
    const Store store(dir(), "{}");
  }
  query("PRAGMA user_version = 99");
  expect_refused("upgrade tridiff");
}

TEST_F(Results, CompilerTextStaysText) {
  const std::string log = "k.py:1:1: error: `a` \"b\" '''\\\n````\n\x1b[2J\xff\r\n";
  Dossier dossier = crash(log);
  dossier.finding.title += "\n\x1b\xff";
  write_folder(dossier, dir());
  EXPECT_EQ(read("log.txt"), log);

  const std::string issue = read("issue.md");
  EXPECT_TRUE(issue.starts_with("# NVIDIA backend: `` `a` \"b\" '''\\ ?\uFFFD ``\n")) << issue;
  EXPECT_NE(issue.find("\n`````text\nk.py:1:1: error: `a` \"b\" '''\\\n````\n?[2J\uFFFD"), std::string::npos) << issue;
  EXPECT_NE(read("repro.py").find(R"(return 1 if "`a` \"b\" '''\\" in output else 125)"), std::string::npos);

  Summary summary;
  summary.findings = {dossier.finding};
  EXPECT_EQ(Json::parse(summary_json(summary))["findings"][0]["title"], "`a` \"b\" '''\\\n\x1b\uFFFD");
  for (const std::string& text : {issue, read("repro.py"), summary_text(summary)})
    EXPECT_EQ(text.find_first_of("\x1b\xff\r"), std::string::npos) << text;
}

TEST_F(Results, ACrashWithoutTextIsNotTakenForEveryError) {
  EXPECT_NE(reproducer(crash("")).find("return 1 if child.returncode < 0 else 125"), std::string::npos);
}

TEST_F(Results, APassFailureGetsItsMlirReproducer) {
  write_folder(crash(read(TRIDIFF_SOURCE_DIR "/oracles/crash_logs/scan-assertion.txt")), dir());
  const std::string module = read("reproducer.mlir");
  EXPECT_TRUE(module.starts_with("#blocked = ")) << module;
  EXPECT_TRUE(module.ends_with("\n#-}\n")) << module;
}

}  // namespace
}  // namespace tridiff
