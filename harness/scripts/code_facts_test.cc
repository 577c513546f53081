#include "harness/scripts/code_facts.h"

#include <gmock/gmock.h>

namespace tridiff {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(NotableInstructions, AreFoundBehindPredicatesAndBraces) {
  EXPECT_THAT(notable_instructions("\t@%p1 ld.global.L1::evict_last.v4.b32 { %r1, %r2, %r3, %r4 }, [ %rd1 + 0 ];\n"
                                   "{wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%f1}, %rd2;}\n"
                                   "st.global.v2.b64 [%rd1], {%rd2, %rd3};\n"
                                   "@%p2 cp.async.bulk.tensor.2d.shared::cluster.global [%r1], [%rd4, {%r2, %r3}];"),
              ElementsAre("TMA", "vector loads", "vector stores", "wgmma"));
}

TEST(NotableInstructions, LeaveOutNarrowAccessesSharedMemoryAndComments) {
  EXPECT_THAT(notable_instructions("ld.global.v2.b32 {%r1, %r2}, [%rd1];\nld.shared.v4.b32 {%r1}, [%r2];\n"
                                   "st.global.b64 [%rd1], %rd2; // mma.sync\nwgmma.fence.sync.aligned;"),
              IsEmpty());
}

}  // namespace
}  // namespace tridiff
