// Any bytes give a valid case without undefined behaviour.
#include "fuzzers/generator/generator.h"
#include "kernel/fuzzing.h"
#include "kernel/printing/source.h"
#include "kernel/program/verify.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tridiff;
  Choices choices({data, size});
  const GeneratorSettings settings{.target = cuda_target(choices.pick({90, 80})),
                                   .profile = static_cast<Profile>(choices.below(kProfileNames.size())),
                                   .input_sets = 2,
                                   .max_tile_bits = 8};
  const Case c = generate(settings, choices);
  verify(c);
  require(settings.target.offers(c), "the target lacks something that the case uses");
  expect_all(c);
  annotated_source(c);
  return 0;
}
