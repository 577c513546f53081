// Any text is refused as bad input, or is evidence whose bits fit their type.
#include "kernel/fuzzing.h"
#include "reports/finding/evidence.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tridiff;
  try {
    const std::optional<WrongElement> element = parse_evidence(std::string(data, data + size), "").element;
    require(!element || element->nearest <= all_ones(element->dtype), "the bits to compare with are too wide");
  } catch (const BadInput&) {
    return 0;
  }
  return 0;
}
