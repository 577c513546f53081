#include "harness/triage/blame.h"

#include <algorithm>

#include "harness/triage/smallest_ptx.h"
#include "kernel/edits/edit.h"
#include "kernel/program/op.h"
#include "oracles/signature.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Stage = Blame::Stage;

struct Experiment {
  std::string without;
  std::string how;
  Switches switches;
};

// Runs one failing case under other conditions, often enough that a pass is no luck.
class Retrial {
 public:
  Retrial(const FailingCase& failing, const Confirmation& confirmation)
      : c_(failing.c),
        time_limit_(time_limit_to_finish(failing.failure)),
        expected_(expect_all(failing.c)),
        confirmation_(confirmation) {}

  bool is_reliable() const {
    const auto [launches, compiles] = confirmation_.repeats;
    return confirmation_.rate == 1 || confirmation_.rate * static_cast<double>(launches * compiles) >= 2.5;
  }
  Trial on(Backend& backend, const Switches& switches = {}) const {
    return try_repeatedly(backend, {c_, {0}, switches, time_limit_}, expected_, confirmation_.repeats);
  }
  // Of dozens of experiments with a flaky failure, some pass once by luck.
  bool passes_on(Backend& backend, const Switches& switches = {}) const {
    for (int round = 0; round < (confirmation_.rate == 1 ? 1 : 4); ++round) {
      if (!on(backend, switches).passed()) return false;
    }
    return true;
  }

 private:
  const Case& c_;
  TimeLimit time_limit_;
  const std::vector<Expectation> expected_;
  const Confirmation& confirmation_;
};

// From the last stage backwards: switching off an early one changes what all later ones see.
std::vector<Experiment> experiments(Backend& backend) {
  std::vector<Experiment> list;
  list.reserve(kOptimizers.size());
  for (const auto& [name, off, stage] : kOptimizers)
    list.push_back({std::string(name), fmt::format("{}=1", off), {{{std::string(off), "1"}}}});
  std::vector<std::string> passes = backend.passes();
  std::ranges::reverse(passes);
  for (const std::string& pass : passes)
    list.push_back({pass, fmt::format("the pass {} left out", pass), {.skipped_passes = {pass}}});
  return list;
}

// The front end passes these on as they are, and each side has its own code for them.
bool converts_floats(const Program& program) {
  return std::ranges::any_of(list_statements(program), [&](const Statement* statement) {
    return is_op<"cast">(statement->op) && program.type(statement->operands[0]).is(kFloats) &&
           program.type(statement->results[0]).is(kFloats);
  });
}

// The two launchers run the same code, so if only one fails it is the launcher.
std::optional<Blame> blame_launcher(const Testbed& testbed, const BackendInfo& failed, const Retrial& retrial) {
  for (const auto& other : testbed.backends()) {
    const BackendInfo& info = other->info();
    const bool has_other_launcher = info.implementation == failed.implementation && info.needs_device() &&
                                    failed.needs_device() && info.uses_tritons_launcher != failed.uses_tritons_launcher;
    if (!has_other_launcher || !retrial.passes_on(*other)) continue;
    return Blame{"launcher",
                 fmt::format("The same kernel passes on {}, and fails on {}. The backend {} uses Triton's launcher, "
                             "and the other tridiff's own.",
                             info.name, failed.name, (info.uses_tritons_launcher ? info : failed).name),
                 Stage::Launcher};
  }
  return {};
}

// triton-ascend runs a program for each of its later stages.
std::optional<Blame> blame_tool(const Failure& failure) {
  constexpr std::string_view kRunning = "running ";
  std::string tool = failed_tool(failure.log);
  for (const std::string_view line : split(failure.log, "\n")) {
    if (failure.kind == FailureKind::Hang && line.starts_with(kRunning)) tool = line.substr(kRunning.size());
  }
  if (tool != "triton-adapter-opt" && tool != "bishengir-compile") return {};
  if (failure.log.find("Failed to parse input file") != std::string::npos)
    return Blame{"triton-adapter-opt", "It succeeds, but bishengir-compile cannot read what it wrote."};
  const std::string pass = failed_pass(failure.log);
  return Blame{
      tool,
      fmt::format("That program, which {}, {}{}. An earlier stage may have made the IR that it cannot handle.",
                  tool == "bishengir-compile" ? "takes linalg on to the chip's code" : "turns Triton's IR into linalg",
                  failure.kind == FailureKind::Hang ? "was the last to start before the time limit" : "failed",
                  pass.empty() ? "" : ", in the pass " + pass)};
}

// Ascend's compiler has no optional passes. But its first stages also run on the host.
Blame blame_ascend(const Testbed& testbed, const FailingCase& failing, const Retrial& retrial) {
  if (failing.is_shared()) {
    return {"front end (suspected)",
            "The interpreter gives the same wrong bits, and the two share only the front end. "
            "They may also make the same slip apart, or tridiff's model may be wrong."};
  }
  const auto host =
      std::ranges::find(testbed.backends(), Execution::Host, [](const auto& each) { return each->info().execution; });
  if (host == testbed.backends().end())
    return {"unknown", "Add --backend ascend-cpu to learn whether the kernel's linalg is right."};
  const Trial trial = retrial.on(**host);
  if (trial.passed())
    return {"after linalg", "Its linalg is right on the host, which leaves bishengir-compile, CANN and the launcher."};
  if (!trial.failure) return {"unknown", "Its linalg cannot run on the host."};
  return {"linalg (suspected)",
          "Its linalg, in ir/kernel.ttadapter, fails on the host. That points to triton-adapter-opt or a stage before "
          "it, unless the lowering for the host is at fault."};
}

// From the crash's own text. Nothing if it names no stage.
std::optional<Blame> blame_by_text(const Failure& failure) {
  if (std::optional<Blame> tool = blame_tool(failure)) return tool;
  const auto has = [&](std::string_view text) { return failure.log.find(text) != std::string::npos; };
  if (const std::string pass = failed_pass(failure.log); !pass.empty()) {
    const bool lowers =
        pass.ends_with("ToLLVM") || pass.ends_with("ToLLVMPass") || pass.find("Allocat") != std::string::npos;
    const Stage stage = lowers ? Stage::Lowering : Stage::Pass;
    if (failure.kind == FailureKind::Hang)
      return Blame{"pass " + pass,
                   "MLIR reports that this pass was running when the compiler was aborted at its time limit.", stage};
    return Blame{"pass " + pass,
                 "MLIR reports that the pipeline failed while this pass ran. An earlier pass may have made the IR that "
                 "it cannot handle.",
                 stage};
  }
  if (failure.kind == FailureKind::Hang) return {};
  if (has("PTXASError")) return Blame{"ptxas", "ptxas refused the PTX, or crashed on it.", Stage::Ptxas};
  if (has("error encountered during parsing"))
    return Blame{"front end", "The IR that Triton made from the source does not verify, before any pass has run.",
                 Stage::FrontEnd};
  if (has("CompilationError"))
    return Blame{"front end", "Triton raised CompilationError while it turned the source into IR.", Stage::FrontEnd};
  if (has("LLVM ERROR") || has("/llvm/lib/") || has("llvm/include/"))
    return Blame{"LLVM", "The message is LLVM's, and no MLIR pass was running.", Stage::Llvm};
  return {};
}

// The PTX is right, and the device is not.
std::optional<Blame> blame_after_ptx(const Testbed& testbed, Backend& backend, const Retrial& retrial,
                                     bool must_agree) {
  if (std::optional<Blame> launcher = blame_launcher(testbed, backend.info(), retrial)) return launcher;
  if (retrial.passes_on(backend, {{{std::string(kOptimizers[0].off), "1"}}})) {
    return Blame{"ptxas", "Its PTX is right in the simulator, and the device is right without ptxas's optimizer.",
                 Stage::Ptxas};
  }
  if (!must_agree) return {};
  return Blame{"ptxas",
               "Its PTX is right in the simulator, and leaves the device no freedom. The device is wrong, also without "
               "ptxas's optimizer.",
               Stage::Ptxas};
}

// What is left where no stage is proved.
Blame blame_by_switches(const Testbed& testbed, const FailingCase& failing, const Retrial& retrial,
                        std::size_t threads) {
  Backend& backend = *testbed.find(failing.backend);
  if (!retrial.is_reliable())
    return {"unknown", "It fails too seldom for a pass with a stage switched off to show anything."};
  if (testbed.arch().is_ascend() && failing.failure.is_in_compiler()) {
    return {
        "Triton's IR",
        "It fails before the fork starts any of its programs, and raises nothing: while Triton's own code builds or "
        "optimizes the IR."};
  }
  if (testbed.arch().is_ascend()) return blame_ascend(testbed, failing, retrial);
  if (std::optional<Blame> launcher = blame_launcher(testbed, backend.info(), retrial)) return *launcher;
  if (failing.failure.kind == FailureKind::Hang)
    return {"unknown", "No stage was switched off, since each try could take the whole time limit."};
  const std::vector<Experiment> all = experiments(backend);
  for (std::size_t first = 0; first < all.size(); first += threads) {
    std::vector<int> cures(std::min(threads, all.size() - first));
    parallel_for(cures.size(), threads,
                 [&](std::size_t i) { cures[i] = retrial.passes_on(backend, all[first + i].switches) ? 1 : 0; });
    const auto cure = static_cast<std::size_t>(std::ranges::find(cures, 1) - cures.begin());
    if (cure == cures.size()) continue;
    const Experiment& found = all[first + cure];
    return {"goes away without " + found.without,
            fmt::format("It passes with {}, and with no later stage switched off. That stage may only expose a bug "
                        "that lies elsewhere.",
                        found.how)};
  }
  const std::string tried =
      fmt::format("It does not pass with the optimizer of ptxas or LLVM off, or with any one of {} passes left out.",
                  all.size() - kOptimizers.size());
  if (!failing.is_shared() || converts_floats(failing.c.program)) return {"unknown", tried};
  return {"front end (suspected)",
          tried +
              " The interpreter gives the same wrong bits, and the two share only the front end. They may also "
              "make the same slip apart, or tridiff's model may be wrong."};
}

}  // namespace

Compiler* compiler_of(const Testbed& testbed, const Backend& failed) {
  for (const auto& backend : testbed.backends()) {
    if (backend->info().implementation != failed.info().implementation) continue;
    if (auto* const compiling = dynamic_cast<CompilingBackend*>(backend.get())) return &compiling->compiler();
    if (auto* const compiler = dynamic_cast<Compiler*>(backend.get())) return compiler;
  }
  return nullptr;
}

std::optional<LadderResult> blame_crash(Compiler* compiler, const Job& job, const Failure& crash) {
  std::optional<LadderResult> located = compiler != nullptr ? locate_crash(*compiler, job, crash) : std::nullopt;
  // The crash's own text has the name that people search for.
  std::optional<Blame> stated = blame_by_text(crash);
  if (!stated) return located;
  return LadderResult{std::move(*stated), located ? std::move(located->proof) : Proof()};
}

const Optimizer* find_curing_optimizer(const Testbed& testbed, const FailingCase& failing,
                                       const Confirmation& confirmation) {
  const Retrial retrial(failing, confirmation);
  if (is_interpreter(failing.backend) || testbed.arch().is_ascend() || failing.failure.is_in_compiler() ||
      failing.failure.kind == FailureKind::Hang || !retrial.is_reliable())
    return nullptr;
  const auto* const found = std::ranges::find_if(kOptimizers, [&](const Optimizer& optimizer) {
    return retrial.passes_on(*testbed.find(failing.backend), {{{std::string(optimizer.off), "1"}}});
  });
  return found == kOptimizers.end() ? nullptr : found;
}

Blame blame(const Testbed& testbed, const FailingCase& failing, const Confirmation& confirmation, std::size_t threads,
            Proof* proof) {
  if (is_interpreter(failing.backend))
    return {"interpreter", "It fails with TRITON_INTERPRET=1, where nothing is compiled.", Stage::Interpreter};
  Backend& backend = *testbed.find(failing.backend);
  Compiler* const compiler = compiler_of(testbed, backend);
  const bool is_in_compiler = failing.failure.is_in_compiler();
  const Job job{failing.c, {0}, {}, time_limit_for(failing.failure)};
  if (std::optional<LadderResult> located =
          is_in_compiler ? blame_crash(compiler, job, failing.failure) : std::nullopt) {
    if (proof != nullptr) *proof = std::move(located->proof);
    return located->blame;
  }

  const Retrial retrial(failing, confirmation);
  Blame unproved{"unknown", ""};
  if (compiler != nullptr && !is_in_compiler) {
    LadderResult result = climb_ladder(*compiler, failing);
    if (proof != nullptr) *proof = std::move(result.proof);
    if (result.blame.stage != Stage::Unknown) return result.blame;
    if (result.is_ptx_right && backend.info().needs_device() && retrial.is_reliable()) {
      const bool always_fails = confirmation.rate == 1;
      std::optional<Blame> found = blame_after_ptx(testbed, backend, retrial, always_fails && result.is_ptx_determined);
      auto* const device = dynamic_cast<CompilingBackend*>(&backend);
      if (found && found->stage == Stage::Ptxas && always_fails && proof != nullptr && device != nullptr)
        proof->reduce_ptx = [=] { return smallest_ptx(*device, failing, threads); };
      if (found) return *found;
    }
    unproved = std::move(result.blame);
  }
  Blame found = blame_by_switches(testbed, failing, retrial, threads);
  if (found.stage == Stage::Unknown && !unproved.evidence.empty())
    found.evidence = unproved.evidence + " " + found.evidence;
  return found;
}

}  // namespace tridiff
