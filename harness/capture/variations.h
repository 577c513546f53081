// Cases for a campaign that are made from the user's own.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernel/program/case.h"

namespace tridiff {

// Makes a campaign's cases in place of the generator.
struct CaseSource {
  std::string identity;  // changes whenever `make` may give other cases
  // The same case for the same arguments, on any number of threads at once. May throw BadInput.
  std::function<Case(std::uint64_t seed, std::uint64_t index)> make;
  // Whether the case with that index is made from a captured kernel.
  std::function<bool(std::uint64_t index)> is_captured;
};

// One of the cases with other inputs, and often other launch options and a changed program. It is valid, and has no
// source of its own. Throws BadInput only if `from` is not valid.
Case vary(const Case& from, std::uint64_t seed, std::size_t input_sets);

// Varies the cases below these paths in turn. Those that the model cannot judge are named to `say` and left out.
// Throws BadInput if none is left.
CaseSource variations_of(const std::vector<std::string>& paths, std::size_t input_sets,
                         const std::function<void(std::string_view)>& say);

}  // namespace tridiff
