// Any crash log has a signature of one printable line.
#include <algorithm>

#include "kernel/fuzzing.h"
#include "oracles/signature.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tridiff;
  const std::string log(data, data + size);
  const std::string signature = crash_signature(log);
  require(!signature.empty(), "the signature is empty");
  require(std::ranges::all_of(signature, [](char c) { return c >= ' ' && c <= '~'; }), "it is not printable");
  require(log.find(failed_pass(log)) != std::string::npos, "the failed pass is not in the log");
  return 0;
}
