// What a campaign and tridiff-guide, its libFuzzer worker, agree on.
//
// A request has the counters that the worker's last input "reached", and "shared": the counters of
// inputs that were found elsewhere, whose bytes are the payload. The first request also has a "seed".
// The reply's payload is the next input.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tridiff {

// Of every input, in bytes. Choices reads another size as another case altogether.
inline constexpr std::size_t kInputSize = 1024;

// Features are numbered from 1, modulo this.
inline constexpr std::uint32_t kCounters = 1 << 17;

}  // namespace tridiff
