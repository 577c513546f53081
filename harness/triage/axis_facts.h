// Checks what Triton's axis analysis infers of each value against the values that the model computes.
#pragma once

#include <optional>
#include <string>

#include "backends/core/compiler.h"

namespace tridiff {

struct FalseFact {
  std::string op;        // whose result it is about, as in "arith.divsi"
  std::string property;  // "contiguity", "divisibility" or "constancy"
  std::string evidence;  // a sentence
};

// The false fact that a failure comes of: with hints that withdraw it, and the false facts before it, the module lowers
// to PTX of which `is_right` holds. `steps` are those of the case, which has one input set.
std::optional<FalseFact> find_fact_to_blame(Compiler& compiler, const Case& c, const Steps& steps,
                                            const std::function<bool(const std::string& ptx)>& is_right);

}  // namespace tridiff
