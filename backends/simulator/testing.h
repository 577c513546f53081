// For tests: a few lines of PTX, run as a kernel.
//
// The lines find the thread's number in %tid, its word of `memory` at [%own], the start of `memory` in %base, and the
// address of 64 KiB of shared memory in %smem. They may use %p0 to %p9, %h0 to %h9, %r0 to %r39 and %d0 to %d9.
#pragma once

#include <string>
#include <vector>

#include "backends/simulator/simulator.h"

namespace tridiff::ptx {

inline constexpr Bits kFirstGlobalAddress = Bits{1} << 32;

inline std::string module_text(std::string_view lines, std::string_view target = "sm_90a",
                               std::string_view before = "") {
  return fmt::format(R"(.version 8.7
.target {}
.address_size 64
.extern .shared .align 1024 .b8 dynamic[];
{}
.visible .entry kernel(.param .u64 .ptr .global .align 1 memory) {{
.reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<40>, %tid, %smem; .reg .b64 %d<10>, %base, %own;
ld.param.b64 %base, [memory]; mov.u32 %tid, %tid.x; mad.wide.u32 %own, %tid, 4, %base; mov.u32 %smem, dynamic;
{}
}})",
                     target, before, lines);
}

struct Ran : Result {
  std::vector<Word> memory;
};

inline Ran run_module(const std::string& text, Launch launch = {}, std::vector<Word> memory = std::vector<Word>(1024)) {
  launch.shared_bytes = 1 << 16;
  launch.arguments = {std::string(reinterpret_cast<const char*>(&kFirstGlobalAddress), sizeof kFirstGlobalAddress)};
  launch.memory = {{kFirstGlobalAddress, {reinterpret_cast<char*>(memory.data()), 4 * memory.size()}}};
  return {Kernel(text, "kernel").run(launch), std::move(memory)};
}

inline Ran run_lines(std::string_view lines, const Launch& launch = {}) {
  return run_module(module_text(lines), launch);
}

}  // namespace tridiff::ptx
