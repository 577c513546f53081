// What a toolchain compiles for where no device decides it.
#pragma once

#include <string>

#include "backends/core/toolchain.h"
#include "kernel/targets/target.h"

namespace tridiff {

// What is asked for, or if that is empty what is usual for the toolchain. Throws BadInput.
Arch arch_for(const std::string& asked, const Toolchain& toolchain);

}  // namespace tridiff
