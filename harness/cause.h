// What a group of failures has in common, and whether another failure belongs to it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/trial.h"
#include "kernel/pattern.h"

namespace tridiff {

// A compiler's crash or hang whose text is enough to tell it from others.
bool speaks_for_itself(const Failure& failure);

struct Cause {
  std::string id;
  std::string title;
  std::string signature = {};  // if its failures speak for themselves
  // The statements that it is about. With a signature they only steer the generator.
  std::vector<Pattern> patterns = {};
  std::string limitation = {};  // where Triton documents that this does not work, if it does

  bool matches(const Traits& traits) const;
};

// Names the cause of a failure whose case is reduced, or that speaks for itself.
Cause cause_of(const Case& reduced, std::string_view backend, const Failure& failure);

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

// A wrong result is a cause's duplicate only if the case passes once the statements that the cause
// matches are replaced by loads of the model's values. So no cause hides another bug.
Attribution attribute(Backend& backend, const Specimen& specimen, std::span<const Cause> causes);

}  // namespace tridiff
