#include "harness/bisect/script_step.h"

#include <gtest/gtest.h>

namespace tridiff {
namespace {

using Result = BisectStep::Result;
using Speed = Timing::Speed;

ScriptRun timed(Speed first, Speed second) {
  ScriptRun run{"exit status 0", "", {}, {}};
  run.launches.push_back({.kernel = "first",
                          .test = "",
                          .verdict = {LaunchVerdict::Kind::Right},
                          .timing = {.speed = first, .ratio = 1.2}});
  run.launches.push_back({.kernel = "second", .test = "", .timing = {.speed = second, .ratio = 2}});
  return run;
}

TEST(ScriptStep, FollowsTheKernelThatHasSlowedMost) {
  Symptom symptom;
  EXPECT_EQ(step_of(timed(Speed::Slower, Speed::Slower), symptom).detail, "second is 100% slower");
  EXPECT_EQ(step_of(timed(Speed::NoSlower, Speed::Slower), symptom).result, Result::Bad);
  EXPECT_EQ(step_of(timed(Speed::Slower, Speed::NoSlower), symptom).result, Result::Good);
  EXPECT_EQ(step_of(timed(Speed::NoSlower, Speed::CouldNotTell), symptom).result, Result::Skipped);
  EXPECT_EQ(step_of(timed(Speed::NoSlower, Speed::Untested), symptom).result, Result::Skipped);
}

TEST(ScriptStep, AWrongLaunchComesBeforeASlowdown) {
  ScriptRun run = timed(Speed::Slower, Speed::NoSlower);
  run.launches[1].verdict.kind = LaunchVerdict::Kind::Compiler;
  Symptom symptom;
  EXPECT_EQ(step_of(run, symptom).detail, "second: compiler");
  run.launches[0].verdict.kind = LaunchVerdict::Kind::Compiler;
  EXPECT_EQ(step_of(run, symptom).result, Result::Bad);
  run.launches[1].verdict.kind = LaunchVerdict::Kind::Right;
  EXPECT_EQ(step_of(run, symptom).result, Result::Skipped);
  run.launches[0].verdict.kind = LaunchVerdict::Kind::Right;
  EXPECT_EQ(step_of(run, symptom).result, Result::Good);
}

}  // namespace
}  // namespace tridiff
