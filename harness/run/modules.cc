#include "harness/run/modules.h"

#include "harness/execute/trial.h"
#include "harness/reduce/module_reducer.h"
#include "harness/triage/blame.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostModuleBytes = 64 << 20;

// A job needs a case, although the compiler does not look at it.
Job job_for(std::string module) {
  static const Case kEmpty = [] {
    Case c;
    c.inputs.resize(1);
    return c;
  }();
  return {.c = kEmpty, .sets = {0}, .module = std::move(module)};
}

std::optional<Failure> failure_of(Compiler& compiler, Job job) {
  const std::vector<Expectation> nothing(1);
  Trial trial = try_case(compiler, job, nothing);
  if (trial.ran_out_of_time() && job.time_limit == TimeLimit::Usual) {
    job.time_limit = TimeLimit::Long;
    trial = try_case(compiler, job, nothing);
  }
  return trial.failure;
}

}  // namespace

bool is_module_file(const std::filesystem::path& path) {
  return path.extension() == ".ttir" || path.extension() == ".ttgir" || path.extension() == ".mlir";
}

std::string load_module(const std::filesystem::path& path) {
  std::string text = read_file(path, kMostModuleBytes);
  std::erase(text, '\r');
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find("tt.func") == std::string::npos)
    throw BadInput("{} is no module of Triton's IR: it has no tt.func", path.string());
  return text;
}

std::optional<FailureRecord> try_module(const Testbed& testbed, const std::string& name, const std::string& module,
                                        const std::function<bool()>& stop) {
  Backend& backend = *testbed.backends().front();
  Compiler* const compiler = compiler_of(testbed, backend);
  if (compiler == nullptr)
    throw BadInput("{} is IR, which needs one of the backends cuda, cuda-sim and cuda-compile", name);
  Steps::Module best = compiler->read_module(job_for(module));
  if (best.generic.empty())
    throw BadInput("Triton {} cannot read {}: {:.400}", testbed.toolchain().triton_version, name, trim(best.text));
  const std::optional<Failure> failure = failure_of(*compiler, job_for(module));
  if (!failure) return {};
  testbed.check_machine(backend);

  // A reproducer's pipeline has the options.
  const std::string pipeline = module.substr(std::min(module.find("{-#"), module.size()));
  const auto fails = [&](const std::string& text) {
    Job job = job_for(text + pipeline);
    job.time_limit = time_limit_for(*failure);
    const std::optional<Failure> again = failure_of(*compiler, job);
    return again && again->looks_like(*failure);
  };
  const bool reduces = !stop() && fails(best.generic);
  if (reduces) best = compiler->read_module(job_for(reduce_module(best.generic, fails, stop)));
  const bool is_cut_short = reduces && stop();

  Job job = job_for(best.text + pipeline);
  job.time_limit = time_limit_for(*failure);
  FailureRecord record = FailureRecord::unexplained({job.c, *failure, std::string(backend.name())});
  const LadderResult located =
      blame_crash(compiler, job, *failure).value_or(LadderResult{{"unknown", "Its log names no stage."}});
  if (record.finding.is_raw && reduces && !is_cut_short) {
    // Its message says too little to tell it from other crashes, so its stage and its reduced module name it.
    record.finding.id = fmt::format("{}-{:.8}", implementation_of(backend.name()),
                                    stable_hash(located.blame.culprit + failure->signature + best.generic));
    record.finding.is_raw = false;
  } else if (record.finding.is_raw) {
    record.finding.id += fmt::format("-{:.8}", stable_hash(module));
  }
  record.finding.is_partly_reduced = is_cut_short;
  record.next = FailureRecord::Next::Count;
  record.finding.blame = located.blame;
  record.finding.statements = count_ops(best.generic);
  record.files = proof_files(located.proof, located.blame);
  const bool has_layouts = module.find("ttg.num-warps") != std::string::npos;
  record.files[!pipeline.empty() ? "kernel.mlir" : has_layouts ? "kernel.ttgir" : "kernel.ttir"] = job.module;
  record.files["log.txt"] = failure->log;
  return record;
}

}  // namespace tridiff
