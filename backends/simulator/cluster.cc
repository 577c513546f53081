// Starts a cluster's blocks and warps, takes the warps in turn, and finds deadlocks.
#include <algorithm>
#include <cstring>
#include <random>
#include <set>

#include "backends/simulator/machine.h"
#include "backends/simulator/race_text.h"

namespace tridiff::ptx {
namespace {

// A warp runs far ahead of the others, which is when missing waits do the most harm.
constexpr std::int64_t kStepsInTurn = 1 << 16;

Dimensions unravel(Word index, const Dimensions& size) {
  return {index % size[0], index / size[0] % size[1], index / size[0] / size[1]};
}

// The block's shared memory may go to another block once its last warp has exited.
void check_visits(const Block& block, const Warp& warp) {
  for (const auto& [agent, visit] : block.visits) {
    if (visit.time <= block.exited[agent]) continue;
    Event exit = warp.event(Unit::Threads, 0, 0);
    --exit.statement;
    throw race(warp.grid(), "shared memory", "", {visit, kWholeWarp, false}, exit, kWholeWarp, "given up");
  }
}

void retire(Warp& warp) {
  Block& block = warp.block;
  warp.tick();
  block.exited.join(warp.clock);
  --block.live_warps;
  --block.cluster.live_warps;
  if (block.live_warps == 0 && block.allocated_columns.any())
    throw Stop{Result::End::IllegalInstruction, "A block exits without freeing its tensor memory."};
  for (Barrier& barrier : block.barriers) block.settle(barrier);
  // Its arrival no longer counts toward those of the warps that remain.
  if (warp.cluster_arrivals > block.cluster.barrier_phases) --block.cluster.barrier.arrived;
  block.cluster.settle();
}

Stop deadlock(const Cluster& cluster) {
  constexpr std::size_t kMostShown = 8;
  std::string text = "No warp can go on.";
  std::set<std::pair<Word, Word>> shown;
  for (const Warp& warp : cluster.warps) {
    if (!warp.has_exited() && shown.size() < kMostShown && shown.emplace(warp.block.rank, warp.statement()).second)
      text += fmt::format("\nThe {} waits.", warp.describe(kWholeWarp));
  }
  return {Result::End::Deadlock, text};
}

}  // namespace

void fill_with_garbage(std::span<char> bytes, std::size_t start, bool is_flipped) {
  constexpr std::size_t kWords = 4099;  // a prime, so that no tile lines up with the pattern
  static const auto kPatterns = [] {
    std::array<std::array<Word, kWords>, 2> patterns{};
    std::mt19937 random(1);
    for (std::size_t i = 0; i < kWords; ++i) patterns[1][i] = ~(patterns[0][i] = static_cast<Word>(random()));
    return patterns;
  }();
  for (std::size_t at = start * 331 % kWords; !bytes.empty(); at = 0) {
    const std::size_t size = std::min(bytes.size(), (kWords - at) * sizeof(Word));
    std::memcpy(bytes.data(), &kPatterns[is_flipped ? 1 : 0][at], size);
    bytes = bytes.subspan(size);
  }
}

Dimensions block_id(const Launch& launch, Word cluster, Word rank) {
  const auto [x, y, z] = launch.cluster;
  const Dimensions outer = unravel(cluster, {launch.grid[0] / x, launch.grid[1] / y, launch.grid[2] / z});
  const Dimensions inner = unravel(rank, launch.cluster);
  return {outer[0] * x + inner[0], outer[1] * y + inner[1], outer[2] * z + inner[2]};
}

BlockMemory::BlockMemory(std::size_t size, bool is_flipped) : bytes(size), shadow(size, false) {
  fill_with_garbage(bytes, 0, is_flipped);
}

Block::Block(Cluster& owner, Word rank_in_cluster, Dimensions id_in_grid)
    : cluster(owner),
      rank(rank_in_cluster),
      id(id_in_grid),
      live_warps(warps_of_block(owner.grid.launch)),
      shared(owner.grid.program.dynamic_shared_start + owner.grid.launch.shared_bytes, owner.grid.launch.flips_shared),
      tensor_core(owner.agents++) {}

void Block::settle(Barrier& barrier) const {
  if (barrier.arrived == 0 || barrier.arrived < (barrier.expected != 0 ? barrier.expected : live_warps)) return;
  for (Warp* const warp : barrier.waiting) {
    warp->clock.join(barrier.clock);
    warp->at_barrier = Warp::AtBarrier::Released;
  }
  barrier = {};
}

Cluster::Cluster(Grid& owner, Word index_in_grid, Arena& lasting)
    : grid(owner),
      index(index_in_grid),
      global_arena(lasting),
      live_warps(count_of(owner.launch.cluster) * warps_of_block(owner.launch)),
      agents(live_warps * kUnitsOfWarp) {
  for (Word rank = 0; rank < count_of(grid.launch.cluster); ++rank) {
    Block& block = blocks.emplace_back(*this, rank, block_id(grid.launch, index, rank));
    for (Word i = 0; i < block.live_warps; ++i) warps.emplace_back(block, i, static_cast<Word>(warps.size()));
  }
}

void Cluster::settle() {
  if (barrier.arrived == 0 || barrier.arrived < live_warps) return;
  barrier_completed = std::exchange(barrier, {}).clock;
  ++barrier_phases;
}

std::int64_t Cluster::run(std::int64_t steps) {
  std::int64_t taken = 0;
  for (polls = 0; live_warps != 0 && taken < steps && !is_spinning();) {
    const std::int64_t before = taken;
    for (std::size_t i = 0; i < warps.size(); ++i) {
      Warp& warp = warps[grid.launch.runs_backward ? warps.size() - 1 - i : i];
      if (warp.has_exited()) continue;
      taken += warp.run(std::min(steps, kStepsInTurn));
      if (warp.has_exited()) retire(warp);
    }
    if (taken == before) throw deadlock(*this);
    // So that the limit on steps also ends a loop that fills memory with its history.
    taken += static_cast<std::int64_t>((arena.take_kept_bytes() + global_arena.take_kept_bytes()) / 4);
  }
  for (std::size_t i = 0; live_warps == 0 && grid.launch.finds_races && i < blocks.size(); ++i)
    check_visits(blocks[i], warps[i * warps_of_block(grid.launch)]);
  return taken;
}

}  // namespace tridiff::ptx
