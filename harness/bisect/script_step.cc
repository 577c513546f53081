#include "harness/bisect/script_step.h"

#include <algorithm>

namespace tridiff {
namespace {

using Result = BisectStep::Result;
using Speed = Timing::Speed;

// Other kernels may be slower for other reasons.
BisectStep step_for_speed(const ScriptRun& run, Symptom& symptom) {
  const RecordedLaunch* worst = nullptr;
  const auto badness = [](const RecordedLaunch& each) {
    return std::tuple(each.timing.speed == Speed::Slower, each.timing.speed == Speed::CouldNotTell, each.timing.ratio);
  };
  for (const RecordedLaunch& launch : run.launches) {
    if (launch.timing.speed == Speed::Untested || !(symptom.kind.empty() || symptom.kind == launch.kernel)) continue;
    if (worst == nullptr || badness(launch) > badness(*worst)) worst = &launch;
  }
  if (worst == nullptr) return {{}, Result::Skipped, "no launch could be timed beside the good toolchain's"};
  const Timing& timing = worst->timing;
  if (timing.speed == Speed::NoSlower) return {{}, Result::Good};
  if (timing.speed == Speed::CouldNotTell)
    return {{},
            Result::Skipped,
            fmt::format("could not tell whether {} is slower, since {}", worst->kernel, timing.why_not)};
  symptom.kind = worst->kernel;
  symptom.is_slowdown = true;
  return {{}, Result::Bad, fmt::format("{} is {:.0f}% slower", worst->kernel, 100 * (timing.ratio - 1))};
}

}  // namespace

BisectStep step_of(const ScriptRun& run, Symptom& symptom) {
  if (symptom.is_slowdown) return step_for_speed(run, symptom);
  const RecordedLaunch* wrong = nullptr;
  for (const RecordedLaunch& launch : run.launches) {
    if (launch.verdict.fails() && (wrong == nullptr || launch.kernel == symptom.kind)) wrong = &launch;
  }
  if (wrong != nullptr)
    return symptom.step_for(wrong->kernel, fmt::format("{}: {}", wrong->kernel, wrong->verdict.name()));
  if (!run.passed()) return symptom.step_for(run.ending, "the script ends with " + run.ending);
  const auto is_timed = [](const RecordedLaunch& each) { return each.timing.speed != Speed::Untested; };
  if (symptom.kind.empty() && std::ranges::any_of(run.launches, is_timed)) return step_for_speed(run, symptom);
  if (run.launches.empty()) return {{}, Result::Skipped, "the script launches no Triton kernel"};
  for (const RecordedLaunch& launch : run.launches) {
    if (launch.verdict.kind != LaunchVerdict::Kind::Right)
      return {{}, Result::Skipped, fmt::format("a launch of {} could not be judged", launch.kernel)};
  }
  return {{}, Result::Good};
}

}  // namespace tridiff
