// The model on generated programs with data that was not made for them: it gives a result or refuses.
#include "fuzzers/generator/generator.h"
#include "fuzzers/generator/values.h"
#include "kernel/fuzzing.h"
#include "kernel/program/verify.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tridiff;
  Choices choices({data, size});
  const Case generated = generate({.target = cuda_target(90), .input_sets = 1, .max_tile_bits = 8}, choices);
  for (const int chance : {3, 20, 100}) {
    Case c = generated;
    InputSet& input = c.inputs.front();
    const auto upset = [&](DType dtype, Bits& bits) {
      if (choices.percent(chance)) bits = draw_value(dtype, Fill::Edges, choices.bits());
    };
    for (std::size_t i = 0; i < c.params().size(); ++i) {
      const Type& type = c.program.type(c.params()[i]);
      if (!type.pointer) upset(type.dtype, input.scalars[i]);
    }
    for (std::size_t i = 0; i < c.buffers.size(); ++i) {
      for (Bits& bits : input.buffers[i]) upset(c.buffers[i].dtype, bits);
    }
    try {
      verify(c);
    } catch (const BadInput&) {
      continue;
    }
    try_model(c);
  }
  return 0;
}
