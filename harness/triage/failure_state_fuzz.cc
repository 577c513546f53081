// What results.db keeps of a failure is refused as bad input, or else can be written and read again.
#include <cstdint>
#include <cstdlib>

#include "harness/triage/failure_state.h"
#include "support/error.h"

namespace {

template <typename Parse, typename Write>
void check(std::string_view text, Parse parse, Write write) {
  std::string written;
  try {
    written = write(parse(text));
  } catch (const tridiff::BadInput&) {
    return;
  }
  if (write(parse(written)) != written) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  check(text, tridiff::parse_failure_state, tridiff::state_text);
  check(text, tridiff::parse_failure_body, tridiff::body_text);
  return 0;
}
