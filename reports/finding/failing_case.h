// All that is known of one failure, from which its report is written.
#pragma once

#include <optional>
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
};

// The rule that was broken, and then the element with every result for it, or the crash's text.
std::string explain(const FailingCase& evidence);

}  // namespace tridiff
