// What a group of failures has in common.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/triage/blame.h"
#include "kernel/targets/pattern.h"

namespace tridiff {

// A compiler's crash or hang whose text is enough to tell it from others.
bool has_specific_signature(const Failure& failure);

// The kind itself, or WrongResult for every way in which memory can be wrong after a launch.
FailureKind symptom_class(FailureKind kind);

struct Cause {
  std::string id;
  std::string title;
  FailureKind kind = FailureKind::WrongResult;
  std::string signature = {};          // if its failures speak for themselves
  std::vector<Pattern> patterns = {};  // otherwise, the statements that it is about
  std::string symptom = {};            // if set, the signature that its failures of that kind have
  std::vector<FailureKind> also = {};  // other ways in which it shows
  // If set, its failures also go away in this environment, and one that does not is another bug.
  std::map<std::string, std::string> goes_away_with = {};
  std::string limitation = {};  // where Triton documents that this does not work, if it does

  bool can_show_as(const Failure& failure) const;
  bool matches(const Traits& traits) const;
  // Makes the cause of a case in normal form also match what that case was before.
  void also_cover(const Cause& as_found);
};

// Names the cause of a failure whose case is reduced, or that speaks for itself. `cure` is the
// optimizer without which it passes, if there is one.
Cause cause_of(const Case& reduced, std::string_view backend, const Failure& failure, const Optimizer* cure = nullptr);

// The finding for a failure that is not triaged. A case has its own, unless the failure speaks for itself.
Finding raw_finding(const Case& c, std::string_view backend, const Failure& failure);

}  // namespace tridiff
