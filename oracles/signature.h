// Reads a crash's own text.
#pragma once

#include <string>
#include <string_view>

namespace tridiff {

// The signature of an access that the simulator finds outside the case's memory.
inline constexpr std::string_view kStrayAccess = "an access outside every buffer";

// One line that names what went wrong, without the paths, line numbers, types and sizes that
// differ between kernels, machines and builds. Never empty.
std::string crash_signature(std::string_view log);

// The MLIR pass that the log says failed, or "".
std::string failed_pass(std::string_view log);

// The program that triton-ascend ran and that failed, such as "bishengir-compile"; empty if none did.
std::string failed_tool(std::string_view log);

}  // namespace tridiff
