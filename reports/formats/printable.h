#pragma once

#include <string>
#include <string_view>

namespace tridiff {

// Text from a compiler or a file as valid UTF-8, with the control characters that would drive a terminal replaced.
std::string printable(std::string_view text);

}  // namespace tridiff
