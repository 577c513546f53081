#include "backends/core/other_gpus.h"

#include <gmock/gmock.h>

#include "support/files.h"
#include "support/process.h"

namespace tridiff {
namespace {

TEST(OtherGpus, AreCountedByMaker) {
  const ScratchDir pci;
  const auto add = [&](const char* address, const char* vendor, const char* pci_class) {
    std::filesystem::create_directory(pci.path() / address);
    write_file(pci.path() / address / "vendor", fmt::format("{}\n", vendor));
    write_file(pci.path() / address / "class", fmt::format("{}\n", pci_class));
  };
  add("nvidia", "0x10de", "0x030200");
  add("intel-network", "0x8086", "0x020000");
  add("amd-audio", "0x1002", "0x040300");
  EXPECT_THAT(untested_gpus(pci.path()), testing::IsEmpty());
  add("radeon", "0x1002", "0x030000");
  add("instinct", "0x1002", "0x120000");
  add("intel-max", "0x8086", "0x038000");
  EXPECT_THAT(untested_gpus(pci.path()),
              testing::ElementsAre(testing::HasSubstr("2 AMD GPUs"), testing::HasSubstr("1 Intel GPU,")));
  EXPECT_THAT(untested_gpus(pci.path() / "absent"), testing::IsEmpty());
}

}  // namespace
}  // namespace tridiff
