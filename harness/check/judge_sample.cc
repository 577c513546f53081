// Judges a sample of a launch's programs, in the model and in the simulator.
#include <algorithm>

#include "harness/check/estimate.h"
#include "harness/check/launch_judge.h"
#include "harness/check/mistakes.h"
#include "support/text.h"

namespace tridiff {

Answer LaunchJudge::take(Expected expected) {
  programs_ = expected.programs;
  const Diagnosis diagnosis = diagnose_launch(*model_, expected);
  is_harmful_ = diagnosis.is_harmful;
  is_endless_ = diagnosis.is_endless;
  has_model_ended_ = !expected.stop;
  estimates_.reset();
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

Answer LaunchJudge::judge_sample() {
  programs_ = sample_of(launch_.grid, static_cast<std::int64_t>(std::max<std::size_t>(settings_.jobs, 2)));
  if (kernel_.model) {
    model_.emplace(launch_, before_, settings_.jobs);
    if (kernel_.capability == 90 && settings_.runner != Runner::Interpreter)
      dot_orders_ = hopper_order_choices(model_->program());
    if (!dot_orders_.empty()) variation_.dot_orders = dot_orders_.front();
    variation_.is_interpreted = settings_.runner == Runner::Interpreter;
    if (Answer mistake = take(model_->run_within(settings_.seconds, variation_))) return mistake;
    if (Answer mistake = judge_tuning()) return mistake;
  }
  if (!expected_) sample_ = simulate(programs_, true);
  if (sample_ && sample_->has_finished()) {
    const double affordable =
        budget(kSimulatedStepsInSecond) / steps_of_all() * static_cast<double>(launch_.programs());
    const auto count = static_cast<std::int64_t>(std::min(affordable, static_cast<double>(launch_.programs())));
    if (count > std::ssize(programs_)) {
      sample_.reset();
      programs_ = sample_of(launch_.grid, count);
    }
  }
  std::ranges::sort(programs_);
  return judge_simulation();
}

Answer LaunchJudge::judge_tuning() {
  constexpr std::size_t kMostRemembered = 1 << 12;
  Trials* const tuning = settings_.tuning;
  if (tuning == nullptr || !expected_) return {};
  const bool is_first = settings_.is_trial && tuning->elements.empty();
  for (const Write& write : expected_->writes) {
    if (!tuning->mistake.empty() || (is_first && tuning->elements.size() == kMostRemembered)) break;
    if (!write.is_in_place) continue;
    const Bits now = before_.element(write.address, write.type);
    if (is_first) tuning->elements.emplace(write.address, now);
    const auto earlier = tuning->elements.find(write.address);
    if (earlier == tuning->elements.end() || earlier->second == now || allows(write.type, write.value, now)) continue;
    const std::string name = write.param < launch_.arguments.size() ? launch_.arguments[write.param].name : "...";
    tuning->mistake = fmt::format(
        "The autotuner's trials add up: {} was {} before them, and {} after some of them. The kernel updates "
        "it at {}. Pass {}=[\"{}\"] to triton.autotune.",
        launch_.element_text(write.address, write.type, write.param), number_text(write.type, earlier->second),
        number_text(write.type, now), kernel_.place(write.line),
        earlier->second == 0 ? "reset_to_zero" : "restore_value", name);
  }
  // Two trials may undo each other, and on a GPU their number varies.
  return settings_.is_trial || tuning->mistake.empty() ? Answer() : verdict(Kind::Kernel, tuning->mistake);
}

Answer LaunchJudge::judge_ending(const ptx::Result& result) {
  const bool has_strayed = result.end == End::Finished;
  const std::string text = "In the simulator: " + std::string(trim(has_strayed ? result.stray_access : result.text));
  is_harmful_ = result.end != End::AssertionFailed && result.end != End::Race;
  if (result.end == End::AssertionFailed &&
      (!expected_ || !expected_->traps.possible.empty() || !assumed_order().empty()))
    return verdict(Kind::Kernel, "An assertion of the kernel fails. " + text);
  if (result.end == End::OutOfSteps && (!expected_ || expected_->in_order)) {
    is_harmful_ = false;
    return verdict(Kind::NotJudged,
                   "The programs that were chosen did not end, perhaps because they wait for others. " + text);
  }
  // Gluon leaves the waits to the kernel, and inserts only the barriers.
  const bool lacks_wait = result.end == End::Deadlock || (result.end == End::Race && result.race.lacks_own_wait);
  if (kernel_.is_gluon && lacks_wait) return verdict(Kind::Kernel, "It lacks a wait, a fence or an arrival. " + text);
  if (expected_ || result.end == End::Race) return miscompiled(text, result.cluster.value_or(0));
  if (has_strayed) return verdict(Kind::Kernel, "It accesses memory out of bounds. " + text);
  LaunchVerdict unknown =
      verdict(Kind::NotJudged,
              fmt::format("It faults, and tridiff cannot say whose fault that is, since {}. {}", why_no_model_, text));
  unknown.has_failed_for_unknown_cause = true;
  return unknown;
}

std::optional<WrongElement> LaunchJudge::find_wrong_in_any_order(PagedMemory& after) {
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
    estimates_.reset();
    wrong.reset();
  }
  return wrong;
}

Answer LaunchJudge::judge_simulation() {
  if (!sample_) sample_ = simulate(programs_, true);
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
    return races && !is_wrong_alone(wrong->expected.program)
               ? race(wrong->place(launch_) + ", depends on what other lanes or programs write meanwhile.")
               : miscompiled("Its PTX gives a wrong result. " + wrong->text(launch_), wrong->expected.program);
  const auto stray = find_change(sample_->memory, Pages::Written, before_, sample_->memory, expected_->writes);
  if (stray && assumed_order().empty())
    return miscompiled(fmt::format("Its PTX writes {}, which the kernel does not store to.", byte_text(*stray)),
                       programs_.back());
  // A warp whose result is not used may have lost a race, and loaded from where that led it.
  return races || sample_->result.stray_access.empty() ? Answer() : judge_ending(sample_->result);
}

Answer LaunchJudge::judge_estimates(PagedMemory& after, bool has_other_programs) {
  if (!expected_ || !assumed_order().empty()) return {};
  if (!estimates_) estimates_ = estimate_writes(model_.value(), *expected_, variation_);
  if (has_other_programs) std::erase_if(*estimates_, [](const Write& each) { return each.kind != Write::Kind::Store; });
  const std::optional<WrongElement> missed = find_wrong(*estimates_, after);
  if (!missed) return {};
  return verdict(
      Kind::NotJudged,
      fmt::format("The model allows its output, but rounding seldom moves a result so far: {}, is {}, and the "
                  "estimate is {}. {} of the elements that were judged miss their estimates.",
                  missed->place(launch_), describe(missed->expected.type, missed->actual),
                  describe(missed->expected.type, missed->expected.value), missed->count));
}

std::unique_ptr<SimulatedLaunch> LaunchJudge::simulate_alone(std::int64_t program, bool backward) {
  return simulate({&program, 1}, !backward, backward);
}

bool LaunchJudge::is_wrong_alone(std::int64_t program) {
  if (expected_.value().in_order || dot_orders_.size() > 1) return false;
  const std::unique_ptr<SimulatedLaunch> forward = simulate_alone(program, false);
  const std::unique_ptr<SimulatedLaunch> backward = simulate_alone(program, true);
  if (!forward || !backward || !forward->has_finished() || !backward->has_finished()) return false;
  // Warps that each update one element may add up to the same wrong value in any order.
  const Expected alone = model_.value().run({program}, variation_);
  return !alone.has_repeated_write && find_wrong(alone.writes, forward->memory) &&
         !find_wrong(as_in(alone.writes, forward->memory), backward->memory);
}

Answer LaunchJudge::judge_races() {
  const std::unique_ptr<SimulatedLaunch> other = simulate(programs_, false, true);
  if (!other) return {};
  if (!other->has_finished()) return race("in another order of its warps and programs, it faults or does not end.");
  std::optional<Bits> change = find_change(other->memory, Pages::Written, sample_->memory, other->memory);
  if (!change) change = find_change(sample_->memory, Pages::Written, sample_->memory, other->memory);
  const auto undecided = [&](std::string_view why) {
    return verdict(Kind::NotJudged,
                   fmt::format("It has a race, and {}.\n{}", why, fmt::join(sample_->result.global_races, "\n")));
  };
  // In both orders one program ends before the next starts, which would hide a broken lock.
  if (expected_ && expected_->has_read_others_write && sample_->result.clusters_may_race)
    return undecided("its programs read what others write. Check that its atomics and barriers order these accesses");
  if (!change) return {};
  const std::string consequence = byte_text(*change) + " depends on the order of its warps and programs.";
  if (((sample_->result.freedoms | other->result.freedoms) & ptx::kOpenOrder) == 0) return race(consequence);
  if (expected_ && !find_wrong(expected_->writes, other->memory, !assumed_order().empty())) return {};
  if (expected_ && assumed_order().empty()) return race(consequence);
  return undecided("tridiff cannot tell the effect of that from the order of its atomics");
}

}  // namespace tridiff
