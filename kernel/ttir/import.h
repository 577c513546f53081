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
// becomes an Event (events.h).
Case import_optimized(std::string_view text, const Case& launch, const std::vector<std::size_t>& passed,
                      OpenOrder order);

// A kernel as a script launches it. It may hold the ops of ops/unprinted.h, and takes their pointers.
struct LaunchedProgram {
  struct Line {
    std::string file;
    int number = 0;
    bool operator==(const Line&) const = default;
  };

  Program program;
  std::vector<Line> lines = {};  // a Statement's `line` counts these from 1
  // What Triton leaves open and the program has settled in one way, such as "the order in which a combiner is applied".
  std::string assumed_order = {};
};

// `params` are the kernel's, with a pointer in the place of a descriptor. The IR of Gluon has layouts, and the program
// then has further parameters, as with import_optimized(). Throws NotImportable, whose text says where, or BadInput.
LaunchedProgram import_launched(std::string_view text, const std::vector<Type>& params, const Options& options);

}  // namespace tridiff
