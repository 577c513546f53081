// The triage of one failure: confirm it, reduce it, name its cause, blame it, and make its files.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "harness/triage/probe.h"

namespace tridiff {

struct TriageRequest {
  FailureRecord record;
  std::vector<Cause> learned = {};  // the causes that the campaign has named so far, on that implementation
  bool investigate = false;         // if no cause accounts for it; otherwise it is only matched
  bool is_residual = false;         // it is what was left of a case that was reduced before
};

struct TriageResult {
  enum class Kind : std::uint8_t {
    Open,         // no cause accounts for it, and it was not to be investigated
    Duplicate,    // of `cause`; if that is a known issue's, with its `finding`, and with `files` if it was reduced
    Named,        // as `cause`; unless that was learned before, with its `finding` and `files`
    Described,    // it keeps the id that it came with, and has its `finding` and `files`
    Unconfirmed,  // a crash, fault or hang that did not happen again
    Slow,         // it had only met a time limit
    CutShort,     // `files` has the best case so far
  };

  Kind kind = Kind::Open;
  Cause cause = {};
  std::optional<Finding> finding = {};
  Files files = {};
  std::optional<FailingCase> residual = {};  // what still fails without the cause that was named
  std::optional<FailingCase> other = {};     // a failure with another symptom that happened meanwhile
  // A cause that matches none of these statements and none of the failing case's would have changed nothing.
  std::set<Traits> statements_seen = {};
};

struct InvestigationSettings {
  std::size_t threads = 1;
  // When reduction must settle for the best case so far.
  std::function<bool()> stop = [] { return false; };
  // Called with each case that is smaller than the one before, and that the backend has failed on.
  std::function<void(const Case&)> improved = [](const Case&) {};
};

// Adds what a reduction showed to the causes, which are in the order of their ids.
void learn(std::vector<Cause>& causes, const Cause& cause);

// `backend` is the testbed's, or stands for it. Reduction never leads into a statement that a known issue matches.
// Throws CannotTest or Cancelled.
TriageResult investigate(const Testbed& testbed, Backend& backend, const ActiveIssues& known,
                         const TriageRequest& request, const InvestigationSettings& settings);

}  // namespace tridiff
