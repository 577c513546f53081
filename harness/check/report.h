// The results of `check`, for a terminal and for a program.
#pragma once

#include "harness/check/check.h"

namespace tridiff {

// A line for each kernel, and then the details of all that is not right.
std::string check_text(const CheckResults& results);
std::string check_json(const CheckResults& results);

}  // namespace tridiff
