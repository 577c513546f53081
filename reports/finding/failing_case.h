// All that is known of one failure, from which its report is written.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "backends/core/backend.h"
#include "kernel/program/case.h"
#include "oracles/failure.h"

namespace tridiff {

struct FailingCase {
  Case c;
  Failure failure;
  std::string backend = {};  // on which it failed
  // What each backend that ran the failing input set left in the mismatch's element.
  std::vector<std::pair<std::string, Bits>> results = {};

  // With only the input set that failed, which is then set 0. Triage works on these.
  static FailingCase of(const Case& c, Failure failure, std::string_view backend = {});

  // The interpreter has the very same wrong bits as the device.
  bool is_shared() const;
  // The first messages of the log, without dumps of IR or Python's call stack.
  std::string messages() const;
};

// "Element 65 of the buffer of out0 (int8), in input set 0; 2 elements wrong"
std::string element_text(std::string_view buffer, DType dtype, std::int64_t index, std::int64_t set,
                         std::int64_t wrong);

// The rule that was broken, and then the element with every result for it, or the crash's text.
std::string explain(const FailingCase& failing);

}  // namespace tridiff
