// Conformance tests: that a backend runs right kernels rightly, and that wrong ones would be noticed.
#pragma once

#include <functional>
#include <string>

#include "backends/core/backend.h"

namespace tridiff {

struct Check {
  std::string name;
  bool passed;
  std::string seen;  // what happened, for people
};

// Reports each check as it ends. The backend must have one worker, and be the only one of this
// process that is running, or its replacement could not be told.
void check_conformance(Backend& backend, const Target& target, const std::function<void(const Check&)>& report);

}  // namespace tridiff
