// Each file in crash_logs/ is a real log, below the signature and the failed pass that it should give.
#include "oracles/signature.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

TEST(Signature, OfRealLogs) {
  int logs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(TRIDIFF_SOURCE_DIR "/oracles/crash_logs")) {
    const std::string text = read_file(entry, 1 << 20);
    const std::size_t end = text.find("\n\n");
    const std::string log = text.substr(end + 2);
    const std::string header = fmt::format("SIGNATURE: {}\nPASS: {}", crash_signature(log), failed_pass(log));
    EXPECT_EQ(trim(header), text.substr(0, end)) << entry.path();
    ++logs;
  }
  EXPECT_GE(logs, 10);
}

TEST(Signature, IgnoresPathsLinesTypesAndSizes) {
  const std::string one = crash_signature("/a/kernel.py:7:4: error: cannot convert tensor<4xf32, #b<1>> of 4 to i8");
  EXPECT_EQ(one, "cannot convert tensor of N to T");
  EXPECT_EQ(crash_signature("/b/c/kernel.py:19:40: error: cannot convert tensor<64x2xbf16> of 128 to i64"), one);
}

TEST(Signature, OfPtxasKilledByASignalNamesNoFile) {
  EXPECT_EQ(crash_signature("`ptxas` failed with error code -11\n"
                            "subprocess.CalledProcessError: Command '['ptxas', 'tmpvjrvap5m.ptx']' died with "
                            "<Signals.SIGSEGV: 11>.\n"),
            "a crash in ptxas");
}

// An empty one would equal that of every cause that is known by its patterns.
TEST(Signature, NamesNoTemporaryFile) {
  EXPECT_EQ(crash_signature("RuntimeError: cannot read /tmp/tmpk2_x9qaz.ptx"), "RuntimeError: cannot read TMP.ptx");
}

TEST(Signature, IsNeverEmpty) {
  for (const char* log : {"", "\n \n", "\xff\xfe", "/usr/lib/", "k.py:1:1: error: \xe2\x80\xa6"})
    EXPECT_NE(crash_signature(log), "") << log;
}

TEST(Signature, IsOneShortLineOfAscii) {
  EXPECT_EQ(crash_signature("LLVM ERROR: a\x1b\xff\tb\r\nmore"), "LLVM ERROR: a b");
  EXPECT_EQ(crash_signature("LLVM ERROR: " + std::string(1'000'000, 'x')).size(), 160);
}

}  // namespace
}  // namespace tridiff
