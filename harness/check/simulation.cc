#include "harness/check/simulation.h"

#include "backends/core/arguments.h"

namespace tridiff {

SimulatedLaunch::SimulatedLaunch(const ScriptLaunch& launch, const PagedMemory::Transfer& fetch, ptx::Launch how)
    : memory(launch.allocations, fetch) {
  constexpr Bits kScratchAddress = Bits{1} << 47;
  const ScriptKernel& kernel = launch.kernel;
  how.threads = kernel.shape.threads;
  how.shared_bytes = kernel.shape.shared_bytes;
  how.cluster = kernel.shape.cluster;
  for (std::size_t axis = 0; axis < 3; ++axis)
    how.grid.at(axis) = static_cast<ptx::Word>(launch.grid.at(axis)) * how.cluster.at(axis);
  how.is_lenient = true;
  how.memory = memory.regions();
  for (const Argument& argument : launch.arguments)
    how.arguments.insert(how.arguments.end(), argument.passed.begin(), argument.passed.end());
  std::deque<Mapping> scratch;
  for (const std::size_t size : kernel.scratch) {
    const Bits address = size == 0 ? 0 : kScratchAddress + (Bits{scratch.size()} << 44);
    if (size != 0)
      how.memory.push_back({address, scratch.emplace_back(size * how.grid[0] * how.grid[1] * how.grid[2]).bytes()});
    how.arguments.push_back(passed_number(address));
  }
  result = kernel.code.value().run(how);
}

}  // namespace tridiff
