// All that is known of one failure, from which its report is written.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/backend.h"
#include "kernel/case.h"
#include "oracles/failure.h"

namespace tridiff {

struct Evidence {
  Case c;
  std::string backend;  // the one that failed
  Failure failure;
  // What each backend that ran the failing input set left in the mismatch's element.
  std::vector<std::pair<std::string, Bits>> results = {};

  // The interpreter has the very same wrong bits as the device.
  bool is_shared() const;
};

// The rule that was broken, and then the element with every result for it, or the crash's text.
std::string explain(const Evidence& evidence);

}  // namespace tridiff
