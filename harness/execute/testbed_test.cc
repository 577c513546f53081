#include "harness/execute/testbed.h"

#include <gmock/gmock.h>

#include "harness/testing.h"
#include "kernel/program/own_source.h"
#include "kernel/testing.h"
#include "support/files.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(Testbed, NoticesAChangedToolchainButNotATouchedOne) {
  const ScratchDir folder;
  TestbedSettings settings = test_settings({});
  const fs::path wrapper = folder.path() / "python";
  const fs::path hook = folder.path() / "sitecustomize.py";
  const std::string script =
      fmt::format("#!/bin/sh\nPYTHONPATH='{}' exec '{}' -B \"$@\"\n", folder.path().string(), settings.toolchain);
  const auto write_wrapper = [&](const std::string& text) {
    write_file(wrapper, text);
    fs::permissions(wrapper, fs::perms::owner_all);
  };
  write_wrapper(script);
  write_file(hook, "");
  const Toolchain toolchain = Toolchain::probe(settings.installation, wrapper);
  const Testbed first(toolchain, Arch{90}, 1, {});
  const Testbed second(toolchain, Arch{90}, 1, {});

  write_wrapper(script);
  first.check_toolchain();
  write_wrapper(script + "# edited\n");
  EXPECT_THAT(error_of<CannotTest>([&] { first.check_toolchain(); }), HasSubstr("script that starts Python"));
  write_file(hook, "# upgraded\n");
  EXPECT_THAT(error_of<CannotTest>([&] { second.check_toolchain(); }),
              HasSubstr("changed during the run: it was Triton"));
}

TEST(Testbed, LeavesOutATuningThatTheToolchainLacks) {
  const Toolchain toolchain{.installation = {}, .python = "python", .missing = {"tuning.enable_linearize=True"}};
  const Testbed testbed(toolchain, Arch::parse(kUsualChip), 1, {});
  EXPECT_THAT(testbed.target().tunings, testing::Contains("unit_flag=True"));
  EXPECT_THAT(testbed.target().tunings, testing::Not(testing::Contains("enable_linearize=True")));
}

TEST(Testbed, SkipsNameTheOpThatTheInterpreterLacks) {
  Case c = self_test_case();
  attach(c, {"kernel", "# libdevice.erfinv(x)\n", {"p", "one", "n", "q"}});
  trust_source(c);
  const Outcome outcome = host_testbed().find("interpreter")->run({c, {0}}).front();
  EXPECT_EQ(outcome.skip.text("interpreter"), "the interpreter does not implement libdevice.erfinv");
}

}  // namespace
}  // namespace tridiff
