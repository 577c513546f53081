// Which statement a reduced kernel's failure is about, in words and as a pattern.
#pragma once

#include <string>
#include <vector>

#include "kernel/targets/pattern.h"
#include "oracles/failure.h"

namespace tridiff {

struct Subject {
  std::string text;
  std::vector<std::string> clauses = {};
  Traits traits = {};
};

// With `name_context` the text also names the ops that feed the statement. `raised` says that the failure
// is an exception of the interpreter.
Subject subject_of(const Case& c, FailureKind kind, bool name_context, bool raised);

}  // namespace tridiff
