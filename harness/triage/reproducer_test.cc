// repro.py, run by real Triton.
#include <gtest/gtest.h>
#include <sys/wait.h>

#include "harness/testing.h"
#include "kernel/testing.h"
#include "reports/finding/folder.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

int status_of(const std::string& script) {
  const ScratchDir folder;
  write_file(folder.path() / "repro.py", script);
  const std::string command = fmt::format("'{}' '{}/repro.py'", test_settings({}).toolchain, folder.path().string());
  // NOLINTNEXTLINE(concurrency-mt-unsafe,bugprone-command-processor): the test's own script, on its only thread
  const int status = std::system(command.c_str());
  return WEXITSTATUS(status);
}

TEST(Reproducer, SeesAWriteThatStrayedFromOneBufferToAnother) {
  FindingReport report;
  report.failing = {sketch("p = buffer int32 7; x = load p; q = output int32 1; store q x"),
                    {.kind = FailureKind::StrayWrite, .mismatch = Mismatch{0, 0, Allowed::exact(7), 0, 1}},
                    "interpreter"};
  std::string script = reproducer(report);
  EXPECT_EQ(status_of(script), 0);
  // As a wrong compiler would: a backend has the input just there.
  const std::string store = "tl.store(out0";
  ASSERT_NE(script.find(store), std::string::npos);
  EXPECT_EQ(status_of(script.insert(script.find(store) + store.size(), " - 128")), 1);
}

TEST(Reproducer, SeesAReadBesideABufferOfZeros) {
  FindingReport report;
  report.failing = {sketch("p = buffer int32 0; x = load p; q = output int32 1; store q x"),
                    {.kind = FailureKind::WrongResult, .mismatch = Mismatch{1, 0, Allowed::exact(0), 0xa5a5a5a5, 1}},
                    "interpreter"};
  std::string script = reproducer(report);
  EXPECT_EQ(status_of(script), 0);
  EXPECT_NE(script.find("in0 = padded(in0)"), std::string::npos);
  const std::string load = "tl.load(in0";
  ASSERT_NE(script.find(load), std::string::npos);
  EXPECT_EQ(status_of(script.insert(script.find(load) + load.size(), " + 1")), 1);
}

TEST(Reproducer, MakesADescriptorOnTheHost) {
  FindingReport report;
  report.arch = {90};
  const Case c = sketch(
      "p = buffer int32 1 2 3 4; d = make_descriptor p 1 3 4 shape=[1,4] host=1; "
      "x = descriptor_load d 0 0; result x");
  report.failing = {
      c, {.kind = FailureKind::WrongResult, .mismatch = Mismatch{1, 3, Allowed::exact(0), 4, 1}}, "interpreter"};
  EXPECT_EQ(status_of(reproducer(report)), 0);
  report.failing = {c, {.kind = FailureKind::CompileCrash, .signature = "a crash", .log = "a crash"}, "cuda-compile"};
  EXPECT_EQ(status_of(reproducer(report)), 0);
}

TEST(Reproducer, CompilesAgainUntilARareCrashShows) {
  FindingReport report;
  report.arch = {90};
  report.finding.failure_rate = 0.5;
  report.failing = {sketch("a = tile int32 1; result a"),
                    {.kind = FailureKind::CompileCrash, .signature = "a \"rare\" crash", .log = "a \"rare\" crash"},
                    "cuda-compile"};
  std::string script = reproducer(report);
  // As a compiler would that crashes in its second process only.
  const std::string works = "def works():\n";
  const std::string crash = R"(    open(f"{__file__}.{os.getpid()}", "w").close()
    assert len(os.listdir(os.path.dirname(__file__))) != 3, 'a "rare" crash'
)";
  EXPECT_EQ(status_of(script.insert(script.find(works) + works.size(), crash)), 1);
}

}  // namespace
}  // namespace tridiff
