// Records the launches of a script. Given the baseline's record, it compares each with its counterpart there.
#pragma once

#include <deque>
#include <span>

#include "harness/check/session.h"
#include "harness/triage/known.h"
#include "reports/store/own_launch.h"

namespace tridiff {

struct RecordedKernel {
  Message description;
  CodeFacts facts;
  std::vector<std::string> issues;  // as from matching_issues()
};

// With its repeats. It may also be a compilation or a launch that failed, and then has no `code`.
struct RecordedLaunch {
  std::string kernel;
  std::string test;
  std::string shapes = {};
  bool is_trial = false;  // of an autotuner
  std::shared_ptr<const RecordedKernel> code = {};
  std::string description = {};  // the header of its request
  std::string pairing = {};      // launches of the two sides that share it are paired in their order
  LaunchVerdict verdict = {};    // the worst
  std::int64_t count = 0;

  std::optional<std::size_t> counterpart = {};  // its number among the baseline's
  BitsChange bits = {};
  Timing timing = {};
};

struct RecorderSettings {
  std::size_t jobs = 1;
  double seconds = 0.25;  // for the model, in each launch
  double slower_by = 10;
  std::span<const RecordedLaunch> baseline = {};
  std::span<const KnownIssue> issues = {};
};

class Recorder final : public LaunchWatcher {
 public:
  explicit Recorder(const RecorderSettings& settings);

  std::function<void()> watch(const Seen& seen) override;
  // Takes the server's records, and returns the launches in their order.
  std::vector<RecordedLaunch> finish(const std::vector<LaunchRecord>& records) &&;

 private:
  using Numbers = std::map<std::string, std::vector<std::size_t>>;  // of launches, by their pairing

  RecordedLaunch& add(RecordedLaunch launch);
  std::shared_ptr<const RecordedKernel> kernel_of(const Seen& seen, const std::string& id);
  // The launch, and how often it has now been seen.
  std::pair<RecordedLaunch*, std::uint64_t> take(const Seen& seen);

  const RecorderSettings& settings_;
  Numbers baseline_numbers_;
  std::mutex gpu_mutex_;  // one process at a time is timed
  std::mutex mutex_;      // for the rest
  std::deque<RecordedLaunch> launches_;
  Numbers numbers_;
  std::map<std::string, std::pair<RecordedLaunch*, std::uint64_t>> by_identity_;
  std::map<std::string, RecordedLaunch*> by_record_;
  std::map<std::string, std::shared_ptr<const RecordedKernel>> kernels_;
};

}  // namespace tridiff
