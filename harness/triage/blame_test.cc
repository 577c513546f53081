// Blame, on stand-in devices that are wrong unless a certain stage is switched off.
#include "harness/triage/blame.h"

#include <gtest/gtest.h>

#include "backends/core/image.h"
#include "backends/simulator/cuda_sim.h"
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

TEST(Blame, NamesPtxasIfThePtxIsRightAndTheDeviceIsNot) {
  // The real compiler and the simulator, and then one bit goes wrong.
  class Device final : public CompilingBackend {
   public:
    std::string_view name() const override { return "cuda"; }
    Compiler& compiler() override { return *compiler_of(host_testbed(), *host_testbed().find("cuda-compile")); }
    std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override {
      std::string image = simulate(job, compiled).front().image;
      image[ImageLayout(job.c).start(job.c.buffers.size() - 1)] ^= 1;
      return {{.status = Outcome::Status::Ran, .image = image}};
    }
  };
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<Device>());
  const Testbed testbed(host_testbed().toolchain(), Arch{90}, 1, std::move(backends));
  const Case c = sketch("a = tile int32 7; result a");
  const FailingCase failing{c, try_case(*testbed.find("cuda"), {c, {0}}, expect_all(c)).failure.value(), "cuda"};
  const Blame found = blame(testbed, failing, {}, 2);
  EXPECT_EQ(found.stage, Blame::Stage::Ptxas) << found.evidence;
}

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
