#include <gtest/gtest.h>

#include <set>

#include "fuzzers/generator/generator.h"
#include "harness/testing.h"

namespace tridiff {
namespace {

// Only a job that keeps its IR goes through Triton's own cache.
TEST(Compiler, MakesTheSameCodeWithTheBriefCache) {
  Backend& compiler = *host_testbed().find("cuda-compile");
  const Case c = generate({host_testbed().target(), Profile::Fp8, 1}, 1, 0);
  const ScratchDir kept;
  const Outcome config = compiler.run({c, {0}}).front();
  const Outcome stock = compiler.run({.c = c, .sets = {0}, .keep_ir = kept.path()}).front();
  EXPECT_EQ(config.code.value().digest, stock.code.value().digest);
  EXPECT_EQ(config.features, stock.features);
  std::set<std::string> stages;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kept.path()))
    stages.insert(entry.path().extension());
  EXPECT_TRUE(stages.contains(".ttir") && stages.contains(".llir"));
}

}  // namespace
}  // namespace tridiff
