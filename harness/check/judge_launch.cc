// The model says what a sample of the programs must leave, and finds the kernel's mistakes. The simulator runs the same
// programs from the script's own PTX. Then the whole launch is made, and its output is held to both.
#include "harness/check/judge_launch.h"

#include <algorithm>
#include <cstring>

#include "harness/check/comparison.h"
#include "harness/check/mistakes.h"
#include "harness/check/simulation.h"
#include "harness/check/slice.h"
#include "kernel/edits/edit.h"
#include "kernel/ops/unprinted.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Kind = LaunchVerdict::Kind;
using Runner = JudgeSettings::Runner;
using End = ptx::Result::End;
using Pages = PagedMemory::Pages;
using Answer = std::optional<LaunchVerdict>;

// What one core does in a second, roughly.
constexpr double kWorkInSecond = 1.5e8;
constexpr double kStepsInSecond = 5e6;
constexpr std::int64_t kLeastSteps = 200'000'000;  // before a launch counts as hanging

// A launch is simulated in full to settle a question only if that takes no more than so many budgets.
constexpr double kBudgetsForReference = 8;
constexpr double kBudgetsForFailure = 100;

std::vector<std::string> notes_on(const ScriptKernel& kernel) {
  std::vector<std::string> notes;
  if (!kernel.model) return notes;
  const Program& program = kernel.model->program;
  for (const Statement* dot : list_statements(program)) {
    if (!is_op<"dot">(dot->op) || !notes.empty()) continue;
    const DType type = program.type(dot->operands[0]).dtype;
    if (type == DType::F32 && dot->attrs.text("input_precision") == "tf32") {
      notes.push_back(fmt::format(
          "The dot at {} keeps only 11 of the 24 bits of its fp32 operands (tf32). Pass input_precision=\"ieee\" or "
          "\"tf32x3\" for more.",
          kernel.place(dot->line)));
    } else if (kFp8.has(type) && kernel.capability == 90 && !dot->attrs.has("max_num_imprecise_acc")) {
      notes.push_back(
          fmt::format("Hopper may sum the fp8 dot at {} with only 14 bits. Pass max_num_imprecise_acc for more.",
                      kernel.place(dot->line)));
    }
  }
  return notes;
}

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

  LaunchVerdict run() {
    Answer answer = judge_sample();
    if (!answer) {
      answer = settings_.runner == Runner::Simulator ? judge_all_programs() : judge_runner();
    } else if (settings_.runner == Runner::Simulator) {
      simulate_for_script();
    } else if (is_harmful_) {
      answer->reason += " tridiff did not make this launch, so that the script could go on.";
    } else {
      script_.launch();
    }
    return answer ? std::move(*answer) : passed();
  }

 private:
  void fetch(Bits address, std::span<char> bytes) {
    if (script_.read(address, bytes)) return;
    const auto holds_integers = [&](const Argument& each) {
      return each.extent.spans(address) && !is_float(each.type.dtype);
    };
    lacks_integers_ = lacks_integers_ || std::ranges::any_of(launch_.arguments, holds_integers);
  }

  bool is_whole() const { return std::ssize(programs_) == launch_.programs(); }
  double share_of_programs() const {
    return static_cast<double>(programs_.size()) / static_cast<double>(launch_.programs());
  }
  double budget(double in_second) const { return settings_.seconds * static_cast<double>(settings_.jobs) * in_second; }
  // What Triton leaves open and the model has settled; empty if nothing.
  std::string assumed_order() const {
    return !expected_ ? "" : expected_->in_order ? "the order of its atomics" : kernel_.model.value().assumed_order;
  }

  LaunchVerdict verdict(Kind kind, std::string reason) const {
    return {kind, std::move(reason), kind == Kind::NotJudged ? 0 : share_of_programs()};
  }

  // The compiled code has gone wrong in this program. The compiler is at fault, unless the kernel has misled it.
  LaunchVerdict miscompiled(const std::string& what, std::int64_t program) {
    if (expected_ && expected_->false_hint) {
      return verdict(Kind::Kernel, fmt::format("{} The compiler relies on hints; correct or remove this one. {}",
                                               false_hint_text(launch_, *expected_->false_hint), what));
    }
    LaunchVerdict found = verdict(Kind::Compiler, what);
    if (expected_ && !lacks_integers_ && !has_launched_) found.failing_case = slice_of(launch_, before_, program);
    if (has_launched_ && is_whole()) found.failing_case = slice_of(launch_, before_, program);
    return found;
  }

  LaunchVerdict race(const std::string& consequence) const {
    return verdict(
        Kind::Kernel,
        fmt::format("It has a race that changes its result: {}\n{}\nPut tl.debug_barrier() between accesses of one "
                    "program, and use atomics or a second kernel between programs.",
                    consequence, fmt::join(sample_->result.global_races, "\n")));
  }

  // Null if the simulator refuses.
  std::unique_ptr<SimulatedLaunch> simulate(bool all, bool finds_races, bool backward = false) {
    if (!why_no_code_.empty()) return {};
    ptx::Launch how{.runs_backward = backward, .finds_races = finds_races};
    if (!all) how.only_clusters.assign(programs_.begin(), programs_.end());
    how.most_steps = kLeastSteps + (all         ? static_cast<std::int64_t>(20 * steps_of_all())
                                    : expected_ ? 30 * expected_->work
                                                : 0);
    if (all && !sample_) how.most_steps = INT64_MAX;
    how.host_threads = expected_ && expected_->in_order && !all ? 1 : settings_.jobs;
    const auto copy = [this, all](Bits address, std::span<char> bytes) {
      if (all && !before_.has_fetched(address)) return fetch(address, bytes);
      std::memcpy(bytes.data(), before_.at(address), bytes.size());
    };
    try {
      return std::make_unique<SimulatedLaunch>(launch_, copy, std::move(how));
    } catch (const ptx::Refusal& refusal) {
      why_no_code_ = fmt::format("the simulator does not run {}", refusal.what());
      return {};
    }
  }

  double steps_of_all() const { return sample_ ? static_cast<double>(sample_->result.steps) / share_of_programs() : 0; }
  bool can_simulate_all(double budgets) const { return sample_ && steps_of_all() <= budgets * budget(kStepsInSecond); }

  // Takes the model's run. Nothing unless the kernel is at fault.
  Answer take(Expected expected) {
    programs_ = expected.programs;
    const Diagnosis diagnosis = diagnose_launch(*model_, expected);
    is_harmful_ = diagnosis.is_harmful;
    opaque_op_ = diagnosis.opaque_op;
    if (!diagnosis.mistake.empty()) return verdict(Kind::Kernel, diagnosis.mistake);
    expected_.reset();
    if (!expected.stop) {
      expected_ = std::move(expected);
    } else if (expected.stop->kind == Expected::Stop::Kind::Lost) {
      why_no_model_ = fmt::format("the model cannot follow the kernel ({})", expected.stop->text);
    } else {
      why_no_model_ =
          fmt::format("the model cannot follow the kernel ({} at {}{})", expected.stop->text,
                      kernel_.place(expected.stop->line), opaque_op_.empty() ? "" : ", because of " + opaque_op_);
    }
    return {};
  }

  Answer judge_sample() {
    programs_ = sample_of(launch_.grid, static_cast<std::int64_t>(std::max<std::size_t>(settings_.jobs, 2)));
    if (kernel_.model) {
      model_.emplace(launch_, before_, settings_.jobs);
      if (kernel_.capability == 90 && settings_.runner != Runner::Interpreter)
        dot_orders_ = hopper_order_choices(model_->program());
      if (!dot_orders_.empty()) variation_.dot_orders = dot_orders_.front();
      variation_.is_interpreted = settings_.runner == Runner::Interpreter;
      if (Answer mistake = take(model_->run_within(static_cast<std::int64_t>(budget(kWorkInSecond)), variation_)))
        return mistake;
      if (Answer mistake = judge_tuning()) return mistake;
    }
    if (!expected_ && (sample_ = simulate(false, true)) && sample_->has_finished()) {
      const double affordable = budget(kStepsInSecond) / steps_of_all() * static_cast<double>(launch_.programs());
      const auto count = static_cast<std::int64_t>(std::min(affordable, static_cast<double>(launch_.programs())));
      if (count > std::ssize(programs_)) sample_.reset(), programs_ = sample_of(launch_.grid, count);
    }
    std::ranges::sort(programs_);
    return judge_simulation();
  }

  Answer judge_tuning() {
    constexpr std::size_t kMostRemembered = 1 << 12;
    BeforeTrials* const tuning = settings_.tuning;
    if (tuning == nullptr || !expected_ || (settings_.is_trial && !tuning->empty())) return {};
    for (const Write& write : expected_->writes) {
      if (!write.is_in_place || (settings_.is_trial && tuning->size() == kMostRemembered)) continue;
      const Bits now = before_.element(write.address, write.type);
      if (settings_.is_trial) tuning->emplace(write.address, now);
      const auto earlier = tuning->find(write.address);
      if (earlier == tuning->end() || earlier->second == now || allows(write.type, write.value, now)) continue;
      const std::string name = write.param < launch_.arguments.size() ? launch_.arguments[write.param].name : "...";
      return verdict(
          Kind::Kernel,
          fmt::format("The autotuner's trials have added up: {} was {} before them, and is {} now. The kernel updates "
                      "it at {}. Pass {}=[\"{}\"] to triton.autotune.",
                      launch_.element_text(write.address, write.type, write.param),
                      number_text(write.type, earlier->second), number_text(write.type, now), kernel_.place(write.line),
                      earlier->second == 0 ? "reset_to_zero" : "restore_value", name));
    }
    return {};
  }

  // For a run that has not finished, or that has strayed.
  Answer judge_ending(const ptx::Result& result) {
    const bool has_strayed = result.end == End::Finished;
    const std::string text = "In the simulator: " + std::string(trim(has_strayed ? result.stray_access : result.text));
    is_harmful_ = result.end != End::AssertionFailed && result.end != End::Race && !has_strayed;
    if (result.end == End::AssertionFailed &&
        (!expected_ || !expected_->traps.possible.empty() || !assumed_order().empty()))
      return verdict(Kind::Kernel, "An assertion of the kernel fails. " + text);
    if (result.end == End::OutOfSteps && (!expected_ || expected_->in_order)) {
      is_harmful_ = false;
      return verdict(Kind::NotJudged,
                     "The programs that were chosen did not end, perhaps because they wait for others. " + text);
    }
    // Gluon leaves the waits to the kernel, and inserts only the barriers.
    const bool lacks_wait = result.end == End::Deadlock || (result.end == End::Race && result.race_lacks_own_wait);
    if (kernel_.is_gluon && lacks_wait) return verdict(Kind::Kernel, "It lacks a wait, a fence or an arrival. " + text);
    if (expected_ || result.end == End::Race) return miscompiled(text, result.cluster.value_or(0));
    if (has_strayed) return verdict(Kind::Kernel, "It accesses memory out of bounds. " + text);
    LaunchVerdict unknown = verdict(
        Kind::NotJudged,
        fmt::format("It faults, and tridiff cannot say whose fault that is, since {}. {}", why_no_model_, text));
    unknown.has_failed_for_unknown_cause = true;
    return unknown;
  }

  // A dot may be summed in another order than was tried first.
  std::optional<WrongElement> find_wrong_in_any_order(PagedMemory& after) {
    std::optional<WrongElement> wrong = find_wrong(expected_.value().writes, after);
    for (std::size_t i = 1; wrong && i < dot_orders_.size(); ++i) {
      Variation other = variation_;
      other.dot_orders = dot_orders_[i];
      const bool is_alone = wrong->expected.kind == Write::Kind::Store && !expected_->in_order;
      if (is_alone && find_wrong(model_.value().run({wrong->expected.program}, other).writes, after)) continue;
      Expected again = model_.value().run(programs_, other);
      if (again.stop || find_wrong(again.writes, after)) continue;
      expected_ = std::move(again);
      variation_ = other;
      wrong.reset();
    }
    return wrong;
  }

  Answer judge_simulation() {
    if (!sample_) sample_ = simulate(false, true);
    if (!sample_) return {};
    if (!sample_->has_finished() || (!sample_->result.stray_access.empty() && !expected_))
      return judge_ending(sample_->result);
    const bool races = !sample_->result.global_races.empty();
    if (races) {
      if (Answer answer = judge_races()) return answer;
    }
    if (!expected_) return {};
    std::optional<WrongElement> wrong = find_wrong_in_any_order(sample_->memory);
    if (wrong && !assumed_order().empty()) {
      is_tolerant_ = true;
      wrong = find_wrong(expected_->writes, sample_->memory, true);
      if (wrong)
        return verdict(Kind::NotJudged, fmt::format("Its result depends on {}, which Triton leaves open. The output is "
                                                    "not that of the order which the model took.",
                                                    assumed_order()));
    }
    if (wrong)
      return races ? race(wrong->text(launch_))
                   : miscompiled("Its PTX gives a wrong result. " + wrong->text(launch_), wrong->expected.program);
    const auto stray = find_change(sample_->memory, Pages::Written, before_, sample_->memory, expected_->writes);
    if (stray && assumed_order().empty())
      return miscompiled(fmt::format("Its PTX writes {}, which the kernel does not store to.", byte_text(*stray)),
                         programs_.back());
    return sample_->result.stray_access.empty() ? Answer() : judge_ending(sample_->result);
  }

  std::string byte_text(Bits address) const {
    const auto owner =
        std::ranges::find_if(launch_.arguments, [&](const Argument& each) { return each.extent.spans(address); });
    return launch_.element_text(address, owner == launch_.arguments.end() ? DType::I8 : owner->type.dtype,
                                PointerOrigin::kNoParam);
  }

  // With the warps and the programs in the opposite order, each pair of accesses that races comes the other way round.
  Answer judge_races() {
    const std::unique_ptr<SimulatedLaunch> other = simulate(false, false, true);
    if (!other) return {};
    if (!other->has_finished() || other->result.stray_access.empty() != sample_->result.stray_access.empty())
      return race("in another order of its warps and programs, it faults or does not end.");
    std::optional<Bits> change = find_change(other->memory, Pages::Written, sample_->memory, other->memory);
    if (!change) change = find_change(sample_->memory, Pages::Written, sample_->memory, other->memory);
    if (!change) return {};
    const std::string consequence = byte_text(*change) + " depends on the order of its warps and programs.";
    if (((sample_->result.freedoms | other->result.freedoms) & ptx::kOpenOrder) == 0) return race(consequence);
    if (expected_ && !find_wrong(expected_->writes, other->memory, !assumed_order().empty())) return {};
    if (expected_ && assumed_order().empty()) return race(consequence);
    return verdict(
        Kind::NotJudged,
        fmt::format("It has a race, and tridiff cannot tell the effect of that from the order of its atomics.\n{}",
                    fmt::join(sample_->result.global_races, "\n")));
  }

  // Gives the script its results, whatever the verdict is.
  void simulate_for_script() {
    if (!whole_ && (!sample_ || !sample_->has_finished() || (!is_whole() && settings_.needs_output))) {
      if (sample_ && sample_->result.end == End::OutOfSteps && is_whole()) return;
      whole_ = simulate(settings_.needs_output, false);
    }
    if (SimulatedLaunch* const done = whole_ ? whole_.get() : sample_.get())
      done->memory.for_each(Pages::Written,
                            [&](Bits address, std::span<char> bytes) { script_.write(address, bytes); });
  }

  // The elements that other programs have no business with.
  std::vector<Write> own_writes() const {
    std::vector<Write> own;
    if (!expected_ || expected_->in_order) return own;
    std::ranges::copy_if(expected_->writes, std::back_inserter(own),
                         [](const Write& each) { return each.kind == Write::Kind::Store; });
    return own;
  }

  // Runs all programs, and judges what those beyond the sample have done.
  Answer judge_other_programs() {
    whole_ = simulate(true, false);
    if (!whole_) return {};
    const ptx::Result& result = whole_->result;
    if (!whole_->has_finished() || !result.stray_access.empty()) {
      const std::int64_t program = result.cluster.value_or(0);
      if (!expected_ || (expected_->in_order && program > 16 * std::ssize(programs_)))
        return expected_.reset(), judge_ending(result);
      programs_.push_back(program);
      std::ranges::sort(programs_);
      programs_.erase(std::ranges::unique(programs_).begin(), programs_.end());
      if (Answer mistake = take(model_.value().run(programs_, variation_))) return mistake;
      return judge_ending(result);
    }
    const std::optional<WrongElement> wrong =
        has_launched_ && is_in_place() ? std::nullopt : find_wrong(own_writes(), whole_->memory, is_tolerant_);
    if (!wrong) return {};
    return verdict(
        Kind::Kernel,
        fmt::format("Its programs race: those that were judged are right by themselves, and wrong once the others run "
                    "too. {} Give each element one writer, and let no program read what another writes.",
                    wrong->text(launch_)));
  }

  bool is_in_place() const {
    return expected_ && std::ranges::any_of(expected_->writes, &Write::is_in_place) && lacks_integers_;
  }

  Answer judge_all_programs() {
    Answer answer = !is_whole() && settings_.needs_output ? judge_other_programs() : Answer();
    simulate_for_script();
    if (!answer && !why_no_code_.empty())
      return verdict(Kind::NotJudged, fmt::format("The launch was not made, since {}.", why_no_code_));
    return answer;
  }

  // The runner has gone wrong, although the simulator has not.
  LaunchVerdict blame_runner(const std::string& what, std::int64_t program) {
    if (settings_.runner == Runner::Interpreter)
      return verdict(Kind::Interpreter, "Triton's interpreter is wrong, and the compiled kernel is not. " + what);
    if (!is_whole() && !whole_ && can_simulate_all(kBudgetsForFailure)) {
      if (Answer answer = judge_other_programs(); answer && !lacks_integers_) return *answer;
    }
    if (sample_ && !sample_->result.global_races.empty()) return race(what);
    if (sample_ ? !lacks_integers_ && (is_whole() || whole_) : expected_ && is_whole())
      return miscompiled(
          (sample_ ? "Its PTX is right in the simulator, so ptxas has made wrong machine code. " : "") + what, program);
    LaunchVerdict unknown =
        verdict(Kind::NotJudged, what + " The cause may lie in a program that was not judged; try a larger --budget.");
    unknown.has_failed_for_unknown_cause = true;
    return unknown;
  }

  // They are needed to explain a fault, after which a GPU's memory can no longer be read.
  void fetch_integers() {
    constexpr std::size_t kMostBytes = 16 << 20;
    for (const Argument& argument : launch_.arguments) {
      const Allocation allocation = argument.allocation.value_or(Allocation());
      if (is_float(argument.type.dtype) || allocation.size == 0 || allocation.size > kMostBytes) continue;
      for (Bits at = allocation.address; at < allocation.end(); at += PagedMemory::kPageBytes) before_.at(at);
      before_.at(allocation.end() - 1);
    }
  }

  Answer judge_runner() {
    const std::vector<Write> own = is_whole() ? std::vector<Write>() : own_writes();
    const bool shares_output = !is_whole() && (!expected_ || own.size() != expected_->writes.size());
    if (shares_output && can_simulate_all(kBudgetsForReference)) {
      if (Answer answer = judge_other_programs()) return is_harmful_ ? answer : (script_.launch(), answer);
    }
    if (!is_whole()) fetch_integers();
    const std::string error = script_.launch();
    has_launched_ = true;
    if (!error.empty()) return blame_runner(fmt::format("The launch fails with: {}", error), programs_.front());
    PagedMemory after(launch_.allocations, from_script_);
    if (!expected_) return judge_without_model(after);
    std::optional<WrongElement> wrong = !sample_ && is_whole()
                                            ? find_wrong_in_any_order(after)
                                            : find_wrong(is_whole() ? expected_->writes : own, after, is_tolerant_);
    if (wrong && !assumed_order().empty()) {
      is_tolerant_ = true;
      if (find_wrong(is_whole() ? expected_->writes : own, after, true)) return in_another_order();
      wrong.reset();
    }
    if (!wrong && is_determined())
      wrong = find_wrong(as_in(is_whole() ? expected_->writes : own, sample_->memory), after);
    if (wrong) return blame_runner(wrong->text(launch_), wrong->expected.program);
    if (const auto stray = is_whole() && assumed_order().empty()
                               ? find_change(before_, Pages::Fetched, before_, after, expected_->writes)
                               : std::nullopt)
      return blame_runner(fmt::format("It writes {}, which the kernel does not store to.", byte_text(*stray)),
                          programs_.back());
    if (!shares_output) return {};
    if (whole_) {
      is_tolerant_ = true;
      return find_wrong(as_in(expected_->writes, whole_->memory), after, true) ? in_another_order() : Answer();
    }
    unchecked_ = std::ssize(expected_->writes) - std::ssize(own);
    return {};
  }

  bool is_determined() const {
    return settings_.runner == Runner::Device && sample_ && sample_->result.freedoms == 0 &&
           sample_->result.global_races.empty();
  }

  LaunchVerdict in_another_order() const {
    return verdict(Kind::NotJudged,
                   fmt::format("Its result depends on {}, which Triton leaves open. Its PTX is right in the simulator, "
                               "but the launch has taken another order.",
                               assumed_order().empty() ? "the order of its atomics" : assumed_order()));
  }

  Answer judge_without_model(PagedMemory& after) {
    SimulatedLaunch* const reference = is_whole() ? sample_.get() : whole_.get();
    if (reference == nullptr) return {};
    const std::optional<Bits> change = find_change(reference->memory, Pages::Written, reference->memory, after);
    agrees_with_simulator_ = !change;
    // The bits of a NaN are left open, and without the model nothing says which elements are floats.
    const auto is_nan_there = [&](const Argument& each) {
      const auto size = static_cast<Bits>(size_of(each.type.dtype));
      return each.extent.spans(*change) &&
             is_nan(each.type.dtype, reference->memory.element(*change / size * size, each.type.dtype));
    };
    if (!change || !is_determined() || reference->result.freedoms != 0 ||
        std::ranges::any_of(launch_.arguments, is_nan_there))
      return {};
    return blame_runner(fmt::format("The GPU and the simulator differ in {}.", byte_text(*change)), programs_.front());
  }

  LaunchVerdict passed() const {
    if (!expected_) {
      return verdict(
          Kind::NotJudged,
          fmt::format("Its values were not checked, since {}. {}", why_no_model_,
                      !sample_ ? fmt::format("Nor was it simulated, since {}.", why_no_code_)
                               : fmt::format("The simulator found no race and no fault in {} of its {}{}.",
                                             programs_.size(), counted(launch_.programs(), "program"),
                                             agrees_with_simulator_ ? ", and the GPU gave the simulator's bits" : "")));
    }
    Precision precision = precision_of(expected_->writes);
    if (is_tolerant_) precision.close += std::exchange(precision.exact, 0);
    const double held = precision.written() == 0
                            ? 1
                            : 1 - static_cast<double>(std::min(precision.open + unchecked_, precision.written())) /
                                      static_cast<double>(precision.written());
    LaunchVerdict found{
        held >= 0.5 ? Kind::Right : Kind::NotJudged, {}, share_of_programs() * held, precision, notes_on(kernel_)};
    const std::string cause =
        unchecked_ != 0 ? "programs that were not judged add to the rest; try a larger --budget"
        : !opaque_op_.empty()
            ? "the rest depends on " + opaque_op_
            : "the model allows any value for the rest, as after an infinity in a sum or the argmax of inexact values";
    found.reason =
        fmt::format("{} judged: {}.",
                    is_whole() ? "Every program was"
                               : fmt::format("{} of its {} programs were", programs_.size(), launch_.programs()),
                    precision.text());
    if (held < 1)
      found.reason +=
          fmt::format(" Only {:.3g}% of the output could be checked: {}.", std::floor(1000 * held) / 10, cause);
    if (is_tolerant_)
      found.notes.push_back(
          fmt::format("Its result depends on {}, and was held to one order within the usual tolerance.",
                      assumed_order().empty() ? "the order of its atomics" : assumed_order()));
    if (!sample_) found.notes.push_back(fmt::format("It was not searched for races, since {}.", why_no_code_));
    if (expected_->false_hint)
      found.notes.push_back(false_hint_text(launch_, *expected_->false_hint) + " It does no harm with this compiler.");
    return found;
  }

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
  std::string opaque_op_;
  std::unique_ptr<SimulatedLaunch> sample_;
  std::unique_ptr<SimulatedLaunch> whole_;

  bool is_harmful_ = false;
  bool has_launched_ = false;
  std::atomic<bool> lacks_integers_ = false;  // some could not be read, and are zeros here
  bool is_tolerant_ = false;
  bool agrees_with_simulator_ = false;
  std::int64_t unchecked_ = 0;  // elements that the runner was not held to
};

}  // namespace

LaunchVerdict judge_launch(const ScriptLaunch& launch, Script& script, const JudgeSettings& settings) {
  return LaunchJudge(launch, script, settings).run();
}

std::string simulate_launch(const ScriptLaunch& launch, Script& script, std::size_t jobs) try {
  if (!launch.kernel.code) return launch.kernel.why_no_code;
  SimulatedLaunch done(launch, [&](Bits address, std::span<char> bytes) { script.read(address, bytes); },
                       {.finds_races = false, .most_steps = INT64_MAX, .host_threads = jobs});
  if (!done.has_finished()) return done.result.text;
  if (!done.result.stray_access.empty()) return done.result.stray_access;
  done.memory.for_each(Pages::Written, [&](Bits address, std::span<char> bytes) { script.write(address, bytes); });
  return {};
} catch (const ptx::Refusal& refusal) {
  return refusal.what();
}

}  // namespace tridiff
