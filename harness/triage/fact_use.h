// Turns a false fact of the axis analysis into wrong code, so that it is triaged like any other failure.
#pragma once

#include <optional>

#include "harness/triage/axis_facts.h"

namespace tridiff {

// The case on the fact's input set, with a load or a store more that is wrong if the compiler relies on the fact.
// Nothing if no value of the source has the fact's elements, or if no such access fits in a case.
std::optional<Case> with_use_of(const FalseFact& fact, const Case& c);

}  // namespace tridiff
