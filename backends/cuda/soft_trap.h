// A failed assertion ends a CUDA context, and a new one takes longer than several compilations. A soft trap prints the
// same message, and ends only its thread.
#pragma once

#include <string>
#include <string_view>

namespace tridiff {

// The PTX with soft traps in place of the driver's, and otherwise the same instructions. Empty if it has no assertion.
// Only the first assertion that fails in a loaded module prints, because the other threads go on with wrong values.
std::string with_soft_traps(std::string_view ptx);

}  // namespace tridiff
