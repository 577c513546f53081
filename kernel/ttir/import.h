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

// What becomes of elements whose order the IR leaves open.
enum class OpenOrder : std::uint8_t { Keep, Reverse };

// The same for the IR after any pass, up to the lowering. Layouts are ignored, asynchronous ops take place at once,
// and shared and tensor memory are further buffers after those of `launch`. A tt.print whose prefix is a number
// becomes a store to such a buffer, with that number as its line.
Case import_optimized(std::string_view text, const Case& launch, const std::vector<std::size_t>& passed,
                      OpenOrder order);

}  // namespace tridiff
