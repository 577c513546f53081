// Known issues and triage, with real Triton 3.6.0.
#include "harness/triage/triage.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "backends/simulator/cuda_sim.h"
#include "harness/execute/confirm.h"
#include "harness/testing.h"
#include "harness/triage/blame.h"
#include "harness/triage/match.h"
#include "kernel/case_file/case_file.h"
#include "kernel/testing.h"
#include "support/files.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// The interpreter rounds this fma twice, and takes NaN for this minimum.
constexpr std::string_view kFma = "a = tile fp32 0xbf8c79d8; f = fma a 6.307473659515381 6.307473659515381; result f;";
constexpr std::string_view kMinimum = "n = tile fp32 0x7fc00000; m = fmin n 1.0; result m;";
constexpr std::string_view kFmaTitle =
    "tl.fma(x, y, z) on fp32 gives -0.614778995513916 instead of -0.6147792339324951, for in0 = -1.097468376159668";
constexpr std::string_view kMinimumTitle = "tl.minimum(x, y) on fp32 gives nan instead of 1.0, for in0 = nan";

const fs::path& shipped_folder() {
  static const fs::path kFolder = TRIDIFF_SOURCE_DIR "/corpus/known";
  return kFolder;
}

KnownIssue shipped(std::string_view name) { return KnownIssue::load(shipped_folder() / name); }

Backend& interpreter() { return *host_testbed().find("interpreter"); }

Trial attempt(Backend& backend, const Case& c) { return try_case(backend, {c, {0}}, expect_all(c)); }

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

Testbed unreliable_testbed(Unreliable::Change change) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<Unreliable>(std::move(change)));
  return {host_testbed().toolchain(), host_testbed().arch(), 1, std::move(backends)};
}

class Triaged : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(host_testbed().toolchain().triton_version, "3.6.0")
        << "these tests need the bugs of the Triton that ./dev installs";
  }

  const fs::path& dir() const { return scratch_.path(); }

  Summary triage(const std::vector<Case>& cases, const std::vector<KnownIssue>& issues,
                 const Testbed& testbed = host_testbed(), std::string_view backend = "interpreter") {
    LocalExecutor executor(testbed);
    const CampaignConfig config{.known = executor.probe(issues)};
    Store store(dir());
    Triage triage(&store, {.in_order = true});
    for (std::size_t index = 0; index < cases.size(); ++index) {
      std::vector<FailureRecord> records = executor.test(config, index, cases[index]).failures;
      std::erase_if(records, [&](const FailureRecord& record) { return record.failing.backend != backend; });
      triage.add(triage.match(executor, config.known, index, std::move(records)));
    }
    while (triage.work(executor, config.known)) {
    }
    EXPECT_TRUE(triage.is_idle());
    StoredCampaign campaign;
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
            fmt::format("{} x1", kMinimumTitle));
}

TEST_F(Triaged, AKnownBugHidesNoOtherInItsOperand) {
  const Case c = sketch("n = tile fp32 0x7fc00000; m = fmin n 1.0; f = fma m 3.0 2.0; result f");
  EXPECT_EQ(findings({c}, {shipped("interpreter-fma")}), fmt::format("{} x1", kMinimumTitle));
}

TEST_F(Triaged, TwoNewBugsInOneKernelAreBothReported) {
  const std::string text = findings({sketch(fmt::format("{}{}", kFma, kMinimum))}, {});
  EXPECT_NE(text.find(fmt::format("{} x1", kFmaTitle)), std::string::npos) << text;
  EXPECT_NE(text.find(fmt::format("{} x1", kMinimumTitle)), std::string::npos) << text;
}

TEST_F(Triaged, FailuresOfOneCauseBecomeOneFinding) {
  const Case wider = sketch("n = tile fp32 2 0x7fc00000; m = fmin n 1.0; s = fadd m m; result s");
  EXPECT_EQ(findings({sketch(kMinimum), wider}, {}), fmt::format("{} x2", kMinimumTitle));
  EXPECT_EQ(std::distance(fs::directory_iterator(dir() / "findings"), {}), 1);
}

TEST_F(Triaged, AKnownIssueDoesNotAbsorbAFailureByItsNameAlone) {
  KnownIssue namesake = shipped("interpreter-fma");
  namesake.cause.id = triage({sketch(kMinimum)}, {}).findings.at(0).id;
  EXPECT_EQ(findings({sketch(kFma), sketch(kMinimum)}, {namesake}),
            fmt::format("{} x1; known: {} x1", kMinimumTitle, namesake.cause.title));
}

TEST_F(Triaged, AFixedIssueSuppressesNothing) {
  KnownIssue fma = shipped("interpreter-fma");
  fma.c = sketch("a = tile fp32 2; f = fma a a a; result f");
  EXPECT_EQ(findings({sketch(kFma)}, {fma}), fmt::format("{} x1", kFmaTitle));
}

TEST_F(Triaged, OnlyAnActiveIssueSteers) {
  KnownIssue crash = shipped("scan-broadcast-crash");
  ASSERT_FALSE(crash.avoid.empty());
  EXPECT_EQ(probe_known_issues(host_testbed(), {crash}).avoid, crash.avoid);
  crash.c = sketch("a = tile int32 1 2; s = cumsum a axis=0; result s");
  const ActiveIssues fixed = probe_known_issues(host_testbed(), std::vector{crash});
  EXPECT_TRUE(fixed.avoid.empty());
  EXPECT_TRUE(fixed.causes("cuda-compile").empty());
  EXPECT_EQ(fixed.fixed, std::vector{crash.cause.id});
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

TEST_F(Triaged, EachMessageOfACrashThatHasSeveralIsLearned) {
  std::vector<Cause> learned;
  for (const std::string_view name : {"ctas-local-load", "ctas-local-store", "ctas-local-load"}) {
    const KnownIssue issue = shipped(name);
    learn(learned, cause_of(issue.c, "cuda", symptom_of(issue.cause)));
  }
  ASSERT_EQ(learned.size(), 2);
  EXPECT_EQ(learned[0].id, learned[1].id);
}

// A GPU that the simulator plays. It notes the sizes of the kernels that fault, and has none in a kernel that
// `gets_away`.
class SimulatedGpu final : public CompilingBackend {
 public:
  explicit SimulatedGpu(std::function<bool(const Case&)> gets_away) : gets_away_(std::move(gets_away)) {}
  std::string_view name() const override { return "cuda"; }
  std::optional<Device> device() override { return Device{"the simulator", 90, ""}; }
  Compiler& compiler() override { return *compiler_of(host_testbed(), *host_testbed().find("cuda-compile")); }
  std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override {
    std::vector<Outcome> outcomes = simulate(job, compiled);
    if (outcomes.back().status != Outcome::Status::Fault) return outcomes;
    sizes.insert(count_statements(job.c.program));
    return gets_away_(job.c) ? std::vector<Outcome>{{Outcome::Status::Compiled}} : outcomes;
  }

  std::set<int> sizes;

 private:
  std::function<bool(const Case&)> gets_away_;
};

TEST_F(Triaged, AFaultIsReducedInTheSimulatorUnlessTheDeviceThenPasses) {
  Case c = shipped("descriptor-int64-bitwise").c;
  const int statements = count_statements(c.program);
  constexpr int kExtra = 6;
  for (int i = 0; i < kExtra; ++i) {
    const ValueId buffer = c.add_buffer({DType::I32, 1});
    c.program.kernel.body.push_back({&find_op("store"), {buffer, c.program.add_constant(DType::I32, 1)}});
  }
  const auto reduced_on = [&](const std::function<bool(const Case&)>& gets_away) {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(std::make_unique<SimulatedGpu>(gets_away));
    auto& gpu = dynamic_cast<SimulatedGpu&>(*backends.front());
    const Testbed testbed(host_testbed().toolchain(), host_testbed().arch(), 1, std::move(backends));
    const FailingCase failing{c, attempt(gpu, c).failure.value(), "cuda"};
    std::size_t sizes_until_reduced = 0;
    const auto improved = [&](const Case& smaller) {
      EXPECT_FALSE(gets_away(smaller));
      sizes_until_reduced = gpu.sizes.size();
    };
    const TriageResult result =
        investigate(testbed, gpu, {}, {FailureRecord::unexplained(failing), {}, true}, {.improved = improved});
    return std::pair(result.finding.value().statements, sizes_until_reduced);
  };
  const auto [smallest, few] = reduced_on([](const Case&) { return false; });
  EXPECT_LE(smallest, statements);
  EXPECT_EQ(few, 2);
  const auto [larger, many] = reduced_on([](const Case& each) { return each.buffers.size() < kExtra; });
  EXPECT_GT(larger, smallest);
  EXPECT_LT(larger, statements + kExtra);
  EXPECT_GT(many, few);
}

TEST_F(Triaged, AFlakyFailureGetsARateAndIsReduced) {
  const Testbed testbed = unreliable_testbed([](int n, Outcome& outcome) {
    if (n % 3 != 0) outcome = {Outcome::Status::Compiled};
  });
  const Case c = sketch(fmt::format("{} b = tile int32 1 2; q = div b 2; result q", kMinimum));
  const Finding finding = triage({c}, {}, testbed).findings.at(0);
  EXPECT_EQ(finding.title, kMinimumTitle);
  EXPECT_EQ(finding.statements, 3);
  EXPECT_NEAR(finding.failure_rate, 1.0 / 3, 0.05);
  EXPECT_NE(read_file(finding.dir / "issue.md", 1 << 20)
                .find(fmt::format("failed in {:.0f}% of the runs", 100 * finding.failure_rate)),
            std::string::npos);
}

TEST_F(Triaged, AFaultThatDoesNotRecurIsCountedAndItsCaseKept) {
  const Testbed testbed = unreliable_testbed([](int n, Outcome& outcome) {
    if (n == 0) outcome = {Outcome::Status::Fault, "the process ended with signal SIGSEGV"};
  });
  const Summary summary = triage({sketch("a = tile int32 1 2; result a")}, {}, testbed);
  EXPECT_EQ(summary.unconfirmed, 1);
  EXPECT_TRUE(summary.findings.empty());
  EXPECT_FALSE(fs::is_empty(dir() / "unconfirmed"));
}

TEST_F(Triaged, AFaultInOneOfFiftyRunsIsAFindingWithItsRate) {
  const Testbed testbed = unreliable_testbed([](int n, Outcome& outcome) {
    if (n % 50 == 0) outcome = {Outcome::Status::Fault, "the process ended with signal SIGSEGV"};
  });
  const Case c = sketch("a = tile int32 1 2; result a");
  Backend& backend = *testbed.backends().front();
  const Confirmation found = confirm(backend, FailingCase::of(c, attempt(backend, c).failure.value()));
  EXPECT_EQ(found.tally, (Tally{3, 150}));
  EXPECT_DOUBLE_EQ(found.rate, 0.02);
}

TEST_F(Triaged, AReductionThatIsCutShortNamesNoCause) {
  const Case c = sketch(fmt::format("{} b = tile int32 1 2; q = div b 2; result q", kMinimum));
  const FailureRecord record =
      FailureRecord::unexplained(FailingCase::of(c, attempt(interpreter(), c).failure.value(), "interpreter"));
  const TriageResult result =
      investigate(host_testbed(), interpreter(), {}, {record, {}, true}, {.stop = [] { return true; }});
  EXPECT_EQ(result.kind, TriageResult::Kind::Described);
  EXPECT_TRUE(result.finding.value().is_partly_reduced);
  EXPECT_EQ(result.finding->id, record.finding.id);
  EXPECT_FALSE(result.files.contains("known-issue.json"));
}

TEST_F(Triaged, AFindingThatFailsInAnotherWayIsANewFailure) {
  LocalExecutor executor(host_testbed());
  const Finding fault{
      .id = "interpreter-1", .title = "it raised", .kind = FailureKind::Fault, .backend = "interpreter"};
  const ReplayResult result = executor.replay({}, fault, sketch(kMinimum));
  EXPECT_EQ(result.replay, Replay::ChangedSymptom);
  EXPECT_EQ(result.failures.at(0).finding.kind, FailureKind::WrongResult);
}

TEST_F(Triaged, AHangThatOutlastsTheLongerLimitIsConfirmed) {
  Unreliable spinning([](int, Outcome& outcome) { outcome = Outcome::skipped({Skip::Reason::Time}); });
  const Confirmation found = confirm(spinning, {sketch(kMinimum), {FailureKind::Hang}, "interpreter"});
  EXPECT_FALSE(found.was_slow);
  EXPECT_TRUE(found.failure.has_value());
}

TEST_F(Triaged, AFlakyFindingIsNotTakenForFixedByOneGoodRun) {
  const Testbed testbed = unreliable_testbed([](int n, Outcome& outcome) {
    if (n % 10 != 9) outcome = {Outcome::Status::Compiled};
  });
  LocalExecutor executor(testbed);
  Finding finding{.id = "interpreter-1", .title = "flaky", .backend = "interpreter", .failure_rate = 0.1};
  EXPECT_EQ(executor.replay({}, finding, sketch(kMinimum)).replay, Replay::Fails);
  finding.backend = "cuda";
  EXPECT_EQ(executor.replay({}, finding, sketch(kMinimum)).replay, std::nullopt);
}

}  // namespace
}  // namespace tridiff
