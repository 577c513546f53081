#include <gtest/gtest.h>

#include <set>

#include "fuzzers/generator/generator.h"
#include "harness/testing.h"
#include "kernel/case_file/case_file.h"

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

TEST(Compiler, StopsAfterTheStageThatAJobAsksFor) {
  Backend& compiler = *host_testbed().find("cuda-compile");
  if (host_testbed().toolchain().triton_version != "3.6.0") GTEST_SKIP() << "the case crashes the lowering of 3.6.0";
  const Case c = load_case(TRIDIFF_SOURCE_DIR "/corpus/known/histogram-type/case.json");
  const auto status = [&](Through through) {
    return compiler.run({.c = c, .sets = {0}, .through = through, .may_reuse_code = true}).front().status;
  };
  EXPECT_EQ(status(Through::Passes), Outcome::Status::Compiled);
  EXPECT_EQ(status(Through::Lowering), Outcome::Status::CompileCrash);
  EXPECT_TRUE(compiler.run({self_test_case(), {0}}).front().code);
}

}  // namespace
}  // namespace tridiff
