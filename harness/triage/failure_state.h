// What triage keeps of a failure in results.db, so that a campaign can be continued, merged or grouped again.
#pragma once

#include <compare>
#include <optional>
#include <set>
#include <string>

#include "harness/triage/probe.h"

namespace tridiff {

// Orders the failures of a campaign.
struct FailureKey {
  std::string implementation;
  std::uint64_t index = 0;   // of its case
  std::uint64_t part = 0;    // tells apart the failures that one case has on that implementation
  bool is_residual = false;  // it is what still fails once the first cause is taken out

  std::string text() const;
  auto operator<=>(const FailureKey&) const = default;
};

struct FailureState {
  FailureKey key;
  std::string symptom = {};  // its implementation, kind and signature
  bool has_name = false;     // the id of its finding does not depend on reducing it
  bool is_timeout = false;
  std::string finding = {};          // the key of the finding that it is counted under
  std::string label = {};            // the name of its case, if that has one
  bool waiting = true;               // to be investigated
  std::string dependency_hash = {};  // of the learned causes that had a bearing on it
  std::optional<Cause> cause = {};   // that was learned from it
  bool wrote_folder = false;         // of its finding
  std::size_t bytes = 0;             // of its body; 0 if that is not stored
};

// The large part, which is read only when the failure is worked on.
struct FailureBody {
  FailureRecord record;
  std::set<Traits> statements_seen = {};  // as in TriageResult
};

std::string state_text(const FailureState& state);
std::string body_text(const FailureBody& body);
// These throw BadInput.
FailureState parse_failure_state(std::string_view text);
FailureBody parse_failure_body(std::string_view text);

// The same for two lists that are equal.
std::string causes_text(const std::vector<Cause>& causes);

}  // namespace tridiff
