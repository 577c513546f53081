// Blame, on stand-in devices that are wrong unless a certain stage is switched off.
#include "harness/triage/blame.h"

#include <gtest/gtest.h>

#include <regex>

#include "backends/core/image.h"
#include "backends/simulator/cuda_sim.h"
#include "harness/reduce/ptx_reducer.h"
#include "harness/testing.h"
#include "kernel/testing.h"
#include "support/lists.h"

namespace tridiff {
namespace {

using IsRight = std::function<bool(const Switches&)>;

// It runs the one kernel below, which stores a 7.
class StandIn final : public Backend {
 public:
  StandIn(std::string_view name, IsRight is_right) : name_(name), is_right_(std::move(is_right)) {}
  std::string_view name() const override { return name_; }
  std::vector<std::string> passes() override { return {"coalesce", "pipeline", "cse"}; }
  std::vector<Outcome> run(const Job& job) override {
    std::string image = ImageLayout(job.c).image(0);
    ImageLayout(job.c).write(image, job.c.buffers.size() - 1, {is_right_(job.switches) ? Bits{7} : Bits{8}});
    return {{.status = Outcome::Status::Ran, .image = image}};
  }

 private:
  std::string_view name_;
  IsRight is_right_;
};

struct Blamed {
  Blame blame;
  const Optimizer* cure;
};

Blamed blame_on(const IsRight& cuda, std::optional<bool> jit_is_right = {}, const Confirmation& confirmation = {}) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<StandIn>("cuda", cuda));
  if (jit_is_right)
    backends.push_back(std::make_unique<StandIn>("cuda-jit", [=](const Switches&) { return *jit_is_right; }));
  const Testbed testbed({}, Arch{90}, 1, std::move(backends));
  const Case c = sketch("a = tile int32 7; result a");
  const FailingCase failing{c, try_case(*testbed.find("cuda"), {c, {0}}, expect_all(c)).failure.value(), "cuda"};
  return {blame(testbed, failing, confirmation, 2), find_curing_optimizer(testbed, failing, confirmation)};
}

bool never(const Switches& /*switches*/) { return false; }

TEST(Blame, NamesTheLastOptimizerWithoutWhichTheCasePasses) {
  const Blamed either = blame_on([](const Switches& off) { return !off.environment.empty(); });
  EXPECT_EQ(either.blame.culprit, "goes away without ptxas's optimizer");
  EXPECT_EQ(either.cure->off, "DISABLE_PTXAS_OPT");
  const Blamed llvm = blame_on([](const Switches& off) { return off.environment.contains("DISABLE_LLVM_OPT"); });
  EXPECT_EQ(llvm.blame.stage, Blame::Stage::Unknown) << "a switch proves no stage";
  EXPECT_EQ(llvm.cure->off, "DISABLE_LLVM_OPT");
}

TEST(Blame, NamesTheLastPassWithoutWhichTheCasePasses) {
  const Blamed found = blame_on([](const Switches& off) {
    return contains(off.skipped_passes, "coalesce") || contains(off.skipped_passes, "pipeline");
  });
  EXPECT_EQ(found.blame.culprit, "goes away without pipeline");
  EXPECT_EQ(found.cure, nullptr);
}

// The real compiler and the simulator, with a ptxas that takes each xor for an or.
class WrongPtxas final : public CompilingBackend {
 public:
  explicit WrongPtxas(bool needs_optimizer) : needs_optimizer_(needs_optimizer) {}
  std::string_view name() const override { return "cuda"; }
  Compiler& compiler() override { return *compiler_of(host_testbed(), *host_testbed().find("cuda-compile")); }
  std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override {
    EXPECT_TRUE(compiled.cubin.starts_with("\177ELF"));
    Compilation spoiled = compiled;
    if (!needs_optimizer_ || !job.switches.environment.contains("DISABLE_PTXAS_OPT"))
      spoiled.ptx = std::regex_replace(compiled.ptx, std::regex(R"(xor\.b32)"), "or.b32");
    const Outcome simulated = simulate(job, spoiled).front();
    return {{.status = simulated.status, .image = simulated.image}};
  }

 private:
  bool needs_optimizer_;
};

class BlamePtxas : public testing::TestWithParam<bool> {};

TEST_P(BlamePtxas, NamesPtxasAndReducesThePtxIfThatIsRightAndTheDeviceIsNot) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<WrongPtxas>(GetParam()));
  const Testbed testbed(host_testbed().toolchain(), Arch{90}, 1, std::move(backends));
  const Case c = sketch(
      "a = tile int32 1 2 3 4; b = mul a 77:int32; c = xor b 12345:int32; d = sub c a; e = mul a a; result d; result "
      "e");
  const FailingCase failing{c, try_case(*testbed.find("cuda"), {c, {0}}, expect_all(c)).failure.value(), "cuda"};
  FindingReport report{failing, {.id = "cuda-1", .title = "xor", .backend = "cuda"}, testbed.toolchain(), "", Arch{90}};
  report.finding.blame = blame(testbed, failing, {}, 2, &report.proof);
  ASSERT_EQ(report.finding.blame->stage, Blame::Stage::Ptxas) << report.finding.blame->evidence;

  const Files files = finding_files(report, {});
  EXPECT_NE(files.at("issue.md").find("`smallest.ptx`"), std::string::npos);
  const std::string& ptx = files.at("smallest.ptx");
  const auto has = [&](std::string_view text) { return ptx.find(text) != std::string::npos; };
  EXPECT_TRUE(has("xor.b32") && has("st.global") && has(", and the device gives 0x")) << ptx;
  EXPECT_EQ(has("--opt-level 0"), GetParam()) << ptx;
  EXPECT_FALSE(has("mul.lo") || has("sub.")) << ptx;
  EXPECT_LE(count_instructions(ptx), 8U) << ptx;
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutItsOptimizer, BlamePtxas, testing::Bool());

TEST(Blame, NamesTheLauncherOnlyIfTheOtherIsRight) {
  EXPECT_EQ(blame_on(never, true).blame.culprit, "launcher");
  EXPECT_EQ(blame_on(never, false).blame.culprit, "unknown");
}

TEST(Blame, NamesNoStageForAFailureThatMayPassByLuck) {
  const Blamed found =
      blame_on([](const Switches& off) { return !off.environment.empty(); }, {}, {.rate = 0.02, .repeats = {1, 30}});
  EXPECT_EQ(found.blame.culprit, "unknown");
  EXPECT_EQ(found.cure, nullptr);
}

}  // namespace
}  // namespace tridiff
