// Checks that each function of a module is called by as many warps as its layouts are made for.
#pragma once

#include <string>

namespace tridiff {

// Describes a partition with another number of warps that calls a function with tiles. Empty if there is none, or if
// the module cannot be read.
std::string call_by_other_warps(const std::string& generic, int kernel_warps);

}  // namespace tridiff
