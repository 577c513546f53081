// Descriptors that are made on the host, through real Triton.
#include <gmock/gmock.h>

#include "harness/execute/trial.h"
#include "harness/testing.h"
#include "kernel/printing/source.h"
#include "kernel/program/host_descriptors.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using testing::HasSubstr;

// It copies two rows, which are cut short at an argument that differs between the input sets.
Case copy_of(std::string_view type, std::string_view more = "") {
  std::string data;
  for (int i = 1; i <= 64; ++i) data += fmt::format(" {:#x}", i);
  Case c = sketch(fmt::format(
      "n = scalar int32 5; p = buffer {0}{1}; q = output {0} 32; a = make_descriptor p 2 n 32 shape=[2,16] host=1;"
      "b = make_descriptor q 2 16 16 shape=[2,16] host=1; x = descriptor_load a 0 0; descriptor_store b x 0 0; {2}",
      type, data, more));
  c.inputs.push_back(c.inputs.front());
  c.inputs.back().scalars.front() = 9;
  return c;
}

void expect_right_copies(const Testbed& testbed) {
  for (const std::string_view type : {"int8", "fp8e5", "fp16", "bf16", "fp32", "int32", "fp64"}) {
    const Case c = copy_of(type);
    for (const auto& backend : testbed.backends()) {
      const Trial trial = try_case(*backend, {c, c.all_sets()}, expect_all(c));
      EXPECT_TRUE(trial.passed()) << type << " on " << backend->name() << "\n" << trial.outcomes.front().log;
    }
  }
}

TEST(HostDescriptors, TakeThePlaceOfTheirBase) {
  const std::string source = annotated_source(copy_of("int32"));
  EXPECT_THAT(source, HasSubstr("in0.load([0, 0])"));
  EXPECT_THAT(source, HasSubstr("(5, TensorDescriptor(in0, [2, 5], [32, 1], [2, 16]), TensorDescriptor(out0, "));
}

TEST(HostDescriptors, AreMadeInTheKernelIfItNeedsTheBase) {
  const Case c = copy_of("int32", "y = load p; result y");
  EXPECT_EQ(host_descriptors(c.program).size(), 1U);
  EXPECT_THAT(kernel_source(c), HasSubstr("tl.make_tensor_descriptor(in0"));
}

TEST(HostDescriptors, RunInTheInterpreterAndInTheSimulatorWithAndWithoutTma) {
  expect_right_copies(Testbed(test_settings({"cuda-sim", "interpreter"})));
  TestbedSettings ampere = test_settings({"cuda-sim"});
  ampere.arch = "sm_80";
  expect_right_copies(Testbed(ampere));
}

TEST(HostDescriptors, TheSimulatorRefusesRowsThatTheDriverRefuses) {
  Case c = sketch(
      "q = output int32 4; b = make_descriptor q 1 4 4 shape=[1,4] host=1; x = broadcast 7:int32 shape=[1,4];"
      "descriptor_store b x 0 0");
  c.options.num_ctas = 2;  // Triton gives each block half of the row
  const Testbed testbed(test_settings({"cuda-sim"}));
  const Trial trial = try_case(*testbed.find("cuda-sim"), {c, {0}}, expect_all(c));
  EXPECT_EQ(trial.failure.value_or(Failure()).signature, "invalid argument") << trial.outcomes.front().log;
}

TEST(HostDescriptors, RunOnADevice) {
  const Testbed testbed(test_settings({}));
  if (testbed.find("cuda") == nullptr) GTEST_SKIP() << testbed.no_device_reason();
  expect_right_copies(testbed);
}

}  // namespace
}  // namespace tridiff
