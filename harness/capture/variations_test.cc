#include "harness/capture/variations.h"

#include <gtest/gtest.h>

#include <set>

#include "kernel/case_file/case_file.h"

namespace tridiff {
namespace {

TEST(Variations, OfASpecializedLoopHaveWholeWarpGroups) {
  const Case c = load_case(TRIDIFF_SOURCE_DIR "/corpus/known/specialize-equal-offsets/case.json");
  std::set<int> warps;
  for (std::uint64_t seed = 0; seed < 40; ++seed) warps.insert(vary(c, seed, 1).options.num_warps);
  EXPECT_EQ(warps, (std::set{4, 8, 16}));
}

}  // namespace
}  // namespace tridiff
