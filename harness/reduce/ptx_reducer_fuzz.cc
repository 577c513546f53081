// Any text can be reduced, whichever candidates fail.
#include <cstdint>

#include "harness/reduce/ptx_reducer.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  int steps = 0;
  tridiff::reduce_ptx(
      std::string(data, data + size), [](const std::string& text) { return text.size() % 4 == 0; },
      [&] { return ++steps > 100; });
  return 0;
}
