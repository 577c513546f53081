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

// What tells apart two reduced kernels on which the compiler crashes with one message, or in one pass. Types are left
// out: one slip in a pass goes wrong for several types and precisions, and reduction may not get from one to another.
struct CrashTieBreak {
  explicit CrashTieBreak(const Case& reduced);

  std::string op;  // that the kernel is about, as a clause such as "op:dot"
  bool has_several_ctas;
  bool has_host_descriptor;
};

}  // namespace tridiff
