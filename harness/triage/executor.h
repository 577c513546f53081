// The steps of a campaign that need a toolchain. None keeps any state, so each can run on any machine, or again.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "fuzzers/generator/policy.h"
#include "harness/triage/investigate.h"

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
  // A new campaign of that command on it, starting now.
  StoredCampaign new_campaign(CommandName command) const;
};

// What decides a campaign's generated cases, and how their failures are matched.
struct CampaignConfig {
  std::uint64_t seed = 0;
  Profile profile = Profile::Default;
  std::size_t input_sets = 0;
  ActiveIssues known = {};
};

// What a command's judge makes of one case.
struct CaseResult {
  Summary counts = {};
  std::vector<FailureRecord> failures = {};
  std::vector<std::string> features = {};  // for a case that was given
  std::string invalid = {};                // the case's file, if the generator got it wrong

  void add(std::vector<FailureRecord> more) { std::ranges::move(more, std::back_inserter(failures)); }
};

struct ReplayResult {
  std::optional<Replay> replay = {};         // nothing if the case cannot run here
  std::vector<FailureRecord> failures = {};  // if its symptom has changed
};

// Any number of threads may use one at once. Its steps throw CannotTest or Cancelled.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual const Platform& platform() const = 0;
  // How many kernels it compiles at a time, and how many callers keep it busy. Both may change.
  virtual std::size_t jobs() const = 0;
  virtual std::size_t threads() const = 0;
  // How many candidates a reduction tries at a time.
  virtual std::size_t reduction_threads() const { return 1; }
  // While this is set, every step ends soon.
  virtual void set_cancelled(bool cancelled) = 0;
  // Throws CannotTest if the toolchain is no longer the one that the platform describes.
  virtual void check_toolchain() const {}

  virtual ActiveIssues probe(const std::vector<KnownIssue>& issues) = 0;
  // Runs and judges the given case, or else the generator's with that index, and matches its failures.
  virtual CaseResult test(const CampaignConfig& config, std::uint64_t index, const std::optional<Case>& given) = 0;
  virtual TriageResult triage(const ActiveIssues& known, const TriageRequest& request) = 0;
  // Runs the case of an earlier campaign's finding.
  virtual ReplayResult replay(const ActiveIssues& known, const Finding& finding, const Case& c) = 0;
};

// On this machine.
class LocalExecutor final : public Executor {
 public:
  // In a gate the testbed is the candidate, and a regression is reduced only to cases on which `baseline` does better.
  explicit LocalExecutor(const Testbed& testbed, const Testbed* baseline = nullptr);

  const Testbed& testbed() const { return testbed_; }
  const std::atomic<bool>& cancelled() const { return cancelled_; }
  GeneratorSettings generator(const CampaignConfig& config) const;

  const Platform& platform() const override { return platform_; }
  std::size_t jobs() const override { return testbed_.jobs(); }
  std::size_t threads() const override { return testbed_.lanes(); }
  std::size_t reduction_threads() const override;
  void set_cancelled(bool cancelled) override;
  void check_toolchain() const override;

  ActiveIssues probe(const std::vector<KnownIssue>& issues) override { return probe_known_issues(testbed_, issues); }
  CaseResult test(const CampaignConfig& config, std::uint64_t index, const std::optional<Case>& given) override;
  TriageResult triage(const ActiveIssues& known, const TriageRequest& request) override;
  ReplayResult replay(const ActiveIssues& known, const Finding& finding, const Case& c) override;

 private:
  const Testbed& testbed_;
  const Testbed* baseline_;
  Platform platform_;
  std::atomic<bool> cancelled_ = false;
};

// The model's expectations for a generated case. If it is not valid, nothing, and `result` says so.
std::optional<std::vector<Expectation>> check_generated(const Case& c, CaseResult& result);

}  // namespace tridiff
