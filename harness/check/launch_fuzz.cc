// A line that describes a kernel and one that describes its launch are refused as bad input, or give allocations that
// lie apart and hold every tensor's.
#include "harness/check/launch.h"
#include "kernel/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace tridiff;
  const std::string text(data, data + size);
  const std::size_t cut = std::min(text.find('\n'), text.size());
  const ScriptKernel kernel({text.substr(0, cut)});
  const ScriptLaunch launch(kernel, {text.substr(cut)});
  launch.program_text(launch.programs() - 1);
  Bits end = 0;
  for (const Allocation& each : launch.allocations)
    require(std::exchange(end, each.end()) <= each.address && each.size != 0, "allocations overlap");
  for (const Argument& argument : launch.arguments) {
    launch.element_text(argument.bits + 1, argument.type.dtype, launch.arguments.size());
    const Allocation own = argument.allocation.value_or(Allocation());
    const Allocation* const found = launch.allocation_at(own.address);
    require(own.size == 0 || (found != nullptr && found->end() >= own.end()), "a tensor's allocation is lost");
    for (const Bits at : {argument.bits, own.end() - 1})
      require(!argument.extent.contains(at) || argument.extent.spans(at), "an element lies outside its tensor");
  }
  return 0;
} catch (const tridiff::BadInput&) {
  return 0;
}
