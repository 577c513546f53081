// The words for a race.
#pragma once

#include "backends/simulator/machine.h"

namespace tridiff::ptx {

// "thread 37 of block (1, 0, 0) at `...` (kernel.py:12:20; line 88 of the PTX)".
std::string describe_access(const Grid& grid, const Event& event, Who lane);

// `place` is as in Result, and `where` is the address within it. `action` is what the later access does to it: "read".
Stop race(const Grid& grid, std::string_view place, std::string_view where, const Conflict& earlier, const Event& later,
          Who lane, std::string_view action);

}  // namespace tridiff::ptx
