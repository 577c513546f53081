// Turns a kernel's unoptimized TTIR into a program. docs/capture.md says what is lost on the way.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "kernel/program/case.h"
#include "support/error.h"

namespace tridiff {

// It names the op.
struct NotImportable : BadInput {
  using BadInput::BadInput;
  int line = 0;  // as in Statement
};

// `launch` with the kernel in place of its own statements, verified. The text is in MLIR's generic form, and
// `passed` are the parameters that the JIT has not made constants. Throws NotImportable or BadInput.
Case import_ttir(std::string_view text, const Case& launch, const std::vector<std::size_t>& passed);

}  // namespace tridiff
