// The ways in which tridiff refuses to go on. Each maps to one exit status or verdict.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>
#include <utility>

namespace tridiff {

struct Error : std::runtime_error {
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

// Bad usage or input: exit status 2.
struct BadInput : Error {
  using Error::Error;
};

// The program does something that Triton gives no meaning, so nothing can be judged by it.
struct UndefinedBehaviour : BadInput {
  using BadInput::BadInput;
  int line = 0;  // as in Statement
};

// It is surely the program's fault, and not something that the model refuses out of caution.
struct ProvenUndefined : UndefinedBehaviour {
  using UndefinedBehaviour::UndefinedBehaviour;
};

// A backend is missing, a toolchain is broken or the disk is full: exit status 3.
struct CannotTest : Error {
  using Error::Error;
};

}  // namespace tridiff
