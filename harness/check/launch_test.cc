#include "harness/check/launch.h"

#include <set>

#include "harness/check/model_run.h"
#include "kernel/properties.h"

namespace tridiff {
namespace {

constexpr Bits kStart = 4096;

// A view of a dense tensor, with steps and slices, and its axes in any order.
std::vector<Extent::Axis> any_view(Bits element_bytes) {
  std::vector<Extent::Axis> axes;
  Bits stride = element_bytes;
  for (std::size_t left = any_below(4); left > 0; --left) {
    const Bits size = any_below(5);
    const Bits step = 1 + any_below(2);
    axes.insert(axes.begin() + static_cast<std::ptrdiff_t>(any_below(axes.size() + 1)), {size, stride * step});
    stride *= std::max<Bits>(size * step + any_below(3), 1);
  }
  return axes;
}

std::set<Bits> bytes_in(Bits element_bytes, const std::vector<Extent::Axis>& axes) {
  std::set<Bits> bytes;
  for (Bits i = 0; i < element_bytes; ++i) bytes.insert(kStart + i);
  for (const Extent::Axis& axis : axes) {
    for (const Bits byte : std::exchange(bytes, {})) {
      for (Bits i = 0; i < axis.size; ++i) bytes.insert(byte + i * axis.stride);
    }
  }
  return bytes;
}

TEST(Extent, ContainsTheBytesOfAViewAndNoOthers) {
  expect_property(300, [] {
    const Bits element_bytes = Bits{1} << any_below(3);
    const std::vector<Extent::Axis> axes = any_view(element_bytes);
    const std::set<Bits> bytes = bytes_in(element_bytes, axes);
    const Extent extent(kStart, element_bytes, axes);
    for (Bits at = kStart - 8; at < (bytes.empty() ? kStart : *bytes.rbegin()) + 64; ++at)
      RC_ASSERT(extent.contains(at) == bytes.contains(at));
  });
}

TEST(Extent, MissesNoByteWhenAxesOverlap) {
  expect_property(300, [] {
    std::vector<Extent::Axis> axes(any_below(4));
    for (Extent::Axis& axis : axes) axis = {1 + any_below(4), 2 * any_below(12)};
    const Extent extent(kStart, 2, axes);
    const std::set<Bits> bytes = bytes_in(2, axes);
    for (const Bits byte : bytes) RC_ASSERT(extent.contains(byte));
    RC_ASSERT(!extent.spans(*bytes.rbegin() + 1));
  });
}

TEST(Sample, HasDistinctProgramsAndGrowsAtItsEnd) {
  expect_property(300, [] {
    const auto below = [](std::size_t bound) { return static_cast<std::int64_t>(any_below(bound)); };
    const Grid grid{1 + below(20), 1 + below(4), 1 + below(3)};
    const std::int64_t all = grid[0] * grid[1] * grid[2];
    const std::int64_t count = 1 + below(100);
    const std::vector<std::int64_t> sample = sample_of(grid, count);
    const std::set<std::int64_t> distinct(sample.begin(), sample.end());
    RC_ASSERT(std::ssize(sample) == std::min(count, all));
    RC_ASSERT(distinct.size() == sample.size());
    RC_ASSERT(*distinct.begin() == 0);
    RC_ASSERT(*distinct.rbegin() < all);
    // The model runs only the new programs of a sample that has grown.
    std::vector<std::int64_t> larger = sample_of(grid, count + below(100));
    larger.resize(sample.size());
    RC_ASSERT(larger == sample);
  });
}

TEST(Sample, StartsWithTheCorners) {
  const std::vector<std::int64_t> sample = sample_of({1000, 100, 10}, 9);
  EXPECT_EQ(std::set(sample.begin(), sample.end()),
            (std::set<std::int64_t>{0, 1, 999, 99'000, 99'999, 900'000, 900'999, 999'000, 999'999}));
}

}  // namespace
}  // namespace tridiff
