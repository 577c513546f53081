// For the libFuzzer targets, *_fuzz.cc. An exception that leaves one is a finding, like a sanitizer's report.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "kernel/model/model.h"
#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace tridiff {

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

// Runs the model on a verified case, which it may refuse. Sanitizers make it slow, so most of the work
// that it is allowed counts as done.
inline void try_model(const Case& c) {
  // That takes effect after a statement, which is too late if the first is a long loop around nothing.
  const std::vector<Statement>& body = c.program.kernel.body;
  if (!body.empty() && !body.front().regions.empty()) return;
  try {
    const Expectation expected = expect(c, 0, [](const Frame& frame, const Statement&) {
      frame.launch().work = std::max(frame.launch().work, kMaxWork - (1 << 16));
    });
    require(expected.tight <= expected.written, "more elements are exact than are written");
  } catch (const BadInput&) {
    return;
  }
}

}  // namespace tridiff
