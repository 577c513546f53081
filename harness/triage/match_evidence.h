// Whether a failure was proved to begin where a cause does. docs/known-issues.md has the rules.
#pragma once

#include <optional>
#include <span>

#include "harness/triage/cause.h"

namespace tridiff {

// As much of the failure's evidence as it takes to compare it with `claimed`. Nothing if the backend has no compiler
// that can be watched.
std::optional<Evidence> climb_towards(Backend& backend, const FailingCase& failing, const Evidence& claimed);

// Whether the evidence names a pass that can be left out, and the case fails in the same way without that pass.
bool fails_without_pass(Backend& backend, const FailingCase& failing, const Evidence& evidence);

// The position of a cause that has the evidence of `own`, whether or not its patterns match. `own` was named after the
// reduced form of `failing`. A cause that says how its statements go wrong claims only what match_cause() gives it.
std::optional<std::size_t> match_evidence(Backend& backend, const FailingCase& failing, const Cause& own,
                                          std::span<const Cause> causes);

}  // namespace tridiff
