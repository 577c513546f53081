// Launching a case's compiled kernel in the simulator.
#pragma once

#include "backends/core/compiler.h"
#include "backends/simulator/simulator.h"

namespace tridiff {

// As CompilingBackend::launch(). A large launch uses up to `threads` threads.
std::vector<Outcome> simulate(const Job& job, const Compilation& compiled, std::size_t threads = 1,
                              const std::atomic<bool>* cancelled = nullptr);

// The `cuda-sim` backend, with the compiler of another.
class BorrowingSimulator final : public CompilingBackend {
 public:
  explicit BorrowingSimulator(Compiler& compiler) : compiler_(compiler) {}

  std::string_view name() const override { return "cuda-sim"; }
  Compiler& compiler() override { return compiler_; }
  std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override { return simulate(job, compiled); }

 private:
  Compiler& compiler_;
};

// The launch of the job's first input set as the simulator saw it, with this many of its prints. Throws ptx::Refusal.
ptx::Result trace_launch(const Job& job, const Compilation& compiled, std::size_t most_prints);

}  // namespace tridiff
