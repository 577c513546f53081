// Any text is refused, or becomes a kernel whose launch ends without touching memory that is not its own.
#include "backends/simulator/program.h"
#include "backends/simulator/testing.h"
#include "kernel/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tridiff;
  const std::string text(data, data + size);
  try {
    const auto program = ptx::load_program(text, "kernel");
    // Larger ones are within the simulator's limits, and beyond the fuzzer's.
    if (program->local_bytes > 1 << 12) return 0;
    std::string memory(1 << 16, '\1');
    const std::string pointer(reinterpret_cast<const char*>(&ptx::kFirstGlobalAddress),
                              sizeof ptx::kFirstGlobalAddress);
    ptx::Kernel(text, "kernel")
        .run({.threads = 128,
              .shared_bytes = 1 << 15,
              .arguments = std::vector(program->params.size(), pointer),
              .memory = {{ptx::kFirstGlobalAddress, memory}},
              .most_steps = 1000});
  } catch (const ptx::Refusal&) {
    return 0;
  }
  return 0;
}
