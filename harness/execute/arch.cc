#include "harness/execute/arch.h"

#include "support/error.h"

namespace tridiff {

Arch arch_for(const std::string& asked, const Toolchain& toolchain) {
  if (asked.empty()) return Arch::parse(toolchain.ascend ? kUsualChip : "sm_90");
  Arch arch = Arch::parse(asked);
  if (arch.is_ascend() != toolchain.ascend.has_value()) {
    throw BadInput("--arch is {}, but the Triton in {} is {}triton-ascend; name another with --toolchain", asked,
                   toolchain.python, toolchain.ascend ? "" : "not ");
  }
  return arch;
}

}  // namespace tridiff
