// The steps of a campaign that need a toolchain. None keeps any state, so each can run on any machine, or again.
#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fuzzers/generator/policy.h"
#include "harness/triage/known.h"
#include "reports/store/store.h"

namespace tridiff {

// What is being tested.
struct Platform {
  std::string triton;
  std::string fingerprint;
  std::string target;
  std::vector<std::string> missing;  // as in Target
  std::vector<std::string> backends;
  std::string device;  // empty without one
  std::string no_device_reason;

  // Whether a case has the same outcome on both.
  bool is_like(const Platform& other) const;
};

// What replaying the known issues showed.
struct ActiveIssues {
  struct Issue {
    std::string side;
    Cause cause;
    Finding finding;
  };

  std::vector<Issue> issues = {};
  std::vector<Pattern> avoid = {};
  std::vector<std::string> fixed = {};
};

// What holds for all of a campaign.
struct CampaignConfig {
  std::uint64_t seed = 0;
  Profile profile = Profile::Default;
  std::size_t input_sets = 0;
  ActiveIssues known = {};
};

struct Lead {
  std::string backend;
  FailingCase specimen;               // unless it is `known`, with the known issues taken out
  std::optional<Finding> known = {};  // the issue that accounts for it
};

struct CaseResult {
  Summary counts = {};
  std::vector<Lead> leads = {};            // at most one for each side
  std::vector<std::string> features = {};  // for a case that was given
  std::string invalid = {};                // the case's file, if the generator got it wrong
};

struct TriageRequest {
  Lead lead;
  std::vector<Cause> learned;  // in the campaign, on that side
  bool reduce = false;         // if no cause accounts for it
  bool is_rest = false;        // of a case that was reduced before
};

struct TriageResult {
  enum class Kind : std::uint8_t {
    Open,         // no cause accounts for it, and it was not to be reduced
    Duplicate,    // of `cause`; if that is a known issue's, with its `finding`
    Named,        // as `cause`; unless that was learned before, with its `finding` and `files`
    Unconfirmed,  // it did not happen again
    CutShort,     // `files` has the best case so far
  };

  Kind kind = Kind::Open;
  Cause cause = {};
  std::optional<Finding> finding = {};
  Files files = {};
  std::optional<FailingCase> rest = {};  // what still fails without the cause that was named
  // A cause that matches none of these statements and none of the lead's would have changed nothing.
  std::set<Traits> footprint = {};
};

// Adds what a reduction showed to the causes, which are in the order of their ids.
void learn(std::vector<Cause>& causes, const Cause& lesson);

// Any number of threads may use one at once. Its steps throw CannotTest or Cancelled.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual const Platform& platform() const = 0;
  // How many kernels it compiles at a time, and how many callers keep it busy. Both may change.
  virtual std::size_t jobs() const = 0;
  virtual std::size_t lanes() const = 0;
  // Null if it is on other machines.
  virtual const Testbed* testbed() const { return nullptr; }
  // While this is set, every step ends soon.
  virtual void set_cancelled(bool cancelled) = 0;

  virtual ActiveIssues probe(const std::vector<KnownIssue>& issues) = 0;
  // Runs the given case, or else the generator's with that index.
  virtual CaseResult test(const CampaignConfig& brief, std::uint64_t index, const std::optional<Case>& given) = 0;
  virtual TriageResult rule(const CampaignConfig& brief, const TriageRequest& inquiry) = 0;
  // Whether the finding's case passes; nothing if it cannot run here, or fails in another way.
  virtual std::optional<bool> replay(const Finding& finding, const Case& c) = 0;
};

// On this machine.
class LocalExecutor final : public Executor {
 public:
  explicit LocalExecutor(const Testbed& testbed);

  const Platform& platform() const override { return platform_; }
  std::size_t jobs() const override { return testbed_.jobs(); }
  std::size_t lanes() const override { return testbed_.lanes(); }
  const Testbed* testbed() const override { return &testbed_; }
  void set_cancelled(bool cancelled) override;

  ActiveIssues probe(const std::vector<KnownIssue>& issues) override;
  CaseResult test(const CampaignConfig& brief, std::uint64_t index, const std::optional<Case>& given) override;
  TriageResult rule(const CampaignConfig& brief, const TriageRequest& inquiry) override;
  std::optional<bool> replay(const Finding& finding, const Case& c) override;

 private:
  TriageResult investigate(const CampaignConfig& brief, const TriageRequest& inquiry, const FailingCase& specimen);
  // Throws CannotTest if what went wrong on the backend may be the machine's doing.
  void check_machine(Backend& backend) const;

  const Testbed& testbed_;
  Platform platform_;
  std::atomic<bool> cancelled_ = false;
};

GeneratorSettings generator_for(const Testbed& testbed, const CampaignConfig& brief);

// How many candidates a reduction tries at a time.
inline std::size_t reduction_threads(std::size_t jobs) { return std::max<std::size_t>(1, jobs / 8); }

}  // namespace tridiff
