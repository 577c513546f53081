// Compiling for CUDA apart from launching, so that the two can happen on different machines.
#pragma once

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

// The `cuda-compile` backend.
class Compiler : public Backend {
 public:
  virtual Compilation compile(const Job& job) = 0;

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

// The same for two jobs that compile alike: it covers all but the grid, the data and the time_limit.
std::string compile_key(const Job& job);

}  // namespace tridiff
