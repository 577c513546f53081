// Whether a failure is a duplicate of a cause that is already named, going by the cause's statements or its message.
// docs/known-issues.md has the rules.
#pragma once

#include <optional>
#include <span>

#include "harness/execute/trial.h"
#include "harness/triage/cause.h"
#include "kernel/targets/target.h"

namespace tridiff {

struct Match {
  std::optional<std::size_t> cause = {};  // its position among those given
  // Without a cause, what is left to explain: the same case, or that case with the causes' statements taken out.
  std::optional<FailingCase> rest = {};
  // With or without a cause: a failure of another kind that happened while matching, and that no cause explains.
  std::optional<FailingCase> other = {};
};

// Whether match_cause() can give a cause the failure of this case, or of what it makes of the case.
std::function<bool(const Cause&)> bears_on(const Case& c);

// A crash with a specific signature is a duplicate if a cause has that signature, and has no patterns or matches the
// kernel. Any other failure is one only if it happens again, the statements that the causes match are wrong in no
// other way than the causes say, and the case passes without those statements. So no cause hides another bug.
//
// The case has one input set. A run must pass `tries` times to count as passing, and the failure gets as many runs to
// recur. A backend that needs a device and has none is given every variant that matching would run, and nothing
// matches on it. A variant that the target does not offer is never what is left to explain.
Match match_cause(Backend& backend, const Target& target, const FailingCase& failing, std::span<const Cause> causes,
                  std::size_t tries = 1);

}  // namespace tridiff
