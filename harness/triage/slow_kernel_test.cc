// Triage of a kernel that is wrong, and that real Triton 3.6.0 seems to need more than the usual time to compile.
#include <gtest/gtest.h>

#include "backends/core/compiler.h"
#include "harness/testing.h"
#include "harness/triage/triage.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

const Testbed& real_testbed() {
  static const Testbed kTestbed(test_settings({"cuda-sim"}));
  return kTestbed;
}

CompilingBackend& real_simulator() { return dynamic_cast<CompilingBackend&>(*real_testbed().find("cuda-sim")); }

// Triton's compiler, but after its first `quick` compilations, any without the long limit is out of time at once.
class SlowCompiler final : public Compiler {
 public:
  explicit SlowCompiler(int quick) : quick_(quick) {}

  std::vector<std::string> passes() override { return real_.passes(); }
  Compilation compile(const Job& job) override {
    if (quick_-- > 0 || has_time(job)) return real_.compile(warm(job));
    return {{Outcome::Status::CompileHang, "no answer in 10 s"}};
  }
  std::optional<Steps> compile_in_steps(const Job& job, bool each_llvm_pass) override {
    return has_time(job) ? real_.compile_in_steps(warm(job), each_llvm_pass) : std::nullopt;
  }
  std::string lower(const Job& job, const std::string& module) override {
    return has_time(job) ? real_.lower(warm(job), module) : "";
  }
  std::map<std::size_t, AxisFacts> axis_facts(const Job& job, const std::string& module) override {
    return has_time(job) ? real_.axis_facts(warm(job), module) : std::map<std::size_t, AxisFacts>();
  }

 private:
  static bool has_time(const Job& job) { return job.time_limit == TimeLimit::Long; }
  // The long limit would also start a new worker for each job.
  static Job warm(Job job) {
    job.time_limit = TimeLimit::Usual;
    return job;
  }

  Compiler& real_ = real_simulator().compiler();
  std::atomic<int> quick_;
};

class SlowSimulator final : public CompilingBackend {
 public:
  explicit SlowSimulator(int quick) : compiler_(quick) {}

  std::string_view name() const override { return "cuda-sim"; }
  Compiler& compiler() override { return compiler_; }
  std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override {
    return real_simulator().launch(job, compiled);
  }

 private:
  SlowCompiler compiler_;
};

Testbed slow_testbed(int quick = 0) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<SlowSimulator>(quick));
  return {real_testbed().toolchain(), real_testbed().arch(), 1, std::move(backends)};
}

KnownIssue negative_division() { return KnownIssue::load(TRIDIFF_SOURCE_DIR "/corpus/known/negative-division"); }

ActiveIssues with_negative_division() {
  const KnownIssue issue = negative_division();
  return {.issues = {{"cuda", issue.cause, finding_of(issue, "cuda-sim")}}};
}

// What a campaign makes of that issue's case.
std::vector<Finding> findings_on(const Testbed& testbed, const ActiveIssues& known) {
  LocalExecutor executor(testbed);
  Triage triage(nullptr, {});
  triage.add(triage.match(executor, known, 0, executor.test({.known = known}, 0, negative_division().c).failures));
  while (triage.work(executor, known)) {
  }
  Summary summary;
  triage.describe(summary);
  EXPECT_EQ(summary.unconfirmed, 0);
  return summary.findings;
}

TEST(SlowKernel, IsMatchedWithItsKnownIssue) {
  // With one quick compilation, the kernel has only just met the usual limit when it first fails.
  for (const int quick : {0, 1}) {
    const std::vector<Finding> findings = findings_on(slow_testbed(quick), with_negative_division());
    ASSERT_EQ(findings.size(), 1U) << quick;
    EXPECT_EQ(findings[0].id, "negative-division");
  }
}

TEST(SlowKernel, IsReducedAndBlamedAsAWrongResult) {
  const std::vector<Finding> findings = findings_on(slow_testbed(), {});
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].kind, FailureKind::WrongResult);
  EXPECT_FALSE(findings[0].is_raw);
  EXPECT_EQ(findings[0].blame.value_or(Blame()).culprit, "axis analysis of arith.divsi");
}

TEST(SlowKernel, StillHasItsSymptomInALaterCampaign) {
  const Testbed testbed = slow_testbed();
  const Finding wrong{.id = "cuda-1", .title = "wrong", .backend = "cuda-sim"};
  EXPECT_EQ(LocalExecutor(testbed).replay({}, wrong, negative_division().c).replay, Replay::Fails);
}

}  // namespace
}  // namespace tridiff
