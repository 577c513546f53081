#include "harness/triage/ladder.h"

#include <algorithm>

#include "backends/simulator/cuda_sim.h"
#include "harness/execute/confirm.h"
#include "harness/triage/axis_facts.h"
#include "harness/triage/cause.h"
#include "harness/triage/module_calls.h"
#include "harness/triage/module_check.h"
#include "harness/triage/module_races.h"
#include "harness/triage/wrong_op.h"
#include "oracles/judge.h"
#include "support/lists.h"

namespace tridiff {
namespace {

using Stage = Blame::Stage;

bool is_specialized(const Steps::Module& module) {
  return module.generic.find("\"ttg.warp_specialize\"") != std::string::npos;
}

bool asks_to_specialize(const Steps::Module& module) {
  return module.generic.find("tt.warp_specialize") != std::string::npos;
}

class Ladder {
 public:
  Ladder(Compiler& compiler, const FailingCase& failing, Depth depth)
      : compiler_(compiler),
        depth_(depth),
        c_(failing.c),
        job_(rerun_of(c_, failing.failure)),
        failure_(failing.failure),
        expected_(expect(c_, 0)) {}

  LadderResult climb() {
    steps_ = compiler_.compile_in_steps(job_, false).value_or(Steps());
    if (steps_.modules.empty() || steps_.llvm.empty()) {
      LadderResult result = unknown("This Triton cannot be run one pass at a time.");
      result.has_steps = !steps_.modules.empty();
      return result;
    }
    passed_ = passed_params(steps_.compilation);
    // A race comes first, since the one order that the model tries may or may not turn it into a wrong result.
    const bool is_race = failure_.kind == FailureKind::Race;
    const std::optional<Launched> raced = is_race ? std::optional(launch(steps_.compilation.ptx)) : std::nullopt;
    if (std::optional<LadderResult> found = raced ? in_races(*raced) : std::nullopt) return std::move(*found);
    const ModuleVerdict last = verdict(steps_.modules.size() - 1);
    if (last.kind != ModuleVerdict::Kind::Right) {
      if (std::optional<LadderResult> found = in_modules([&](std::size_t module) { return verdict(module); }))
        return std::move(*found);
    }
    const Launched optimized = raced ? *raced : launch(steps_.compilation.ptx);
    if (optimized.is_skipped())
      return unknown(fmt::format("It cannot be simulated: {}.", optimized.outcome.skip.text("cuda-sim")));
    if (!optimized.outcome.simulation) return unknown("The driver refuses its arguments, so no PTX runs.");
    if (!optimized.failure) {
      const std::optional<Code> usual = compiler_.compile(job_).outcome.code;
      const std::optional<Code>& stepped = steps_.compilation.outcome.code;
      if (!usual || !stepped || usual->digest != stepped->digest)
        return unknown("Compiled one pass at a time, it gets other code, whose PTX is right in the simulator.");
      LadderResult result = unknown("Its PTX is right in the simulator.");
      result.is_ptx_right = true;
      result.is_ptx_determined = optimized.outcome.simulation->is_determined;
      return result;
    }
    if (!is_same_symptom(*optimized.failure, failure_) && optimized.failure->kind != FailureKind::Race)
      return unknown("In the simulator it fails in another way.");
    if (std::optional<LadderResult> found = is_race ? std::nullopt : in_races(optimized)) return std::move(*found);
    if (std::optional<LadderResult> found = in_calls()) return std::move(*found);
    const Launched plain = launch(steps_.llvm.front().ptx);
    if (plain.is_skipped())
      return unknown("Its PTX is wrong, and the PTX without LLVM's optimizer cannot be simulated.");
    if (last.kind != ModuleVerdict::Kind::Right)
      return unknown(
          fmt::format("Its PTX is wrong, but the model cannot clear the IR that was lowered: {}.", last.detail));
    if (has_partitions() &&
        (optimized.failure->kind == FailureKind::Race || optimized.failure->kind == FailureKind::Hang))
      return unknown("The model does not find that in the IR, but it tries only one order of the partitions.");
    if (optimized.failure->kind == FailureKind::Hang && c_.options.num_ctas != 1 &&
        steps_.modules.back().generic.find("ttng.wait_barrier") != std::string::npos)
      return unknown("It may hang at an mbarrier, and the model does not follow those of several CTAs.");
    if (!plain.failure) return in_llvm();
    if (is_right_with_plain_code_generator()) {
      return {{"LLVM's code generator",
               "From the same LLVM IR, the PTX is right only if the code generator does not optimize. The lowering may "
               "have given LLVM undefined behaviour.",
               Stage::Llvm},
              {.before = steps_.llvm.front().text, .is_llvm = true}};
    }
    return in_lowering(plain);
  }

 private:
  struct Launched {
    Outcome outcome;
    std::optional<Failure> failure;

    bool is_skipped() const { return outcome.status == Outcome::Status::Skipped; }
  };

  static LadderResult unknown(std::string why) { return {{"unknown", std::move(why)}}; }

  ModuleVerdict verdict(std::size_t module) const {
    return check_module(c_, expected_, failure_, steps_.modules[module].generic, passed_);
  }

  Launched launch(const std::string& ptx) const {
    Compilation compilation = steps_.compilation;
    compilation.ptx = ptx;
    Launched launched{simulate(job_, compilation).front(), {}};
    launched.failure = judge_on("cuda-sim", c_, 0, expected_, launched.outcome);
    return launched;
  }

  bool is_right(const std::string& ptx) const {
    if (ptx.empty()) return false;
    const Launched launched = launch(ptx);
    return !launched.is_skipped() && !launched.failure;
  }

  // This switch leaves out the passes over LLVM's IR, and also the optimizations of the code generator.
  bool is_right_with_plain_code_generator() const {
    return is_right(compiler_.compile({c_, {0}, {{{std::string(kOptimizers[1].off), "1"}}}, job_.time_limit}).ptx);
  }

  bool has_partitions() const { return is_specialized(steps_.modules.back()); }

  ModuleVerdict races(std::size_t module, RaceKind kind) const {
    return check_races(c_, kind, steps_.modules[module].generic, passed_);
  }

  // The pass that has brought in the race that the launch has.
  std::optional<LadderResult> in_races(const Launched& launched) const {
    const std::optional<RaceKind> kind = race_kind_of(launched.outcome);
    if (!kind || (kind->unit == ttir::AsyncUnit::None && !has_partitions())) return {};
    return in_modules([&](std::size_t module) { return races(module, *kind); });
  }

  // The model ignores layouts, and so does not notice such a call. It is harmless if every warp holds the whole tile.
  std::optional<LadderResult> in_calls() const {
    return in_modules([&](std::size_t number) {
      const Steps::Module& module = steps_.modules[number];
      std::string call = is_specialized(module) ? call_by_other_warps(module.generic, c_.options.num_warps) : "";
      return call.empty() ? ModuleVerdict{ModuleVerdict::Kind::Right}
                          : ModuleVerdict{ModuleVerdict::Kind::Wrong, std::move(call), Flaw::WrongWarps};
    });
  }

  // The IR says when it frees the buffer of a copy. Other buffers may be freed by their last use.
  bool has_ir_every_wait(const Launched& launched) const {
    const std::optional<RaceKind> kind = race_kind_of(launched.outcome);
    return kind && kind->unit == ttir::AsyncUnit::Copies &&
           races(steps_.modules.size() - 1, *kind).kind == ModuleVerdict::Kind::Right;
  }

  // In other passes one bug shows in all of these ways, by what the kernel does with the value that is wrong.
  Flaw flaw_in_specializing(const Steps::Module& right, const Steps::Module& wrong) const {
    if (is_specialized(right)) return Flaw::Unknown;
    if (is_specialized(wrong)) return compare_accesses(c_, right.generic, wrong.generic, passed_);
    return asks_to_specialize(right) && !asks_to_specialize(wrong) ? Flaw::NoPartitions : Flaw::Unknown;
  }

  // The first wrong module after the last that is right.
  std::optional<LadderResult> in_modules(const std::function<ModuleVerdict(std::size_t)>& verdict_on) const {
    const std::vector<Steps::Module>& modules = steps_.modules;
    std::size_t wrong = modules.size();
    ModuleVerdict fault{ModuleVerdict::Kind::Wrong};
    std::size_t first = modules.size();  // of those that are not right
    for (; first > 0; --first) {
      ModuleVerdict found = verdict_on(first - 1);
      if (found.kind == ModuleVerdict::Kind::Right) break;
      if (found.kind == ModuleVerdict::Kind::Wrong) std::tie(wrong, fault) = std::pair(first - 1, std::move(found));
    }
    if (wrong == modules.size()) return {};
    if (wrong == 0) {
      return LadderResult{
          {"front end", fmt::format("In the IR that it makes, before any pass has run, {}.", fault.detail),
           Stage::FrontEnd},
          {.after = modules[0].text}};
    }
    if (first == 0)
      return unknown(
          fmt::format("It is wrong after {}, but the model cannot clear the IR before that.", modules[wrong].pass));
    if (fault.flaw == Flaw::Unknown) fault.flaw = flaw_in_specializing(modules[first - 1], modules[wrong]);
    std::vector<std::string_view> names;
    for (std::size_t i = first; i <= wrong; ++i) names.push_back(modules[i].pass);
    return LadderResult{
        {fmt::format("pass {}", fmt::join(names, " or ")),
         fmt::format("The IR before it is right in the model. After it, {}.", fault.detail), Stage::Pass},
        {modules[first - 1].text, modules[wrong].text, first == wrong ? modules[wrong].pipeline : "", false,
         fault.flaw},
        first == wrong ? modules[wrong].pass : ""};
  }

  std::optional<LadderResult> in_axis_analysis() const {
    const std::optional<FalseFact> fact =
        find_fact_to_blame(compiler_, job_, steps_, [&](const std::string& ptx) { return is_right(ptx); });
    if (!fact) return {};
    return LadderResult{{"axis analysis of " + fact->op,
                         fmt::format("The IR after the last pass is right in the model. {} The lowering relies on "
                                     "that: the PTX is right once a hint withdraws the {}.",
                                     fact->evidence, name_of(fact->property)),
                         Stage::Lowering},
                        {.before = steps_.modules.back().text, .flaw = Flaw::WrongFact},
                        {},
                        fact->op};
  }

  LadderResult in_lowering(const Launched& plain) const {
    // Passes place the waits, and the lowering the barriers.
    if (plain.outcome.simulation->race.lacks_own_wait && !has_ir_every_wait(plain))
      return unknown(
          "Its PTX lacks a wait for an asynchronous op, which either a pass or the lowering may have left out.");
    if (std::optional<LadderResult> found = depth_ == Depth::Stage ? std::nullopt : in_axis_analysis())
      return std::move(*found);
    const std::string& module = steps_.modules.back().generic;
    const std::optional<WrongOp> op =
        depth_ == Depth::Stage ? std::nullopt : find_wrong_op(compiler_, job_, steps_.compilation, module);
    const bool uses_buffer = op && (op->name.starts_with("ttg.local_") || op->name.starts_with("ttg.async_") ||
                                    op->name.starts_with("ttng."));
    const bool is_between_ctas = plain.outcome.simulation->race.is_between_ctas;
    return {
        {op ? "lowering of " + op->name : "lowering",
         "The IR after the last pass is right in the model, and its PTX is wrong without LLVM's optimizer too. " +
             (op ? op->evidence + " " : "") + "A pass may have chosen a layout that the lowering cannot handle.",
         Stage::Lowering},
        {.before = steps_.modules.back().text, .flaw = uses_buffer && is_between_ctas ? Flaw::CtaRace : Flaw::Unknown},
        {},
        op ? op->name : ""};
  }

  LadderResult in_llvm() const {
    constexpr std::string_view kEvidence = "The PTX is right without LLVM's optimizer, and wrong with it.";
    constexpr std::string_view kDoubt = "The lowering may have given LLVM undefined behaviour.";
    const std::optional<Steps> steps = depth_ == Depth::Stage ? std::nullopt : compiler_.compile_in_steps(job_, true);
    const std::vector<Steps::LlvmModule>& modules = steps ? steps->llvm : steps_.llvm;
    const auto wrong =
        std::ranges::find_if(modules, [&](const auto& each) { return launch(each.ptx).failure.has_value(); });
    if (wrong == modules.begin() || wrong == modules.end() || launch((wrong - 1)->ptx).is_skipped())
      return {{"LLVM", fmt::format("{} {}", kEvidence, kDoubt), Stage::Llvm}};
    return {{"LLVM's " + wrong->pass, fmt::format("{} It is first wrong after that pass. {}", kEvidence, kDoubt),
             Stage::Llvm},
            {.before = (wrong - 1)->text, .after = wrong->text, .is_llvm = true}};
  }

  Compiler& compiler_;
  Depth depth_;
  const Case& c_;
  const Job job_;
  const Failure& failure_;
  const Expectation expected_;
  Steps steps_;
  std::vector<std::size_t> passed_;
};

}  // namespace

LadderResult climb_ladder(Compiler& compiler, const FailingCase& failing, Depth depth) {
  return Ladder(compiler, failing, depth).climb();
}

std::optional<LadderResult> locate_crash(Compiler& compiler, const Job& job, const Failure& crash) {
  const std::optional<Steps> steps = compiler.compile_in_steps(job, false);
  const std::optional<Failure> failure = steps ? judge(job.c, 0, {}, steps->compilation.outcome) : std::nullopt;
  if (!failure || !is_same_symptom(*failure, crash)) return {};
  const auto stage =
      parse_name<Stage>(kStageNames, steps->last.stage.empty() ? "unknown" : steps->last.stage, "a stage");
  if (stage == Stage::Unknown) return {};
  const std::string culprit = !steps->last.pass.empty()  ? "pass " + steps->last.pass
                              : stage == Stage::Lowering ? "translation to LLVM IR"
                              : stage == Stage::Llvm     ? "LLVM"
                              : stage == Stage::Ptxas    ? "ptxas"
                                                         : "front end";
  LadderResult result{
      {culprit, "It was running when the compiler failed. An earlier stage may have made the IR that it cannot handle.",
       stage}};
  if (!steps->modules.empty() && (stage == Stage::Pass || stage == Stage::Lowering))
    result.proof.before = steps->modules.back().text;
  if (stage == Stage::Pass) result.proof.pipeline = steps->last.pipeline;
  return result;
}

}  // namespace tridiff
