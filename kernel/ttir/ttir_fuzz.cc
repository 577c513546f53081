// Any text is refused as bad input, or becomes a case that can be saved, printed and run.
#include "kernel/case_file/case_file.h"
#include "kernel/fuzzing.h"
#include "kernel/printing/source.h"
#include "kernel/ttir/import.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tridiff;
  // The parameters of the kernels in samples/.
  Case c{.program = {},
         .options = {.allow_common_idioms = true},
         .buffers = {},
         .bindings = {},
         .inputs = {{}},
         .note = {}};
  for (const DType type : {DType::F32, DType::U32, DType::F16}) {
    c.add_buffer({type, 256});
    c.inputs[0].buffers.back().resize(256, 3);
  }
  c.add_scalar(DType::I32);
  c.inputs[0].scalars.back() = 5;
  const std::string text(data, data + size);
  try {
    try_model(import_optimized(text, c, {0, 1, 2, 3}, OpenOrder::Reverse));
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): the other importer gets its turn
  }
  try {
    import_launched(text, c.program.types(c.params()), c.options);
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): likewise
  }
  try {
    c = import_ttir(text, c, {0, 1, 2, 3});
  } catch (const BadInput&) {
    return 0;
  }
  annotated_source(parse_case(case_text(c)));
  try_model(c);
  return 0;
}
