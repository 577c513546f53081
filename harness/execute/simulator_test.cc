// The backend cuda-sim on what real Triton compiles, also after a fault is planted in the PTX.
#include <gmock/gmock.h>

#include <random>
#include <regex>

#include "backends/core/image.h"
#include "harness/execute/cross_check.h"
#include "harness/execute/trial.h"
#include "harness/testing.h"
#include "kernel/testing.h"
#include "oracles/judge.h"

namespace tridiff {
namespace {

using testing::HasSubstr;

CompilingBackend& simulator(const std::string& arch = "sm_90") {
  static std::map<std::string, std::unique_ptr<Testbed>> testbeds;
  TestbedSettings settings = test_settings({"cuda-sim"});
  settings.arch = arch;
  if (!testbeds.contains(arch)) testbeds[arch] = std::make_unique<Testbed>(settings);
  return dynamic_cast<CompilingBackend&>(*testbeds[arch]->find("cuda-sim"));
}

// The simulator, on PTX in which the first match of an expression is replaced.
class Edited final : public CompilingBackend {
 public:
  Edited(const std::string& expression, std::string replacement)
      : expression_(expression), replacement_(std::move(replacement)) {}
  std::string_view name() const override { return "cuda-sim"; }
  Compiler& compiler() override { return simulator().compiler(); }

  std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override {
    Compilation edited = compiled;
    edited.ptx = std::regex_replace(compiled.ptx, expression_, replacement_, std::regex_constants::format_first_only);
    EXPECT_NE(edited.ptx, compiled.ptx);
    return simulator().launch(job, edited);
  }

 private:
  std::regex expression_;
  std::string replacement_;
};

Trial trial_of(Backend& backend, const Case& c) { return try_case(backend, {c, {0}}, expect_all(c)); }

std::string random_tile(DType type, std::size_t size, std::mt19937& random) {
  std::string text = fmt::format("tile {}", name_of(type));
  for (std::size_t i = 0; i < size; ++i)
    text += " " + bits_text(type, encode(type, std::normal_distribution()(random)));
  return text;
}

Case dot_of(DType type, std::size_t m, std::size_t n, std::size_t k) {
  std::mt19937 random(1);
  const std::string a = random_tile(type, m * k, random);
  return sketch(
      fmt::format("x = {}; y = {}; a = reshape x shape=[{},{}]; b = reshape y shape=[{},{}]; d = dot a b; result d", a,
                  random_tile(type, k * n, random), m, k, k, n));
}

Case sum_of_many() {
  std::mt19937 random(1);
  return sketch(fmt::format("x = {}; y = bitcast x to=int32; s = reduce_max y axis=0; result s",
                            random_tile(DType::F32, 512, random)));
}

TEST(Simulator, RunsDotsForEachArchitecture) {
  for (const char* const arch : {"sm_80", "sm_90", "sm_100", "sm_120"}) {
    const Trial trial = trial_of(simulator(arch), dot_of(DType::F16, 128, 32, 32));
    EXPECT_TRUE(trial.passed()) << arch;
    EXPECT_EQ(trial.outcomes[0].simulation->caveat.empty(), arch == std::string_view("sm_90")) << arch;
  }
}

TEST(Simulator, OnHopperADotOfAnyInputsIsHeldToItsLastBit) {
  for (const DType type : {DType::F16, DType::BF16, DType::F32, DType::E4M3, DType::E5M2}) {
    for (const std::size_t m : {16, 64}) {
      const Case c = dot_of(type, m, 32, 64);
      Outcome outcome = trial_of(simulator(), c).outcomes[0];
      const Expectation expected = expect(c, 0);
      EXPECT_FALSE(judge(c, 0, expected, outcome)) << name_of(type) << m;
      outcome.image[ImageLayout(c).start(2)] ^= 1;
      EXPECT_THAT(judge(c, 0, expected, outcome).value_or(Failure()).rule, HasSubstr("tensor cores"))
          << name_of(type) << m;
      outcome.capability = 100;
      EXPECT_FALSE(judge(c, 0, expected, outcome));
    }
  }
}

TEST(Simulator, ReportsWhatADeviceShowsOnlyByLuck) {
  const Case c = sum_of_many();
  EXPECT_TRUE(trial_of(simulator(), c).passed());
  const auto failure = [&](const std::string& expression, const std::string& replacement) {
    Edited edited(expression, replacement);
    return trial_of(edited, c).failure.value_or(Failure());
  };
  const Failure race = failure(R"(bar\.sync\s+0;)", "");
  EXPECT_EQ(race.kind, FailureKind::Race);
  EXPECT_EQ(race.signature, "race in shared memory");
  EXPECT_THAT(race.log, HasSubstr("kernel.py:"));
  EXPECT_THAT(failure(R"(@%p\d+ st\.shared[^;]*;)", "").rule,
              HasSubstr("shared or tensor memory that was never written"));
  EXPECT_THAT(failure(R"(@%p\d+ ld\.shared[^;]*;)", "").rule, HasSubstr("a register that was never written"));
  EXPECT_EQ(failure(R"(ld\.global[^\[]*\[ (%rd\d+) \+ 0 \];)", "$& {.reg .b32 v; ld.global.b32 v, [$1+-4];}").signature,
            "an access outside every buffer");
  EXPECT_EQ(failure(R"(bar\.sync\s+0;)", "bar.sync 0, 256;").kind, FailureKind::Hang);
}

TEST(Simulator, SkipsWhatItDoesNotKnowOrADeviceWouldRefuse) {
  Edited unknown("ret;", "pmevent 1; ret;");
  EXPECT_EQ(trial_of(unknown, sum_of_many()).skip_text(), "cuda-sim does not implement the PTX instruction pmevent");
  Edited large(R"(\.extern \.shared)", ".shared .b8 more[300000]; $&");
  EXPECT_EQ(trial_of(large, sum_of_many()).skip_text(), "the kernel needs more shared memory than the device has");
}

TEST(CrossCheck, FindsADeviceThatDiffersWithinTheModelsRange) {
  std::mt19937 random(1);
  const Case c = sketch(fmt::format("x = {}; s = sum x axis=0; result s", random_tile(DType::F32, 512, random)));
  const auto device = [](const char* replacement) { return std::make_unique<Edited>(R"(add\.f32)", replacement); };
  EXPECT_TRUE(trial_of(*make_cross_checked(device("add.rn.f32"), simulator()), c).passed());
  auto one_bit_off = std::make_unique<Edited>(R"(@%p\d+ st\.global\.b32 [^{]*\{ (%r\d+))", "xor.b32 $1, $1, 1; $&");
  EXPECT_TRUE(trial_of(*one_bit_off, c).passed());
  EXPECT_EQ(trial_of(*make_cross_checked(std::move(one_bit_off), simulator()), c).failure.value_or(Failure()).signature,
            "the device and the simulator disagree");
}

}  // namespace
}  // namespace tridiff
