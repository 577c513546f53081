// Names the op whose PTX first computes a wrong value, by printing each op's result without changing any layout.
#pragma once

#include <optional>
#include <string>

#include "backends/core/compiler.h"

namespace tridiff {

struct WrongOp {
  std::string name;      // "tt.load"
  std::string evidence;  // a sentence
};

// `module` is the generic text that was lowered to make `compilation`. The job's case has one input set.
std::optional<WrongOp> find_wrong_op(Compiler& compiler, const Job& job, const Compilation& compilation,
                                     const std::string& module);

}  // namespace tridiff
