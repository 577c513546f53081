// Makes a case smaller for as long as it stays valid and interesting.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernel/model/model.h"
#include "kernel/program/case.h"

namespace tridiff {

// One change to try. It may throw BadInput, or leave the case invalid or no smaller.
using Edit = std::function<void(Case&)>;
// Lists the edits of one kind for a case, the boldest first.
using Pass = std::vector<Edit> (*)(const Case&);

struct Reduction {
  // Sees only valid cases without undefined behaviour. Called from several threads at once.
  std::function<bool(const Case&, const std::vector<Expectation>&)> interesting;
  std::size_t threads = 1;
  std::function<bool()> stop = [] { return false; };
  std::function<void(const Case&)> improved = [](const Case&) {};
};

// Applies the passes, to an interesting case with one input set, until none makes it smaller. The
// result does not depend on the number of threads.
Case reduce(Case c, std::span<const Pass> passes, const Reduction& reduction);

// How much a statement says about a bug: 0 for plumbing, 1 for the arithmetic and comparisons that
// every index and mask is made of, 2 for all else.
int distinctness(const Program& program, const Statement& statement);

}  // namespace tridiff
