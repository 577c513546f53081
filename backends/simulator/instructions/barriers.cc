// Barriers of blocks and clusters, and mbarriers.
#include "backends/simulator/instructions/barriers.h"

#include "backends/simulator/instructions/atomics.h"
#include "backends/simulator/instructions/lists.h"

namespace tridiff::ptx {
namespace {

using End = Result::End;

void arrive(Warp& warp, Barrier& barrier) {
  warp.tick();
  warp.count_steps(1);
  barrier.clock.join(warp.clock);
  ++barrier.arrived;
}

Action block_barrier(Decoder& d) {
  d.take("cta");
  d.take("aligned");
  const int mode = d.choose("sync arrive");
  d.require(mode >= 0);
  const Register id = d.source(32);
  const Register threads = d.operands_left() != 0 ? d.source(32) : d.constant(0);
  return [=](Warp& warp) {
    using enum Warp::AtBarrier;
    if (warp.at_barrier == No) {
      if (!warp.converge()) return;
      const Word expected = warp.uniform<Word>(threads);
      if (warp.uniform<Word>(id) >= warp.block.barriers.size() || expected % kLanes != 0)
        warp.fail(End::IllegalInstruction, kWholeWarp, "names a barrier or a count of threads that cannot be");
      Barrier& barrier = warp.block.barriers[warp.uniform<Word>(id)];
      barrier.expected = expected / kLanes;
      arrive(warp, barrier);
      if (mode == 0) {
        barrier.waiting.push_back(&warp);
        warp.at_barrier = Waiting;
      }
      warp.block.settle(barrier);
    }
    if (warp.at_barrier == Waiting) {
      warp.stall();
    } else {
      warp.at_barrier = No;
    }
  };
}

Action cluster_barrier(Decoder& d) {
  d.take("aligned");
  memory_order(d, true);
  if (d.take("arrive")) {
    return [](Warp& warp) {
      Cluster& cluster = warp.block.cluster;
      if (!warp.converge()) return;
      if (warp.cluster_arrivals++ > cluster.barrier_phases)
        warp.fail(End::IllegalInstruction, kWholeWarp, "arrives at the cluster's barrier twice without a wait");
      arrive(warp, cluster.barrier);
      cluster.settle();
    };
  }
  d.require(d.take("wait"));
  return [](Warp& warp) {
    const Cluster& cluster = warp.block.cluster;
    if (warp.cluster_arrivals > cluster.barrier_phases) {
      warp.stall();
    } else {
      warp.clock.join(cluster.barrier_completed);
    }
  };
}

// What an mbarrier's 8 bytes hold, so that a store over them shows.
Bits mark_of(const Mbarrier& barrier) { return Bits{0x6D626172} << 32 | barrier.generation; }

Address mbarrier_operand(Decoder& d) {
  const Space space = d.space();
  d.type("b64");
  return mbarrier_address(d, d.operand(), space);
}

Mbarrier& mbarrier_at(const Warp& warp, Bits address) {
  return block_of(warp, address, kWholeWarp).mbarriers[offset_in_block(address)];
}

// init, or inval.
template <bool IsValid>
Action initialize(Decoder& d) {
  const Address address = mbarrier_operand(d);
  const Register count = IsValid ? d.source(32) : d.constant(0);
  return [=](Warp& warp) {
    Access access(warp);
    for (const Word lane : EachLane(warp.active)) {
      const Location at = locate(warp, address, lane);
      Mbarrier& barrier = mbarrier_at(warp, at.address);
      const Agent agent = barrier.agent != 0 ? barrier.agent : warp.block.cluster.agents++;
      const Word arrivals = warp.get<Word>(count, lane);
      // Threads may initialize one barrier together.
      const bool is_repeat = barrier.is_valid == IsValid && std::cmp_equal(barrier.expected, arrivals) &&
                             barrier.gathering.times().empty();
      barrier = {.is_valid = IsValid,
                 .generation = barrier.generation + (is_repeat ? 0 : 1),
                 .expected = arrivals,
                 .pending = arrivals,
                 .agent = agent,
                 .copies = barrier.copies};
      const Bits mark = mark_of(barrier);
      access.write(at, &mark, sizeof mark, kWholeWarp);
    }
  };
}

// arrive, expect_tx, or both.
template <bool Arrives>
Action arrive_at_mbarrier(Decoder& d) {
  const bool expects = !Arrives || d.take("expect_tx");
  memory_order(d, true);
  const Register state = Arrives ? d.result(64) : d.layout().hidden("_");
  const Address address = mbarrier_operand(d);
  const Register count = d.operands_left() != 0 ? d.source(32) : d.constant(1);
  const std::optional<Register> mask = d.take("multicast::cluster::32b") ? std::optional(d.source(32)) : std::nullopt;
  return [=](Warp& warp) {
    Access access(warp, true);
    warp.tick();
    for (const Word lane : EachLane(warp.active)) {
      for (const Bits at : multicast(warp, locate(warp, address, lane).address, mask, lane)) {
        Mbarrier& barrier = use_mbarrier(warp, access, at);
        const std::int64_t amount = warp.get<Word>(count, lane);
        warp.set(state, lane, barrier.phases);
        signal(warp, barrier, warp.clock, !expects ? amount : Arrives ? 1 : 0, expects ? -amount : 0);
      }
    }
  };
}

// try_wait may wait as long as it likes, so here it returns only true.
template <bool Waits>
Action wait_for_phase(Decoder& d) {
  d.take("parity");
  memory_order(d, true);
  const Register result = d.result(1);
  const Address address = mbarrier_operand(d);
  const Register parity = d.source(32);
  if (d.operands_left() != 0) d.source(32);
  return [=](Warp& warp) {
    Row is_complete{};
    std::vector<Bits> completed;
    for (const Word lane : EachLane(warp.active)) {
      const Bits at = locate(warp, address, lane).address;
      if (!completed.empty() && completed.back() == at && warp.get<bool>(parity, lane) == warp.uniform<bool>(parity)) {
        is_complete[lane] = 1;
        continue;
      }
      const Mbarrier& barrier = mbarrier_at(warp, at);
      // One that is not yet initialized is reported when that happens, as a race.
      if (barrier.generation != 0 &&
          (!barrier.is_valid || ((barrier.phases ^ warp.get<Word>(parity, lane)) & 1) != 0)) {
        is_complete[lane] = 1;
        completed.push_back(at);
      } else if (Waits) {
        warp.stall();
        return;
      }
    }
    Access access(warp, true);
    for (const Bits at : completed) warp.clock.join(use_mbarrier(warp, access, at).completed);
    warp.write({result.row}, &is_complete);
  };
}

constexpr std::array kDefinitions{
    Definition{"bar", block_barrier},
    Definition{"barrier", block_barrier},
    Definition{"barrier.cluster", cluster_barrier},
    Definition{"mbarrier.init", initialize<true>},
    Definition{"mbarrier.inval", initialize<false>},
    Definition{"mbarrier.arrive", arrive_at_mbarrier<true>},
    Definition{"mbarrier.expect_tx", arrive_at_mbarrier<false>},
    Definition{"mbarrier.try_wait", wait_for_phase<true>},
    Definition{"mbarrier.test_wait", wait_for_phase<false>},
};

}  // namespace

Address mbarrier_address(Decoder& d, const Operand& operand, Space space) {
  d.require(space == Space::Generic || space == Space::Shared || space == Space::Cluster);
  return d.address(operand, Space::Cluster, 1);
}

Mbarrier& use_mbarrier(Warp& warp, Access& access, Bits address) {
  Bits mark = 0;
  access.read({Space::Cluster, address}, &mark, sizeof mark, kWholeWarp);
  Mbarrier& barrier = mbarrier_at(warp, address);
  if (!barrier.is_valid || mark != mark_of(barrier)) {
    warp.fail(End::IllegalInstruction, kWholeWarp,
              fmt::format("uses the mbarrier at {:#x}, which {}", address,
                          barrier.is_valid ? "has been overwritten" : "is not initialized"));
  }
  return barrier;
}

void signal(const Warp& warp, Mbarrier& barrier, const Clock& clock, std::int64_t arrivals, std::int64_t bytes) {
  barrier.gathering.join(clock);
  barrier.pending -= arrivals;
  barrier.bytes -= bytes;
  if (barrier.pending < 0)
    warp.fail(End::IllegalInstruction, kWholeWarp, "arrives at an mbarrier that expects no more");
  if (barrier.pending != 0 || barrier.bytes != 0) return;
  barrier.completed = barrier.gathering;
  barrier.pending = barrier.expected;
  ++barrier.phases;
}

std::vector<Bits> multicast(const Warp& warp, Bits address, const std::optional<Register>& mask, Word lane) {
  if (!mask) return {address};
  std::vector<Bits> addresses;
  for (const Word rank : EachLane(warp.get<std::uint16_t>(*mask, lane)))
    addresses.push_back(rank << kRankShift | offset_in_block(address));
  return addresses;
}

Definitions barrier_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
