// Makes the whole launch, on the GPU, in the simulator or in the interpreter, and judges what that leaves.
#include <algorithm>
#include <numeric>

#include "harness/check/launch_judge.h"
#include "harness/check/slice.h"

namespace tridiff {
namespace {

// A launch is simulated in full to settle a question only if that takes no more than so many budgets.
constexpr double kBudgetsForReference = 8;
constexpr double kBudgetsForFailure = 100;

}  // namespace

void LaunchJudge::simulate_for_script() {
  if (is_endless_) return;
  if (!whole_ && (!sample_ || !sample_->has_finished() || (!is_whole() && settings_.needs_output))) {
    if (sample_ && sample_->result.end == End::OutOfSteps && (is_whole() || is_harmful_)) return;
    whole_ = simulate(settings_.needs_output ? kAll : std::span<const std::int64_t>(programs_), false);
  }
  if (SimulatedLaunch* const done = whole_ ? whole_.get() : sample_.get())
    done->memory.for_each(Pages::Written, [&](Bits address, std::span<char> bytes) { script_.write(address, bytes); });
}

std::vector<Write> LaunchJudge::own_writes() const {
  std::vector<Write> own;
  if (!expected_ || expected_->in_order) return own;
  std::ranges::copy_if(expected_->writes, std::back_inserter(own),
                       [](const Write& each) { return each.kind == Write::Kind::Store; });
  return own;
}

std::optional<std::int64_t> LaunchJudge::find_stray_writer() {
  if (!expected_ || expected_->in_order || lacks_memory_) return {};
  const std::optional<Bits> stray = find_change_outside_tensors(launch_, before_, whole_->memory);
  if (!stray) return {};
  const auto writes_there = [&](std::int64_t first, std::int64_t end) {
    std::vector<std::int64_t> programs(static_cast<std::size_t>(end - first));
    std::iota(programs.begin(), programs.end(), first);
    const std::unique_ptr<SimulatedLaunch> part = simulate(programs, false, false);
    return part && *part->memory.at(*stray) != *before_.at(*stray);
  };
  std::int64_t first = 0;
  for (std::int64_t end = launch_.programs(); end - first > 1;) {
    const std::int64_t middle = std::midpoint(first, end);
    (writes_there(first, middle) ? end : first) = middle;
  }
  return writes_there(first, first + 1) ? std::optional(first) : std::nullopt;
}

Answer LaunchJudge::judge_other_programs() {
  whole_ = simulate(kAll, false);
  if (!whole_) return {};
  const ptx::Result& result = whole_->result;
  const bool has_strayed = !result.stray_access.empty() && (!sample_ || sample_->result.stray_access.empty());
  const bool has_failed = !whole_->has_finished() || has_strayed;
  const std::optional<std::int64_t> suspect = has_failed ? result.cluster.value_or(0) : find_stray_writer();
  if (suspect) {
    const std::int64_t program = *suspect;
    if (expected_ && expected_->in_order && program > 16 * std::ssize(programs_)) {
      expected_.reset();
      why_no_model_ = "the model would have to run all the programs before that one";
    }
    if (!expected_) return has_failed ? judge_ending(result) : Answer();
    programs_.push_back(program);
    std::ranges::sort(programs_);
    programs_.erase(std::ranges::unique(programs_).begin(), programs_.end());
    if (Answer mistake = take(model_.value().run(programs_, variation_))) return mistake;
    if (has_failed) return judge_ending(result);
    if (!expected_) return {};
    return miscompiled(fmt::format("Its PTX writes outside the tensors in {}, where the kernel does not.",
                                   launch_.program_text(program)),
                       program);
  }
  const std::optional<WrongElement> wrong =
      lacks_memory_ ? std::nullopt : find_wrong(own_writes(), whole_->memory, is_tolerant_);
  if (!wrong) return {};
  return verdict(
      Kind::Kernel,
      fmt::format("Its programs race: those that were judged are right by themselves, and wrong once the others run "
                  "too. {} Give each element one writer, and let no program read what another writes.",
                  wrong->text(launch_)));
}

Answer LaunchJudge::judge_all_programs() {
  Answer answer = !is_whole() && settings_.needs_output ? judge_other_programs() : Answer();
  simulate_for_script();
  if (!answer && !why_no_code_.empty())
    return verdict(Kind::NotJudged, fmt::format("The launch was not made, since {}.", why_no_code_));
  return answer || !sample_ ? answer : judge_estimates(sample_->memory, false);
}

LaunchVerdict LaunchJudge::blame_runner(const std::string& what, std::int64_t program) {
  if (settings_.runner == Runner::Interpreter) {
    LaunchVerdict found =
        verdict(Kind::Interpreter, "Triton's interpreter is wrong, and the compiled kernel is not. " + what);
    if (expected_) found.failing_case = slice_of(model_.value(), before_, program);
    return found;
  }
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

void LaunchJudge::fetch_integers() {
  constexpr std::size_t kMostBytes = 16 << 20;
  for (const Argument& argument : launch_.arguments) {
    const Allocation allocation = argument.allocation.value_or(Allocation());
    if (is_float(argument.type.dtype) || allocation.size == 0 || allocation.size > kMostBytes) continue;
    for (Bits at = allocation.address; at < allocation.end(); at += PagedMemory::kPageBytes) before_.at(at);
    before_.at(allocation.end() - 1);
  }
}

Answer LaunchJudge::judge_runner() {
  const std::vector<Write> own = is_whole() ? std::vector<Write>() : own_writes();
  const bool shares_output = !is_whole() && (!expected_ || own.size() != expected_->writes.size());
  if (shares_output && can_simulate_all(kBudgetsForReference)) {
    if (Answer answer = judge_other_programs()) {
      if (!is_harmful_) script_.launch();
      return answer;
    }
  }
  if (!is_whole()) fetch_integers();
  const std::string error = script_.launch();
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
  if (Answer answer = judge_estimates(after, !is_whole())) return answer;
  if (!shares_output) return {};
  if (whole_) {
    is_tolerant_ = true;
    return find_wrong(as_in(expected_->writes, whole_->memory), after, true) ? in_another_order() : Answer();
  }
  unchecked_ = std::ssize(expected_->writes) - std::ssize(own);
  return {};
}

bool LaunchJudge::is_determined() const {
  return settings_.runner == Runner::Device && sample_ && sample_->result.freedoms == 0 &&
         sample_->result.global_races.empty();
}

LaunchVerdict LaunchJudge::in_another_order() const {
  return verdict(Kind::NotJudged,
                 fmt::format("Its result depends on {}, which Triton leaves open. Its PTX is right in the simulator, "
                             "but the launch has taken another order.",
                             assumed_order().empty() ? "the order of its atomics" : assumed_order()));
}

Answer LaunchJudge::judge_without_model(PagedMemory& after) {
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

}  // namespace tridiff
