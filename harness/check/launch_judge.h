// What the files that judge a launch share.
//
// The model says what a sample of the programs must leave, and finds the kernel's mistakes. The simulator runs the same
// programs from the script's own PTX. Then the whole launch is made, and its output is held to both.
#pragma once

#include "harness/check/comparison.h"
#include "harness/check/judge_launch.h"
#include "harness/check/simulation.h"

namespace tridiff {

// Nothing while the launch is right so far.
using Answer = std::optional<LaunchVerdict>;

class LaunchJudge {
 public:
  LaunchJudge(const ScriptLaunch& launch, Script& script, const JudgeSettings& settings)
      : launch_(launch),
        kernel_(launch.kernel),
        script_(script),
        settings_(settings),
        from_script_([this](Bits address, std::span<char> bytes) { fetch(address, bytes); }),
        before_(launch.allocations, from_script_),
        why_no_model_(kernel_.why_no_model),
        why_no_code_(kernel_.why_no_code) {}

  LaunchVerdict run();

 private:
  using Kind = LaunchVerdict::Kind;
  using Runner = JudgeSettings::Runner;
  using End = ptx::Result::End;
  using Pages = PagedMemory::Pages;

  static constexpr std::span<const std::int64_t> kAll{};  // of the programs

  void fetch(Bits address, std::span<char> bytes);
  bool is_whole() const { return std::ssize(programs_) == launch_.programs(); }
  double share_of_programs() const;
  double budget(double in_second) const { return settings_.seconds * static_cast<double>(settings_.jobs) * in_second; }
  // What Triton leaves open and the model has settled; empty if nothing.
  std::string assumed_order() const;
  LaunchVerdict verdict(Kind kind, std::string reason) const;
  // The compiled code has gone wrong in this program. The compiler is at fault, unless the kernel has misled it.
  LaunchVerdict miscompiled(const std::string& what, std::int64_t program);
  // The compiler is at fault if the source has no race.
  LaunchVerdict race(const std::string& consequence);
  // Null if the simulator refuses.
  std::unique_ptr<SimulatedLaunch> simulate(std::span<const std::int64_t> programs, bool finds_races,
                                            bool backward = false);
  double steps_of_all() const { return sample_ ? static_cast<double>(sample_->result.steps) / share_of_programs() : 0; }
  bool can_simulate_all(double budgets) const {
    return sample_ && steps_of_all() <= budgets * budget(kSimulatedStepsInSecond);
  }
  std::string byte_text(Bits address) const;
  LaunchVerdict passed() const;

  // In judge_sample.cc.
  // Takes the model's run. Nothing unless the kernel is at fault.
  Answer take(Expected expected);
  Answer judge_sample();
  Answer judge_tuning();
  // For a run that has not finished, or that has strayed.
  Answer judge_ending(const ptx::Result& result);
  // A dot may be summed in another order than was tried first.
  std::optional<WrongElement> find_wrong_in_any_order(PagedMemory& after);
  Answer judge_simulation();
  // Nothing unless `after` misses an estimate.
  Answer judge_estimates(PagedMemory& after, bool has_other_programs);
  // With the warps and the programs in the opposite order, each pair of accesses that races comes the other way round.
  Answer judge_races();
  std::unique_ptr<SimulatedLaunch> simulate_alone(std::int64_t program, bool backward);
  // Whether it has the same wrong result by itself, in either order of its warps. No race explains that.
  bool is_wrong_alone(std::int64_t program);

  // In judge_whole.cc.
  // Gives the script its results, whatever the verdict is.
  void simulate_for_script();
  // The elements that other programs have no business with.
  std::vector<Write> own_writes() const;
  // Runs all programs, and judges what those beyond the sample have done.
  Answer judge_other_programs();
  // Of the programs beyond the sample, one that stores inside an allocation but outside the tensors.
  std::optional<std::int64_t> find_stray_writer();
  Answer judge_all_programs();
  // The runner has gone wrong, although the simulator has not.
  LaunchVerdict blame_runner(const std::string& what, std::int64_t program);
  // They are needed to explain a fault, after which a GPU's memory can no longer be read.
  void fetch_integers();
  Answer judge_runner();
  bool is_determined() const;
  LaunchVerdict in_another_order() const;
  Answer judge_without_model(PagedMemory& after);

  const ScriptLaunch& launch_;
  const ScriptKernel& kernel_;
  Script& script_;
  const JudgeSettings& settings_;
  PagedMemory::Transfer from_script_;
  PagedMemory before_;
  std::string why_no_model_;
  std::string why_no_code_;

  std::optional<LaunchModel> model_;
  std::vector<DotOrders> dot_orders_;
  Variation variation_;
  std::vector<std::int64_t> programs_;  // that are judged
  std::optional<Expected> expected_;
  std::optional<std::vector<Write>> estimates_;  // of `expected_`
  std::string opaque_op_;
  std::unique_ptr<SimulatedLaunch> sample_;
  std::unique_ptr<SimulatedLaunch> whole_;

  bool is_harmful_ = false;
  bool is_endless_ = false;
  bool has_model_ended_ = false;              // in each program that it ran
  std::atomic<bool> lacks_memory_ = false;    // some could not be read, and is zeros here
  std::atomic<bool> lacks_integers_ = false;  // likewise
  bool is_tolerant_ = false;
  bool agrees_with_simulator_ = false;
  std::int64_t unchecked_ = 0;  // elements that the runner was not held to
};

}  // namespace tridiff
