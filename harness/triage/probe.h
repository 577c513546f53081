// Which known issues a toolchain has, and matching failures against them.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harness/execute/trial.h"
#include "harness/triage/known.h"
#include "reports/store/store.h"

namespace tridiff {

// A failure on its way to a finding.
struct FailureRecord {
  // What triage is to do with it. Each of the last three includes the steps of the one before.
  enum class Next : std::uint8_t {
    Count,        // nothing more: `finding` is what it is
    Unconfirmed,  // nothing more: it was repeated, and did not recur
    Blame,        // confirm it, blame it and write its folder
    Reduce,       // reduce it first
    Name,         // match it against the causes found so far, and otherwise name its own
  };

  FailingCase failing;  // with one input set
  Finding finding;      // that it is counted under, unless triage names its cause
  Next next = Next::Name;
  Files files = {};  // for the finding's folder until triage replaces them; by default its case and its evidence

  // For a failure whose cause is not known.
  static FailureRecord unexplained(FailingCase failing);
};

// What running the known issues' cases showed.
struct ActiveIssues {
  struct Issue {
    std::string implementation;  // on which it still fails
    Cause cause;
    Finding finding;
  };

  std::vector<Issue> issues = {};
  // What the generator should steer around. The interpreter's issues are not, since a device must still be tested on
  // those ops.
  std::vector<Pattern> avoid = {};
  std::vector<std::string> fixed = {};  // the ids of those that were tried, and pass everywhere
  // The cases that failed in another way than their issues say, and that no other issue accounts for.
  std::vector<FailureRecord> changed = {};

  // Of those that are active on the backend's implementation.
  std::vector<Cause> causes(std::string_view backend) const;
  // Nothing unless the cause is one of those.
  std::optional<Finding> finding(std::string_view backend, std::string_view cause) const;
};

// The kind and the signature of the failures that a cause explains.
Failure symptom_of(const Cause& cause);

// An issue whose case still fails is active. One that passes suppresses nothing.
ActiveIssues probe_known_issues(const Testbed& testbed, std::vector<KnownIssue> issues);

// A known issue's entry in a summary.
Finding finding_of(const KnownIssue& issue, std::string_view backend);

struct KnownMatch {
  std::optional<Cause> cause;
  // The first is the failure under its known issue, or else what is left of it once the known issues' statements are
  // taken out. The second, if there is one, is another failure that happened meanwhile.
  std::vector<FailureRecord> records;
};

// The step "match known causes" of every command. Throws CannotTest if the machine may be behind a failure that no
// issue accounts for. `backend` is the testbed's, or stands for it.
KnownMatch match_known(const Testbed& testbed, Backend& backend, const FailingCase& failing, const ActiveIssues& known);

// The same for a trial that failed.
KnownMatch match_known(const Testbed& testbed, const Case& c, const Trial& trial, const ActiveIssues& known);

// Probes the issues when they are first asked for, which for most cases that people replay is never.
class LazyIssues {
 public:
  LazyIssues(const Testbed& testbed, std::vector<KnownIssue> issues) : testbed_(testbed), issues_(std::move(issues)) {}
  const ActiveIssues& get();
  // Enough to match a failure of this case, which has one input set. People mostly replay one case, so for the first
  // only the issues that bear on it are probed.
  ActiveIssues get_for(const Case& c);

 private:
  const Testbed& testbed_;
  std::vector<KnownIssue> issues_;
  std::mutex mutex_;
  std::optional<ActiveIssues> active_;
  std::atomic<int> asked_ = 0;
};

}  // namespace tridiff
