// Launching a case's compiled kernel in the simulator.
#pragma once

#include "backends/core/compiler.h"

namespace tridiff {

// As CompilingBackend::launch(). A large launch uses up to `threads` threads.
std::vector<Outcome> simulate(const Job& job, const Compilation& compiled, std::size_t threads = 1,
                              const std::atomic<bool>* cancelled = nullptr);

}  // namespace tridiff
