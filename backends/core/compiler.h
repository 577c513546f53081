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
};

// The `cuda-compile` backend.
class Compiler : public Backend {
 public:
  virtual Compilation compile(const Job& job) = 0;

  std::string_view name() const final { return "cuda-compile"; }
  std::vector<Outcome> run(const Job& job) final { return {compile(job).outcome}; }
};

// The same for two jobs that compile alike: it covers all but the grid, the data and the time_limit.
std::string compile_key(const Job& job);

}  // namespace tridiff
