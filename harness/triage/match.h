// Whether a failure is a duplicate of a cause that is already named.
#pragma once

#include <optional>
#include <span>

#include "harness/triage/cause.h"

namespace tridiff {

struct Match {
  std::optional<std::size_t> cause = {};  // its position among those given
  // Otherwise what is left to explain: the same case, or that case with the causes taken out.
  std::optional<FailingCase> rest = {};
};

// Whether one of the causes matches a statement of the case. Nothing is compiled.
bool may_account_for(std::span<const Cause> causes, const FailingCase& failing);

// A wrong result is a cause's duplicate only if the case passes once the statements that the causes
// match are replaced by loads of the model's values. So no cause hides another bug.
Match attribute(Backend& backend, const FailingCase& failing, std::span<const Cause> causes);

}  // namespace tridiff
