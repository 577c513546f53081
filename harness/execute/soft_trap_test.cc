#include "backends/cuda/soft_trap.h"

#include <gmock/gmock.h>

#include "backends/core/compiler.h"
#include "harness/execute/trial.h"
#include "harness/testing.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

// Its first input set just fits, and the second overflows.
Case at_boundary() {
  Case c = sketch("debug; a = tile int32 1 2147483646; b = add a 1; p = mul b 1; result p");
  c.inputs.push_back(c.inputs.front());
  c.inputs.back().buffers.front().back() += 1;
  return c;
}

TEST(SoftTraps, AreAssembledWhereThereIsAnAssertion) {
  auto& compiler = dynamic_cast<Compiler&>(*host_testbed().find("cuda-compile"));
  Case c = at_boundary();
  const std::string cubin = compiler.assemble({c, {0}}, with_soft_traps(compiler.compile({c, {0}}).ptx));
  EXPECT_THAT(cubin, testing::HasSubstr("vprintf"));
  c.options.debug = false;
  EXPECT_EQ(with_soft_traps(compiler.compile({c, {0}}).ptx), "");
}

TEST(SoftTraps, ShowWhatTheDriversWould) {
  const Testbed testbed(test_settings({}));
  Backend* const device = testbed.find("cuda");
  if (device == nullptr) GTEST_SKIP() << testbed.no_device_reason();
  const Case c = at_boundary();
  const Trial trial = try_case(*device, {.c = c, .sets = {0, 1, 0, 1}, .trapping = 3}, expect_all(c));
  EXPECT_TRUE(trial.passed());
  ASSERT_EQ(trial.outcomes.size(), 4U);
  for (const std::size_t i : {1U, 3U}) {
    EXPECT_EQ(trial.outcomes[i].status, Outcome::Status::Trapped);
    EXPECT_THAT(trial.outcomes[i].log, testing::StartsWith(std::string(kAssertionStart) + "int32 overflow"));
  }
}

}  // namespace
}  // namespace tridiff
