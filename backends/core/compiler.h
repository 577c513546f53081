// Compiling for CUDA apart from launching, so that the two can happen on different machines.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "backends/core/backend.h"

namespace tridiff {

struct Compilation {
  Outcome outcome;          // Compiled, or why not
  std::string launch = {};  // JSON: what the runner must know about the kernel
  std::string cubin = {};
  std::string ptx = {};  // without its debug sections; a bundle of tridiff 0.1.0 has none
};

// What a compilation made on its way.
struct Steps {
  struct Module {
    std::string pass;      // that made it, as Switches names it; for the first, nothing
    std::string pipeline;  // that pass as triton-opt takes it; may be empty
    std::string text;
    std::string generic;  // the same in MLIR's generic form
  };
  struct LlvmModule {
    std::string pass;  // likewise
    std::string text;
    std::string ptx;
  };

  Compilation compilation = {{Outcome::Status::Skipped}};
  // Each differs from the one before. The last is about to be lowered.
  std::vector<Module> modules = {};
  std::vector<LlvmModule> llvm = {};
  // What was running when it failed, if it did.
  struct Running {
    std::string stage;  // as a finding names it
    std::string pass;
    std::string pipeline;
  } last = {};
};

// What Triton's axis analysis says of a value, for each of its axes.
struct AxisFacts {
  Shape contiguity;
  Shape divisibility;
  Shape constancy;
};

// The `cuda-compile` backend.
class Compiler : public Backend {
 public:
  virtual Compilation compile(const Job& job) = 0;
  // Compiles one pass at a time. Of LLVM's modules it keeps only the first, unless `each_llvm_pass` is set. Nothing if
  // there is no compiler to watch, as in a bundle.
  virtual std::optional<Steps> compile_in_steps(const Job& /*job*/, bool /*each_llvm_pass*/) { return {}; }
  // The job's module in both forms. If it is not valid, the generic one is empty and the other says why.
  virtual Steps::Module read_module(const Job& /*job*/) { return {}; }
  // The PTX, without LLVM's optimizer, for a module in place of the job's last. Empty if that fails.
  virtual std::string lower(const Job& /*job*/, const std::string& /*module*/) { return {}; }
  // The facts for the pointers of each load that has the attribute tridiff.probe, by that number. The module has
  // layouts. Empty if this Triton does not tell.
  virtual std::map<std::size_t, AxisFacts> axis_facts(const Job& /*job*/, const std::string& /*module*/) { return {}; }
  // The cubin for PTX in place of the job's. Empty if ptxas refuses it.
  virtual std::string assemble(const Job& /*job*/, const std::string& /*ptx*/) { return {}; }

  std::string_view name() const final { return "cuda-compile"; }
  std::vector<Outcome> run(const Job& job) final { return {compile(job).outcome}; }
};

// A backend that launches what a Compiler makes.
class CompilingBackend : public Backend {
 public:
  virtual Compiler& compiler() = 0;
  // As run(), for a kernel that compiled. The outcomes lack what the compilation says.
  virtual std::vector<Outcome> launch(const Job& job, const Compilation& compiled) = 0;

  std::vector<std::string> passes() final { return compiler().passes(); }
  std::vector<Outcome> run(const Job& job) final;
};

// The toolchain's compiler, or what the settings put in its place.
std::unique_ptr<Compiler> make_compiler(const BackendSettings& settings, int capability);

// The same for two jobs that compile alike: it covers the kernel, its specialization, its options and the switches.
std::string compile_key(const Job& job);

}  // namespace tridiff
