#include "backends/simulator/race_text.h"

namespace tridiff::ptx {
namespace {

bool is_between_blocks(const Grid& grid, const Event& earlier, const Event& later) {
  return earlier.cluster == later.cluster &&
         earlier.warp / warps_of_block(grid.launch) != later.warp / warps_of_block(grid.launch);
}

Unit awaited_unit(const Conflict& conflict, const Event& later) {
  const Event& earlier = conflict.event;
  if (earlier.cluster != later.cluster || conflict.lacks_only_proxy_fence) return Unit::Threads;
  // The warp that issues a dot may lag behind the others, whose access was meant to follow the dot.
  const bool is_in_tensor_memory = earlier.unit == Unit::TensorLoad || earlier.unit == Unit::TensorStore;
  return is_in_tensor_memory && later.unit == Unit::TensorCore ? later.unit : earlier.unit;
}

std::string missing_ordering(const Grid& grid, const Conflict& conflict, const Event& later) {
  const Event& earlier = conflict.event;
  if (earlier.cluster != later.cluster) return "no release and acquire on an atomic order the two blocks";
  if (conflict.lacks_only_proxy_fence) return "no fence.proxy.async shows the write to the asynchronous unit";
  const std::string_view barrier = is_between_blocks(grid, earlier, later) ? "cluster barrier" : "barrier";
  if (earlier.unit == Unit::Threads && earlier.warp == later.warp && earlier.statement == later.statement)
    return "the two lanes store different values";
  if (earlier.unit == Unit::Threads)
    return fmt::format("no {} lies between the two", earlier.warp == later.warp ? "bar.warp.sync" : barrier);
  constexpr std::array<std::string_view, 10> kWaits{"",
                                                    "",
                                                    "cp.async.wait_group",
                                                    "cp.async.bulk.wait_group.read",
                                                    "cp.async.bulk.wait_group",
                                                    "wgmma.wait_group",
                                                    "tcgen05.wait::ld",
                                                    "tcgen05.wait::st",
                                                    "wait on the mbarrier of a tcgen05.commit",
                                                    "wait on its mbarrier"};
  const std::string_view wait = kWaits.at(static_cast<std::size_t>(earlier.unit));
  if (earlier.warp == later.warp || earlier.unit >= Unit::TensorCore)
    return fmt::format("the first is asynchronous, and no {} completes it before the second", wait);
  return fmt::format("the first is asynchronous, and no {} and then a {} lie between the two", wait, barrier);
}

}  // namespace

std::string describe_access(const Grid& grid, const Event& event, Who lane) {
  const Word warp = event.warp % warps_of_block(grid.launch);
  return fmt::format("{} {} of block ({}) at {}", lane < kLanes ? "thread" : "warp",
                     lane < kLanes ? warp * kLanes + lane : warp,
                     fmt::join(block_id(grid.launch, event.cluster, event.warp / warps_of_block(grid.launch)), ", "),
                     grid.program.describe(event.statement));
}

Stop race(const Grid& grid, std::string_view place, std::string_view where, const Conflict& earlier, const Event& later,
          Who lane, std::string_view action) {
  const bool needs_wait = earlier.event.unit != Unit::Threads || earlier.lacks_only_proxy_fence;
  return {Result::End::Race,
          fmt::format("Two accesses to {}{} race.\nIt is {} by {}.\nIt is {} by {}.\nNothing orders them: {}.", place,
                      where, earlier.is_write ? "written" : "read", describe_access(grid, earlier.event, earlier.lane),
                      action, describe_access(grid, later, lane), missing_ordering(grid, earlier, later)),
          {.place = std::string(place),
           .awaited = awaited_unit(earlier, later),
           .needs_wait = needs_wait,
           .lacks_own_wait = needs_wait,
           .is_between_blocks = is_between_blocks(grid, earlier.event, later)},
          later.statement};
}

}  // namespace tridiff::ptx
