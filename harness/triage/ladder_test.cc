// The ladder and its checks, on bugs of the real Triton.
#include "harness/triage/ladder.h"

#include <gtest/gtest.h>

#include <regex>

#include "backends/simulator/cuda_sim.h"
#include "harness/execute/trial.h"
#include "harness/testing.h"
#include "harness/triage/axis_facts.h"
#include "harness/triage/blame.h"
#include "harness/triage/known.h"
#include "harness/triage/match.h"
#include "harness/triage/module_calls.h"
#include "harness/triage/module_races.h"
#include "kernel/case_file/case_file.h"
#include "kernel/testing.h"
#include "oracles/judge.h"

namespace tridiff {
namespace {

using Kind = ModuleVerdict::Kind;

Compiler& compiler() { return *compiler_of(host_testbed(), *host_testbed().find("cuda-compile")); }

Case known_case(std::string_view issue) {
  return load_case(fmt::format("{}/corpus/known/{}/case.json", TRIDIFF_SOURCE_DIR, issue)).with_input(0);
}

Compiler& blackwell_compiler() {
  static const Testbed kTestbed([] {
    TestbedSettings settings = test_settings({"cuda-compile"});
    settings.arch = "sm_100";
    return settings;
  }());
  return *compiler_of(kTestbed, *kTestbed.find("cuda-compile"));
}

LadderResult climb_with(Compiler& own, const Case& c) {
  Outcome outcome = simulate({c, {0}}, own.compile({c, {0}})).front();
  return climb_ladder(own, {c, judge_on("cuda-sim", c, 0, expect(c, 0), outcome).value(), "cuda-sim"});
}

Blame climb(const Case& c) { return climb_with(compiler(), c).blame; }

// The IR that is about to be lowered.
struct Lowered {
  explicit Lowered(Case given) : c(std::move(given)) {
    const Steps steps = compiler().compile_in_steps({c, {0}}, false).value();
    module = steps.modules.back().generic;
    passed = passed_params(steps.compilation);
  }

  Kind verdict() const { return check_module(c, expect(c, 0), {}, module, passed).kind; }
  void replace(std::string_view part, std::string_view by) { module.replace(module.find(part), part.size(), by); }

  Case c;
  std::string module;
  std::vector<std::size_t> passed;
};

TEST(Ladder, NamesWhatIsWrongInKnownIssues) {
  constexpr std::array<std::array<std::string_view, 3>, 9> kIssues{{
      {"negative-division", "axis analysis of arith.divsi", "a constancy of 4 along axis 0, but element [0] is"},
      {"negative-remainder", "axis analysis of arith.remsi", "withdraws the contiguity"},
      {"range-sum-alignment", "axis analysis of arith.addi", "withdraws the divisibility"},
      {"varying-other", "axis analysis of tt.load", "withdraws the constancy"},
      {"negative-other", "lowering of tt.load", "The first wrong value"},
      {"noinline-in-pipelined-loop", "lowering of tt.reduce", "The launch ends in"},
      {"e4b15-rounding", "front end", "where the source gives"},
      {"int8-dot-add-saturates", "pass ttir.combine", "an int8 dot may saturate"},
      {"product-sum-to-dot", "pass ttir.combine", "After it, element 224 of out0 is"},
  }};
  for (const auto& [issue, culprit, evidence] : kIssues) {
    const Blame found = climb(known_case(issue));
    EXPECT_EQ(found.culprit, culprit) << issue;
    EXPECT_NE(found.evidence.find(evidence), std::string::npos) << issue << ": " << found.evidence;
  }
}

TEST(Ladder, NamesThePassThatComputesASumInTf32) {
  std::string words;
  for (int i = 0; i < 256; ++i) words += " 2049";
  const Blame found = climb(sketch(fmt::format(
      "x = tile fp32{}; a = reshape x shape=[16,16]; p = expand_dims a axis=2; q = expand_dims a axis=0; m = fmul p q; "
      "d = sum m axis=1; result d",
      words)));
  EXPECT_EQ(found.culprit, "pass ttir.combine");
  EXPECT_NE(found.evidence.find("a tf32 dot may drop"), std::string::npos) << found.evidence;
}

TEST(Ladder, NamesThePassThatLeavesOutAWait) {
  const Blame found = climb(load_case(TRIDIFF_SOURCE_DIR "/harness/triage/samples/cases/dot-races-with-copy.json"));
  EXPECT_EQ(found.culprit, "pass ttgpuir.pipeline");
  EXPECT_NE(found.evidence.find("no ttng.warp_group_dot_wait"), std::string::npos) << found.evidence;
}

TEST(Ladder, TellsApartTheBugsOfWarpSpecialization) {
  const std::array<std::tuple<std::string_view, std::string_view, Flaw>, 10> issues{{
      {"specialize-drops-stores-loaded", "pass hopper.hopper_warpspec", Flaw::NoPartitions},
      {"specialize-equal-offsets", "pass hopper.hopper_warpspec", Flaw::WrongLoad},
      {"specialize-transposed-offsets", "pass hopper.hopper_warpspec", Flaw::WrongStore},
      {"specialize-mixed-loads", "pass hopper.hopper_warpspec", Flaw::LoadRace},
      {"specialize-barrier", "pass hopper.hopper_warpspec", Flaw::Unknown},
      {"sm100-specialize-loaded-accumulator-value", "pass ttgpuir.warp_specialize", Flaw::WrongValue},
      {"sm100-specialize-overwrites-tmem", "pass ttgpuir.warp_specialize", Flaw::OperandRace},
      {"sm100-specialize-constant-operand", "pass ttgpuir.pipeline", Flaw::OperandRace},
      {"sm100-flatten-accumulator-race", "pass ttgpuir.pipeline", Flaw::AccumulatorRace},
      {"sm100-specialize-small-descriptor", "lowering of ttng.async_tma_copy_global_to_local", Flaw::Unknown},
  }};
  for (const auto& [issue, culprit, flaw] : issues) {
    const LadderResult found =
        climb_with(issue.starts_with("sm100") ? blackwell_compiler() : compiler(), known_case(issue));
    EXPECT_EQ(found.blame.culprit, culprit) << issue << ": " << found.blame.evidence;
    EXPECT_EQ(found.proof.flaw, flaw) << issue;
  }
}

TEST(Ladder, MustProveAStageForAnIssueWithAFlawToClaimAFailure) {
  BorrowingSimulator simulator(compiler());
  const Case c = known_case("ctas-narrow-host-descriptor");
  const FailingCase failing{c, try_case(simulator, {c, {0}}, expect_all(c)).failure.value(), "cuda-sim"};
  Cause cause = KnownIssue::load(TRIDIFF_SOURCE_DIR "/corpus/known/ctas-narrow-host-descriptor").cause;
  const auto is_claimed_with = [&](Flaw flaw) {
    cause.evidence = {Blame::Stage::Lowering, "", flaw};
    return match_cause(simulator, cuda_target(90), failing, {&cause, 1}).cause.has_value();
  };
  EXPECT_TRUE(is_claimed_with(Flaw::Unknown));
  EXPECT_TRUE(is_claimed_with(Flaw::WrongFact));
  EXPECT_FALSE(is_claimed_with(Flaw::CtaRace));
}

TEST(Ladder, BlamesNoStageForALaunchThatTheDriverRefuses) {
  const Blame found = climb(known_case("ctas-narrow-host-descriptor"));
  EXPECT_EQ(found.stage, Blame::Stage::Unknown);
  EXPECT_EQ(found.evidence, "The driver refuses its arguments, so no PTX runs.");
}

// The kernel of specialize-equal-offsets with offsets that differ, which Triton compiles rightly.
Lowered specialized_loop() {
  Case c = known_case("specialize-equal-offsets");
  walk(c.program.kernel, [&](Statement& s) {
    if (is_op<"descriptor_load">(s.op) && c.program.type(s.results[0]).shape[0] == 128)
      s.operands[1] = c.program.add_constant(DType::I32, 1);
  });
  return Lowered(c);
}

TEST(Partitions, RunInTurnsAndDeadlockIfAnArrivalIsMissing) {
  Lowered lowered = specialized_loop();
  ASSERT_NE(lowered.module.find("ttg.warp_specialize"), std::string::npos);
  const auto verdict = [&](FailureKind kind) {
    return check_module(lowered.c, expect(lowered.c, 0), {kind}, lowered.module, lowered.passed);
  };
  EXPECT_EQ(verdict(FailureKind::Hang).kind, Kind::Right);
  lowered.replace("size = 512 ", "size = 513 ");
  EXPECT_EQ(verdict(FailureKind::Hang).flaw, Flaw::Deadlock);
  EXPECT_EQ(verdict(FailureKind::WrongResult).kind, Kind::Unclear);
}

TEST(Partitions, RaceWithALoadThatOneOfThemDoesNotWaitFor) {
  Lowered lowered = specialized_loop();
  const auto verdict = [&] {
    return check_races(lowered.c, {ttir::AsyncUnit::DescriptorLoads}, lowered.module, lowered.passed);
  };
  EXPECT_EQ(verdict().kind, Kind::Right);
  const std::size_t wait = lowered.module.rfind("\"ttng.wait_barrier\"");
  lowered.module.replace(wait, std::size("\"ttng.wait_barrier\"") - 1, "\"ttng.inval_barrier\"");
  EXPECT_EQ(verdict().flaw, Flaw::LoadRace);
}

// Partitions hand pointers to each other in this way.
TEST(Partitions, MayPassPointersThroughSharedMemory) {
  const auto verdict = [](bool is_written) {
    Lowered lowered(sketch("x = tile uint32 1 2 3 4; result x"));
    std::smatch store;
    const std::regex pattern(R"(("tt.store"\()(%\w+)(.* : \()(tensor<4x!tt.ptr<i32>, #\w+(<[^>]*>)?>))");
    if (!std::regex_search(lowered.module, store, pattern)) throw BadInput("no store in {}", lowered.module);
    const std::string_view memdesc = "!ttg.memdesc<4x!tt.ptr<i32>, #shared, #smem>";
    lowered.replace(store.str(), fmt::format(R"(%held = "ttg.local_alloc"({}) : ({}) -> {}
      %back = "ttg.local_load"(%held) : ({}) -> {}
      {}%back{}{})",
                                             is_written ? store.str(2) : "", is_written ? store.str(4) : "", memdesc,
                                             memdesc, store.str(4), store.str(1), store.str(3), store.str(4)));
    return lowered.verdict();
  };
  EXPECT_EQ(verdict(true), Kind::Right);
  EXPECT_NE(verdict(false), Kind::Right);
}

TEST(Partitions, MustHaveTheKernelsWarpsToCallAFunctionWithTiles) {
  const auto found_with = [](int warps, std::string_view type) {
    return call_by_other_warps(fmt::format(R"("builtin.module"() ({{
  "tt.func"() <{{sym_name = "kernel"}}> ({{
    "ttg.warp_specialize"() <{{partitionNumWarps = array<i32: 1, {}>}}> ({{
      "ttg.warp_yield"() : () -> ()
    }}, {{
      "ttg.warp_specialize.partitions"() ({{
        "ttg.warp_return"() : () -> ()
      }}, {{
        "tt.call"() <{{callee = @step}}> : () -> ()
      }}) : () -> ()
    }}) : () -> ()
  }}) : () -> ()
  "tt.func"() <{{sym_name = "step"}}> ({{
    %0 = "ub.poison"() : () -> {}
  }}) : () -> ()
}}) : () -> ()
)",
                                           warps, type),
                               4);
  };
  EXPECT_EQ(found_with(2, "tensor<8xi32>"), "a partition of 2 warps calls a function whose tiles are laid out for 4");
  EXPECT_EQ(found_with(4, "tensor<8xi32>"), "");
  EXPECT_EQ(found_with(2, "i32"), "");
}

TEST(MissingWait, ShowsInAModuleThatLeavesOneCopyTooManyInFlight) {
  Lowered lowered(known_case("noinline-in-pipelined-loop"));
  const auto verdict = [&] {
    return check_races(lowered.c, {ttir::AsyncUnit::Copies}, lowered.module, lowered.passed);
  };
  EXPECT_EQ(verdict().kind, Kind::Right);
  lowered.replace("num = 1 ", "num = 2 ");
  EXPECT_EQ(verdict().kind, Kind::Wrong);
}

TEST(AxisFacts, AreCheckedAgainstTheModelsValues) {
  const auto false_fact_in = [](const Case& c) {
    const Steps steps = compiler().compile_in_steps({c, {0}}, false).value();
    return find_fact_to_blame(compiler(), {c, {0}}, steps, [](const std::string&) { return true; });
  };
  Case c = sketch(
      "n = scalar int32 16; r = arange start=0 shape=[32]; s = add r n; q = div s 8; result q; x = tile fp32 1 2; "
      "result x");
  EXPECT_FALSE(false_fact_in(c));
  c.inputs.back().scalars.front() = wrap(DType::I32, -16);
  const FalseFact fact = false_fact_in(c).value();
  EXPECT_EQ(fact.op, "arith.divsi");
  EXPECT_EQ(fact.property, FalseFact::Property::Constancy);
}

TEST(AxisFacts, AreNotBlamedForAFailureThatStaysWithoutThem) {
  const Case c = known_case("negative-division");
  const Steps steps = compiler().compile_in_steps({c, {0}}, false).value();
  EXPECT_FALSE(find_fact_to_blame(compiler(), {c, {0}}, steps, [](const std::string&) { return false; }));
}

TEST(ModuleCheck, RunsADescriptorsAtomicUpdate) {
  Lowered lowered(
      sketch("p = buffer int32 1 2 3 4; d = make_descriptor p 1 4 4 shape=[1,4]; x = tile int32 5 6 7 8; "
             "y = reshape x shape=[1,4]; descriptor_store d y 0 0 combine=add"));
  EXPECT_EQ(lowered.verdict(), Kind::Right);
  lowered.replace("kind = 1 ", "kind = 2 ");
  EXPECT_EQ(lowered.verdict(), Kind::Wrong);
}

TEST(ModuleCheck, RunsADescriptorFromTheHost) {
  Lowered lowered(
      sketch("n = scalar int32 3; p = buffer int32 1 2 3 4; d = make_descriptor p 1 n 4 shape=[1,4] host=1; "
             "x = descriptor_load d 0 0; y = add x 77; result y"));
  EXPECT_EQ(lowered.verdict(), Kind::Right);
  lowered.replace("<77>", "<78>");
  EXPECT_EQ(lowered.verdict(), Kind::Wrong);
}

TEST(ModuleCheck, RunsInlinePtxThatDependsOnlyOnItsOperands) {
  Lowered lowered(sketch("a = tile uint8 18 52 86 120; l h = asm_nibbles a; result l; result h"));
  EXPECT_EQ(lowered.verdict(), Kind::Right);
  lowered.replace("$5, 8, 4", "$5, 9, 4");
  EXPECT_EQ(lowered.verdict(), Kind::Wrong);
  lowered.replace("$5, 9, 4", "%laneid, 8, 4");
  EXPECT_EQ(lowered.verdict(), Kind::Unclear);
}

TEST(ModuleCheck, WidensEveryFp4Number) {
  std::string bytes;
  for (int i = 0; i < 256; ++i) bytes += fmt::format(" {}", i);
  const Lowered lowered(sketch(fmt::format(
      "x = tile uint8{}; a = reshape x shape=[16,16]; b = permute a order=[1,0]; s = broadcast 127:uint8 shape=[16,1]; "
      "d = dot_scaled a b s s; result d",
      bytes)));
  EXPECT_NE(lowered.module.find("ttg.fp4_to_fp"), std::string::npos);
  EXPECT_EQ(lowered.verdict(), Kind::Right);
}

}  // namespace
}  // namespace tridiff
