// Any text is refused as bad input, or is a case that can be saved, printed and run.
#include "kernel/case_file/case_file.h"
#include "kernel/fuzzing.h"
#include "kernel/printing/source.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tridiff;
  Case c;
  try {
    c = parse_case(std::string(data, data + size));
  } catch (const BadInput&) {
    return 0;
  }
  const std::string text = case_text(c);
  const Case again = parse_case(text);
  require(case_text(again) == text, "saving changes the case");
  require(annotated_source(again) == annotated_source(c), "saving changes the kernel");
  try_model(c);
  return 0;
}
