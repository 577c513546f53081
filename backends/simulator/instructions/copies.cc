// cp.async, and the groups in which asynchronous operations are waited for.
#include "backends/simulator/instructions/barriers.h"
#include "backends/simulator/instructions/lists.h"

namespace tridiff::ptx {
namespace {

Action copy_async(Decoder& d) {
  const bool has_policy = d.has("L2::cache_hint");
  d.skip_cache_hints();
  d.require(d.space() == Space::Shared && d.space() == Space::Global);
  const Address to = d.address(Space::Shared);
  const Address from = d.address(Space::Global);
  const Bits literal = d.literal();
  d.require(literal == 4 || literal == 8 || literal == 16);
  const auto size = static_cast<Word>(literal);
  const Register available = d.operands_left() > (has_policy ? 1 : 0) ? d.source(32) : d.constant(size);
  if (has_policy) d.source(64);
  return [=](Warp& warp) {
    Access access(warp, Unit::Copy);
    for (const Word lane : EachLane(warp.active)) {
      std::array<char, 16> bytes{};
      const Location source = locate(warp, from, lane);
      const Word count = std::min(warp.get<Word>(available, lane), size);
      if (count != 0) access.require_alignment(source, size, static_cast<Who>(lane));
      access.read_part(source, bytes.data(), count, static_cast<Who>(lane));
      access.write(locate(warp, to, lane), bytes.data(), size, static_cast<Who>(lane));
    }
  };
}

// The arrival happens once the thread's copies so far are complete.
Action arrive_after_copies(Decoder& d) {
  const std::int64_t arrivals = d.take("noinc") ? 1 : 0;
  const Space space = d.space();
  d.type("b64");
  return [arrivals, address = mbarrier_address(d, d.operand(), space)](Warp& warp) {
    Access access(warp, true);
    Clock clock = warp.clock;
    clock.raise(warp.agent(Unit::Copy), warp.queue(Unit::Copy).issued);
    for (const Word lane : EachLane(warp.active))
      signal(warp, use_mbarrier(warp, access, locate(warp, address, lane).address), clock, arrivals, 0);
  };
}

template <Unit... Units>
Action commit(Decoder&) {
  return [](Warp& warp) { (warp.commit(Units), ...); };
}

template <Unit... Units>
Action wait(Decoder& d) {
  return [pending = d.literal()](Warp& warp) { (warp.wait_for_groups(Units, pending), ...); };
}

template <Unit Which>
Action wait_for_all(Decoder&) {
  return [](Warp& warp) {
    warp.commit(Which);
    warp.wait_for_groups(Which, 0);
  };
}

constexpr std::array kDefinitions{
    Definition{"cp.async", copy_async},
    Definition{"cp.async.mbarrier.arrive", arrive_after_copies},
    Definition{"cp.async.commit_group", commit<Unit::Copy>},
    Definition{"cp.async.wait_group", wait<Unit::Copy>},
    Definition{"cp.async.wait_all", wait_for_all<Unit::Copy>},
    Definition{"cp.async.bulk.commit_group", commit<Unit::BulkRead, Unit::BulkWrite>},
    Definition{"cp.async.bulk.wait_group", wait<Unit::BulkRead, Unit::BulkWrite>},
    Definition{"cp.async.bulk.wait_group.read", wait<Unit::BulkRead>},
    Definition{"wgmma.commit_group.sync.aligned", commit<Unit::Wgmma>},
    Definition{"tcgen05.wait::ld.sync.aligned", wait_for_all<Unit::TensorLoad>},
    Definition{"tcgen05.wait::st.sync.aligned", wait_for_all<Unit::TensorStore>},
};

}  // namespace

Definitions copy_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
