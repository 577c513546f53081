// Known issues and triage, with real Triton 3.6.0.
#include "harness/triage/triage.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>

#include "fuzzers/generator/generator.h"
#include "harness/testing.h"
#include "harness/triage/investigate.h"
#include "kernel/case_file/case_file.h"
#include "kernel/testing.h"
#include "support/files.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// The interpreter rounds this fma twice, and takes NaN for this minimum.
constexpr std::string_view kFma = "a = tile fp32 0xbf8c79d8; f = fma a 6.307473659515381 6.307473659515381; result f;";
constexpr std::string_view kMinimum = "n = tile fp32 0x7fc00000; m = fmin n 1.0; result m;";

const fs::path& shipped_folder() {
  static const fs::path kFolder = TRIDIFF_SOURCE_DIR "/corpus/known";
  return kFolder;
}

KnownIssue shipped(std::string_view name) { return KnownIssue::load(shipped_folder() / name); }

std::vector<KnownIssue> all_shipped() { return load_known_issues({}, {shipped_folder()}); }

Backend& interpreter() { return *host_testbed().find("interpreter"); }

Trial attempt(Backend& backend, const Case& c) { return try_case(backend, {c, {0}}, expect_all(c)); }

bool any_matches(const std::vector<Pattern>& patterns, const Case& c) {
  return std::ranges::any_of(traits_of(c), [&](const Traits& traits) {
    return std::ranges::any_of(patterns, [&](const Pattern& pattern) { return pattern.matches(traits); });
  });
}

// The interpreter, whose answer `change` may replace on the nth launch.
class Unreliable : public Backend {
 public:
  using Change = std::function<void(int n, Outcome&)>;
  explicit Unreliable(Change change) : change_(std::move(change)) {}
  std::string_view name() const override { return "interpreter"; }
  std::vector<Outcome> run(const Job& job) override {
    std::vector<Outcome> outcomes = interpreter().run(job);
    change_(launches_++, outcomes.front());
    return outcomes;
  }

 private:
  Change change_;
  std::atomic<int> launches_ = 0;
};

Testbed unreliable_rig(Unreliable::Change change) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<Unreliable>(std::move(change)));
  return {host_testbed().toolchain(), host_testbed().arch(), 1, std::move(backends)};
}

class Triaged : public testing::Test {
 protected:
  void SetUp() override {
    if (host_testbed().toolchain().triton_version != "3.6.0") GTEST_SKIP() << "these are the bugs of Triton 3.6.0";
  }

  const fs::path& dir() const { return scratch_.path(); }

  Summary triage(const std::vector<Case>& cases, const std::vector<KnownIssue>& issues,
                 const Testbed& testbed = host_testbed(), std::string_view backend = "interpreter") {
    LocalExecutor executor(testbed);
    const CampaignConfig brief{.known = executor.probe(issues)};
    Store store(dir());
    Triage triage(store, {.in_order = true});
    for (std::size_t index = 0; index < cases.size(); ++index) {
      for (const Lead& lead : executor.test(brief, index, cases[index]).leads) {
        if (lead.backend == backend) triage.add(triage.compare(executor, brief, index, lead));
      }
    }
    while (triage.work(executor, brief)) {
    }
    EXPECT_TRUE(triage.is_idle());
    StoredCampaign campaign;
    campaign.setup = "{}";
    triage.commit(campaign);
    return campaign.summary;
  }

  // As "title xCOUNT", with "known: " before those that are.
  std::string findings(const std::vector<Case>& cases, const std::vector<KnownIssue>& issues) {
    std::vector<std::string> lines;
    for (const Finding& finding : triage(cases, issues).findings)
      lines.push_back(fmt::format("{}{} x{}", finding.known ? "known: " : "", finding.title, finding.count));
    return fmt::format("{}", fmt::join(lines, "; "));
  }

 private:
  ScratchDir scratch_;
};

TEST_F(Triaged, AKernelWithOnlyAKnownBugIsItsDuplicate) {
  const KnownIssue fma = shipped("interpreter-fma");
  EXPECT_EQ(findings({sketch(kFma), fma.c}, {fma}), fmt::format("known: {} x2", fma.cause.title));
}

TEST_F(Triaged, AKnownBugBeforeAnOpThatTheInterpreterLacksIsASkip) {
  const Case c = sketch("n = tile uint32 1; m = not n; result m; x = tile fp32 1; y = libdevice.trunc x; result y");
  EXPECT_EQ(attempt(interpreter(), c).outcomes.front().log, "lacks an op");
}

TEST_F(Triaged, AKnownBugHidesNoOtherBesideIt) {
  EXPECT_EQ(findings({sketch(fmt::format("{}{}", kFma, kMinimum))}, {shipped("interpreter-fma")}),
            "fmin on fp32: wrong result x1");
}

TEST_F(Triaged, AKnownBugHidesNoOtherInItsOperand) {
  const Case c = sketch("n = tile fp32 0x7fc00000; m = fmin n 1.0; f = fma m 3.0 2.0; result f");
  EXPECT_EQ(findings({c}, {shipped("interpreter-fma")}), "fmin on fp32: wrong result x1");
}

TEST_F(Triaged, TwoNewBugsInOneKernelAreBothReported) {
  const std::string text = findings({sketch(fmt::format("{}{}", kFma, kMinimum))}, {});
  EXPECT_NE(text.find("fma on fp32: wrong result x1"), std::string::npos) << text;
  EXPECT_NE(text.find("fmin on fp32: wrong result x1"), std::string::npos) << text;
}

TEST_F(Triaged, FailuresOfOneCauseBecomeOneFinding) {
  const Case wider = sketch("n = tile fp32 2 0x7fc00000; m = fmin n 1.0; s = fadd m m; result s");
  EXPECT_EQ(findings({sketch(kMinimum), wider}, {}), "fmin on fp32: wrong result x2");
  EXPECT_EQ(std::distance(fs::directory_iterator(dir() / "findings"), {}), 1);
}

TEST_F(Triaged, AKnownIssueDoesNotAbsorbAFailureByItsNameAlone) {
  KnownIssue namesake = shipped("interpreter-fma");
  namesake.cause.id = triage({sketch(kMinimum)}, {}).findings.at(0).id;
  EXPECT_EQ(findings({sketch(kFma), sketch(kMinimum)}, {namesake}),
            fmt::format("fmin on fp32: wrong result x1; known: {} x1", namesake.cause.title));
}

TEST_F(Triaged, AFixedIssueSuppressesNothing) {
  KnownIssue fma = shipped("interpreter-fma");
  fma.c = sketch("a = tile fp32 2; f = fma a a a; result f");
  EXPECT_EQ(findings({sketch(kFma)}, {fma}), "fma on fp32: wrong result x1");
}

TEST_F(Triaged, OnlyAnActiveIssueSteers) {
  KnownIssue crash = shipped("scan-broadcast-crash");
  ASSERT_FALSE(crash.avoid.empty());
  EXPECT_EQ(KnownIssues(host_testbed(), std::vector{crash}).to_avoid(), crash.avoid);
  crash.c = sketch("a = tile int32 1 2; s = cumsum a axis=0; result s");
  const KnownIssues fixed(host_testbed(), std::vector{crash});
  EXPECT_TRUE(fixed.to_avoid().empty());
  EXPECT_TRUE(fixed.causes("cuda-compile").empty());
  EXPECT_EQ(fixed.fixed(), std::vector{crash.cause.id});
}

// Whether its row in docs/findings.md names that release, or a range that holds it.
bool is_listed_for_3_6_0(const std::string& id) {
  const std::string table = read_file(TRIDIFF_SOURCE_DIR "/docs/findings.md", 1 << 20);
  const std::size_t link = table.find(fmt::format("(../corpus/known/{})", id));
  if (link == std::string::npos) throw BadInput("docs/findings.md lacks {}", id);
  const std::string_view releases = split(std::string_view(table).substr(link), "|").at(1);
  return std::ranges::any_of(split(releases, ", "), [](std::string_view range) {
    return range.substr(0, 3) <= "3.6" && range.substr(range.size() - 3) >= "3.6";
  });
}

TEST_F(Triaged, ShippedIssuesAreActiveAsListedAndExplainTheirOwnCases) {
  std::vector<KnownIssue> issues = all_shipped();
  std::erase_if(issues, [](const KnownIssue& issue) {
    return issue.cause.kind == FailureKind::Hang || issue.c.options.ascend_tolerance;
  });
  const KnownIssues known(host_testbed(), issues);
  int shown = 0;
  for (const KnownIssue& issue : issues) {
    const bool compiles = issue.cause.kind != FailureKind::CompileCrash;
    if (compiles && std::ranges::count(issue.sides, "interpreter") == 0) continue;
    SCOPED_TRACE(issue.cause.id);
    const bool is_active = known.find(issue.cause.id) != nullptr;
    EXPECT_EQ(is_active, is_listed_for_3_6_0(issue.cause.id) && !issue.cause.id.starts_with("sm1"));
    if (!is_active) continue;
    ++shown;
    const Trial trial = attempt(*host_testbed().find(compiles ? "interpreter" : "cuda-compile"), issue.c);
    const KnownIssue* const cause = trial.failure ? known.explain(issue.c, trial) : nullptr;
    EXPECT_EQ(cause != nullptr ? cause->cause.id : "nothing", issue.cause.id);
  }
  EXPECT_GE(shown, 20);
}

TEST_F(Triaged, ASlowCompilationIsKnownInWhicheverPassItIsStopped) {
  const KnownIssue slow = shipped("gather-slow");
  const KnownIssues known(host_testbed(), std::vector{slow});
  const Trial stopped{.backend = host_testbed().find("cuda-compile"),
                      .sets = {0},
                      .outcomes = {},
                      .failure = Failure{FailureKind::Hang, "hang while compiling, in CSE"}};
  EXPECT_NE(known.explain(slow.c, stopped), nullptr);
}

TEST_F(Triaged, AnIssueAboutALoopsOptionHidesNothingElseInThatLoop) {
  const KnownIssues known(host_testbed(), {shipped("interpreter-while-condition")});
  const auto explained = [&](std::string_view body) {
    const Case c = sketch(fmt::format(
        "debug; x = tile fp32 0; y = while 0 2 1 x disable_licm=1 {{ i a; c = lt i 2; assert c id=1; {}; }}; result y",
        body));
    return known.explain(c, attempt(*host_testbed().find("interpreter"), c)) != nullptr;
  };
  EXPECT_TRUE(explained("b = fabs x; yield b"));
  EXPECT_FALSE(explained("b = fneg x; yield b"));
}

TEST_F(Triaged, AKnownExceptionIsKnownEvenIfTheRestOfItsKernelIsSlow) {
  const KnownIssues known(host_testbed(), {shipped("interpreter-invert-unsigned")});
  const Case c = sketch(
      "a = tile uint32 1; b = not a; result b; r = arange start=0 shape=[32768]; x = reduce r axis=0 combine=min; "
      "result x");
  EXPECT_NE(known.explain(c, attempt(*host_testbed().find("interpreter"), c)), nullptr);
}

TEST_F(Triaged, ACompileCrashIsReducedAndBlamed) {
  Case c = shipped("loop-reduction-crash").c;
  const int statements = count_statements(c.program);
  // A store that has nothing to do with it.
  const ValueId extra = c.add_buffer({DType::I32, 1});
  c.program.kernel.body.push_back({&find_op("store"), {extra, c.program.add_constant(DType::I32, 1)}});
  const Finding finding = triage({c}, {}, host_testbed(), "cuda-compile").findings.at(0);
  EXPECT_EQ(finding.blame.value_or(Blame()).culprit, "pass TritonGPUOptimizeThreadLocality");
  EXPECT_LE(finding.statements, statements);
  EXPECT_EQ(case_text(load_case(finding.dir / "original.json")), case_text(c));
  for (const char* file : {"repro.py", "issue.md", "log.txt", "reproducer.mlir", "ir/kernel.ttir"})
    EXPECT_TRUE(fs::exists(finding.dir / file)) << file;
}

TEST_F(Triaged, AFlakyFailureGetsARateAndIsReduced) {
  const Testbed testbed = unreliable_rig([](int n, Outcome& outcome) {
    if (n % 3 != 0) outcome = {Outcome::Status::Compiled};
  });
  const std::unique_ptr<Backend>& backend = testbed.backends().front();
  const Case c = sketch(fmt::format("{} b = tile int32 1 2; q = div b 2; result q", kMinimum));
  Investigation investigation(testbed, *backend, FailingCase::of(c, attempt(*backend, c).failure.value()), dir(), 1);
  ASSERT_TRUE(investigation.confirm());
  investigation.reduce({}, {}, [] { return false; });
  const Finding finding = investigation.conclude(dir());
  EXPECT_EQ(finding.title, "fmin on fp32: wrong result");
  EXPECT_EQ(finding.statements, 3);
  EXPECT_DOUBLE_EQ(finding.failure_rate, 1.0 / 3);
  EXPECT_NE(read_file(dir() / "issue.md", 1 << 20).find("failed in 33% of the runs"), std::string::npos);
}

TEST_F(Triaged, AFaultThatDoesNotRecurIsCountedAndItsCaseKept) {
  const Testbed testbed = unreliable_rig([](int n, Outcome& outcome) {
    if (n == 0) outcome = {Outcome::Status::Fault, "the process ended with signal SIGKILL"};
  });
  const Summary summary = triage({sketch("a = tile int32 1 2; result a")}, {}, testbed);
  EXPECT_EQ(summary.unconfirmed, 1);
  EXPECT_TRUE(summary.findings.empty());
  EXPECT_FALSE(fs::is_empty(dir() / "unconfirmed"));
}

TEST_F(Triaged, AFlakyFindingIsNotTakenForFixedByOneGoodRun) {
  const Testbed testbed = unreliable_rig([](int n, Outcome& outcome) {
    if (n % 10 != 9) outcome = {Outcome::Status::Compiled};
  });
  LocalExecutor executor(testbed);
  Finding finding{.id = "interpreter-1", .title = "flaky", .backend = "interpreter", .failure_rate = 0.1};
  EXPECT_EQ(executor.replay(finding, sketch(kMinimum)), false);
  finding.backend = "cuda";
  EXPECT_EQ(executor.replay(finding, sketch(kMinimum)), std::nullopt);
}

// Or on a device the issue would account for no failure, not even its own.
TEST_F(Triaged, AKnownWrongResultsCaseCompilesWithoutItsStatements) {
  Backend& compiler = *host_testbed().find("cuda-compile");
  const std::vector<KnownIssue> issues = all_shipped();
  std::atomic<int> tried = 0;
  parallel_for(issues.size(), host_testbed().jobs(), [&](std::size_t i) {
    const KnownIssue& issue = issues[i];
    const Failure failure{issue.cause.kind, issue.cause.symptom};
    if (std::ranges::count(issue.sides, "cuda") == 0 || failure.is_in_compiler() || failure.kind == FailureKind::Hang ||
        host_testbed().why_not(compiler, issue.c))
      return;
    ++tried;
    const bool accounts =
        match_cause(compiler, FailingCase::of(issue.c, failure), std::span(&issue.cause, 1)).cause.has_value();
    EXPECT_TRUE(accounts || attempt(compiler, issue.c).failure) << issue.cause.id;
  });
  EXPECT_GE(tried, 30);
}

TEST(KnownIssue, EveryShippedPatternMatchesItsOwnCase) {
  const std::vector<KnownIssue> issues = all_shipped();
  EXPECT_GE(issues.size(), 40);
  for (const KnownIssue& issue : issues) {
    EXPECT_TRUE(issue.cause.patterns.empty() || any_matches(issue.cause.patterns, issue.c)) << issue.cause.id;
    EXPECT_TRUE(issue.avoid.empty() || any_matches(issue.avoid, issue.c)) << issue.cause.id;
  }
}

TEST(KnownIssue, TheGeneratorSteersAroundAPattern) {
  const std::vector<Pattern> patterns{{{"op:div|op:rem", "type:signed", "negative:0"}}, {{"family:scan"}}};
  const auto hits = [&](const std::vector<Pattern>& avoid) {
    GeneratorSettings settings{cuda_target(90), Profile::Default, 2, 6};
    settings.target.avoid = avoid;
    int count = 0;
    for (std::uint64_t index = 0; index < 300; ++index)
      count += any_matches(patterns, generate(settings, 1, index)) ? 1 : 0;
    return count;
  };
  const int unsteered = hits({});
  EXPECT_GE(unsteered, 30);
  EXPECT_LE(hits(patterns), unsteered / 8);
}

}  // namespace
}  // namespace tridiff
