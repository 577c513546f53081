// Whether a failure is a duplicate of a cause that is already named.
#pragma once

#include <optional>
#include <span>

#include "harness/cause.h"

namespace tridiff {

// A case with one input set, and how it fails.
struct Specimen {
  Case c;
  Failure failure;

  static Specimen of(const Case& c, Failure failure);
};

struct Attribution {
  std::optional<std::size_t> cause = {};  // its position among those given
  // Otherwise what is left to explain: the same case, or that case with the causes taken out.
  std::optional<Specimen> rest = {};
};

// Whether one of the causes matches a statement of the case. Nothing is compiled.
bool may_account_for(std::span<const Cause> causes, const Specimen& specimen);

// A wrong result is a cause's duplicate only if the case passes once the statements that the causes
// match are replaced by loads of the model's values. So no cause hides another bug.
Attribution attribute(Backend& backend, const Specimen& specimen, std::span<const Cause> causes);

}  // namespace tridiff
