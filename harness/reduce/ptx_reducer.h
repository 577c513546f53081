// Makes PTX smaller while it still fails. Its edits keep the kernel's parameters, so it is launched as before.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tridiff {

// `fails` must refuse text that is not valid PTX, and is called from up to `threads` threads. The result is the last
// text that `fails` took; or else `ptx` without its comments, line numbers and dead code, of which `fails` is not
// asked.
//
// No edit takes a register's only definition, changes what ends a loop or divides an integer, or drops a fence that an
// asynchronous instruction needs. A simulator might not notice those, or only after a long time.
std::string reduce_ptx(std::string_view ptx, const std::function<bool(const std::string&)>& fails,
                       const std::function<bool()>& stop, std::size_t threads = 1);

std::size_t count_instructions(std::string_view ptx);

}  // namespace tridiff
