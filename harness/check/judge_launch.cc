#include <algorithm>
#include <cstring>

#include "harness/check/launch_judge.h"
#include "harness/check/mistakes.h"
#include "harness/check/slice.h"
#include "kernel/edits/edit.h"
#include "kernel/ops/unprinted.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::int64_t kLeastSteps = 200'000'000;  // before a launch counts as hanging

std::vector<std::string> notes_on(const ScriptKernel& kernel) {
  std::vector<std::string> notes;
  if (!kernel.model) return notes;
  const Program& program = kernel.model->program;
  for (const Statement* dot : list_statements(program)) {
    if (!is_op<"dot">(dot->op) || !notes.empty()) continue;
    const DType type = program.type(dot->operands[0]).dtype;
    if (dot->attrs.has("from_sum")) {
      notes.push_back(
          fmt::format("Triton may compute the sum of products at {} as a dot in tf32, which keeps only 11 of "
                      "the 24 bits of its operands.",
                      kernel.place(dot->line)));
    } else if (type == DType::F32 && dot->attrs.text("input_precision") == "tf32") {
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

}  // namespace

LaunchVerdict LaunchJudge::run() {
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
  LaunchVerdict found = answer ? std::move(*answer) : passed();
  const auto is_contained = [](const SimulatedLaunch& run) {
    return run.has_finished() && run.result.stray_access.empty();
  };
  found.can_be_replayed = (sample_ ? is_contained(*sample_) : has_model_ended_) && (!whole_ || is_contained(*whole_));
  return found;
}

void LaunchJudge::fetch(Bits address, std::span<char> bytes) {
  if (script_.read(address, bytes)) return;
  lacks_memory_ = true;
  const auto holds_integers = [&](const Argument& each) {
    return each.extent.spans(address) && !is_float(each.type.dtype);
  };
  lacks_integers_ = lacks_integers_ || std::ranges::any_of(launch_.arguments, holds_integers);
}

double LaunchJudge::share_of_programs() const {
  return static_cast<double>(programs_.size()) / static_cast<double>(launch_.programs());
}

std::string LaunchJudge::assumed_order() const {
  if (!expected_) return "";
  const bool is_contested = expected_->in_order && (expected_->has_contested_atomic || !is_whole());
  return is_contested ? "the order of its atomics" : kernel_.model.value().assumed_order;
}

LaunchVerdict LaunchJudge::verdict(Kind kind, std::string reason) const {
  return {kind, std::move(reason), kind == Kind::NotJudged ? 0 : share_of_programs()};
}

LaunchVerdict LaunchJudge::miscompiled(const std::string& what, std::int64_t program) {
  if (expected_ && expected_->false_hint) {
    return verdict(Kind::Kernel, fmt::format("{} The compiler relies on hints; correct or remove this one. {}",
                                             false_hint_text(launch_, *expected_->false_hint), what));
  }
  LaunchVerdict found = verdict(Kind::Compiler, what);
  if (expected_) found.failing_case = slice_of(model_.value(), before_, program);
  return found;
}

LaunchVerdict LaunchJudge::race(const std::string& consequence) {
  if (expected_ && !expected_->may_race) {
    return miscompiled(fmt::format("Its PTX has a race that its source does not have: {}\n{}", consequence,
                                   fmt::join(sample_->result.global_races, "\n")),
                       programs_.back());
  }
  return verdict(
      Kind::Kernel,
      fmt::format("It has a race that changes its result: {}\n{}\nPut tl.debug_barrier() between accesses of one "
                  "program, and use atomics or a second kernel between programs.",
                  consequence, fmt::join(sample_->result.global_races, "\n")));
}

std::unique_ptr<SimulatedLaunch> LaunchJudge::simulate(std::span<const std::int64_t> programs, bool finds_races,
                                                       bool backward) {
  if (!why_no_code_.empty()) return {};
  const bool all = programs.empty();
  ptx::Launch how{.runs_backward = backward, .finds_races = finds_races};
  how.only_clusters.assign(programs.begin(), programs.end());
  how.most_steps =
      kLeastSteps + (all || programs.size() > programs_.size() ? static_cast<std::int64_t>(20 * steps_of_all())
                     : expected_                               ? 30 * expected_->work
                                                               : 0);
  if (all && !sample_) how.most_steps = INT64_MAX;
  how.host_threads = expected_ && expected_->in_order && !all ? 1 : settings_.jobs;
  const auto copy = [this, all](Bits address, std::span<char> bytes) {
    if (all && !before_.has_fetched(address)) {
      fetch(address, bytes);
    } else {
      std::memcpy(bytes.data(), before_.at(address), bytes.size());
    }
  };
  try {
    return std::make_unique<SimulatedLaunch>(launch_, copy, std::move(how));
  } catch (const ptx::Refusal& refusal) {
    why_no_code_ = fmt::format("the simulator does not run {}", refusal.what());
    return {};
  }
}

std::string LaunchJudge::byte_text(Bits address) const {
  const auto owner =
      std::ranges::find_if(launch_.arguments, [&](const Argument& each) { return each.extent.spans(address); });
  return launch_.element_text(address, owner == launch_.arguments.end() ? DType::I8 : owner->type.dtype,
                              PointerOrigin::kNoParam);
}

LaunchVerdict LaunchJudge::passed() const {
  if (!expected_) {
    return verdict(
        Kind::NotJudged,
        fmt::format("Its values were not checked, since {}. {}", why_no_model_,
                    !sample_ ? fmt::format("Nor was it simulated, since {}.", why_no_code_)
                             : fmt::format("The simulator found no race and no fault in {} of its {}{}.",
                                           programs_.size(), counted(launch_.programs(), "program"),
                                           agrees_with_simulator_ ? ", and the GPU gave the simulator's bits" : "")));
  }
  auto [precision, has_open_tensor, open] =
      holding_of(expected_->writes, estimates_ ? *estimates_ : std::vector<Write>());
  if (is_tolerant_) precision.close += std::exchange(precision.exact, 0);
  const double held = precision.written() == 0
                          ? 1
                          : 1 - static_cast<double>(std::min(precision.open + unchecked_, precision.written())) /
                                    static_cast<double>(precision.written());
  LaunchVerdict found{held >= 0.5 && !has_open_tensor ? Kind::Right : Kind::NotJudged,
                      {},
                      share_of_programs() * held,
                      precision,
                      notes_on(kernel_)};
  const std::string cause =
      unchecked_ != 0       ? "programs that were not judged add to the rest; try a larger --budget"
      : !opaque_op_.empty() ? "the rest depends on " + opaque_op_
      : open ? fmt::format("the model allows any value for the rest, such as {}", WrongElement{*open}.place(launch_))
             : "";
  found.reason = fmt::format(
      "The model ran {}: {}.",
      is_whole() ? "every program" : fmt::format("{} of its {} programs", programs_.size(), launch_.programs()),
      precision.text());
  if (precision.estimated != 0)
    found.reason += fmt::format(" For {} of them, that rests on an estimate of rounding errors.", precision.estimated);
  if (held < 1)
    found.reason +=
        fmt::format(" Only {:.3g}% of the output could be checked: {}.", std::floor(1000 * held) / 10, cause);
  if (is_tolerant_)
    found.notes.push_back(fmt::format("Its result depends on {}, and was held to one order within the usual tolerance.",
                                      assumed_order().empty() ? "the order of its atomics" : assumed_order()));
  const auto in_place = std::ranges::find_if(
      expected_->writes, [](const Write& each) { return each.is_in_place && each.kind == Write::Kind::Store; });
  if (expected_->has_repeated_update && in_place != expected_->writes.end())
    found.notes.push_back(
        fmt::format("Several lanes read one element and store to it at {}, so it is updated only once. To count each "
                    "lane, use an atomic.",
                    kernel_.place(in_place->line)));
  if (!sample_) found.notes.push_back(fmt::format("It was not searched for races, since {}.", why_no_code_));
  if (expected_->false_hint)
    found.notes.push_back(false_hint_text(launch_, *expected_->false_hint) + " It does no harm with this compiler.");
  return found;
}

LaunchVerdict judge_launch(const ScriptLaunch& launch, Script& script, const JudgeSettings& settings) {
  return LaunchJudge(launch, script, settings).run();
}

std::string simulate_launch(const ScriptLaunch& launch, Script& script, std::size_t jobs) try {
  if (!launch.kernel.code) return launch.kernel.why_no_code;
  SimulatedLaunch done(launch, [&](Bits address, std::span<char> bytes) { script.read(address, bytes); },
                       {.finds_races = false, .most_steps = INT64_MAX, .host_threads = jobs});
  if (!done.has_finished()) return done.result.text;
  if (!done.result.stray_access.empty()) return done.result.stray_access;
  done.memory.for_each(PagedMemory::Pages::Written,
                       [&](Bits address, std::span<char> bytes) { script.write(address, bytes); });
  return {};
} catch (const ptx::Refusal& refusal) {
  return refusal.what();
}

}  // namespace tridiff
