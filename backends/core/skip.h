// Why a backend did not run a case. A skip is neither a pass nor a failure.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tridiff {

struct Skip {
  enum class Reason : std::uint8_t {
    Resources,       // `subject` names what the kernel needs too much of, such as "shared memory"
    MissingOp,       // `subject` names the op that this backend does not implement
    MissingFeature,  // `subject` names what the toolchain or the target does not offer
    Time,            // the interpreter's limit
    NotInBundle,
    NotJudged,   // `subject` says why the model cannot judge the kernel
    FreeMemory,  // the device has too little of it at the moment, which says nothing about the compiler
  };

  Reason reason = Reason::Resources;
  // It is the same for many kernels, so it holds no size and no line number.
  std::string subject = {};

  // The reason as the JSON output has it: "out of resources", "lacks an op", "lacks NAME", "out of time", ...
  std::string key() const;
  // For people: "the interpreter does not implement tl.inline_asm_elementwise".
  std::string text(std::string_view backend) const;
};

}  // namespace tridiff
