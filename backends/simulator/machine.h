// The state of a launch: its grid, and the clusters, blocks and warps that are running.
#pragma once

#include <bitset>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "backends/simulator/program.h"
#include "backends/simulator/shadow.h"

namespace tridiff::ptx {

inline Word count_of(const Dimensions& size) { return size[0] * size[1] * size[2]; }
inline Word warps_of_block(const Launch& launch) { return (launch.threads + kLanes - 1) / kLanes; }

// Ends the launch.
struct Stop {
  Result::End end;
  std::string text;
  Race race = {};
  std::optional<Word> statement = {};
};

// What all host threads of a launch share.
struct Grid {
  struct Allocation {
    Region region;
    Shadow shadow;
  };
  // With several host threads, a page of global memory and its shadow are used under one of these.
  struct Stripe {
    std::mutex mutex;
    std::unordered_map<Bits, const Releases*> releases;  // by address
  };
  static constexpr std::size_t kStripes = 64;

  Grid(const Program& decoded, const Launch& given);
  // Keeps the first text that is given for this member of the result.
  void note(std::string Result::* member, std::string text);

  const Program& program;
  const Launch& launch;
  std::string params;
  std::string variables;
  std::vector<Allocation> memory;  // by address
  Arena::Budget budget;
  bool is_parallel = false;
  std::array<Stripe, kStripes> stripes;
  std::atomic<int> global_conflicts = 0;
  std::mutex mutex;  // for the rest
  std::set<std::pair<Word, Word>> racing_lines;
  Result result;
};

// Shared or tensor memory.
struct BlockMemory {
  BlockMemory(std::size_t size, bool is_flipped);

  std::vector<char> bytes;
  Shadow shadow;
};

struct Barrier {
  Word arrived = 0;   // warps
  Word expected = 0;  // 0 for all that have not exited
  Clock clock{};
  std::vector<Warp*> waiting = {};
};

struct Mbarrier {
  bool is_valid = false;
  Word generation = 0;        // counts its initializations and invalidations
  std::int64_t expected = 0;  // arrivals in each phase
  std::int64_t pending = 0;
  std::int64_t bytes = 0;  // that the phase still waits for
  Word phases = 0;         // that have completed
  Agent agent = 0;         // of the bulk copies that signal it
  Word copies = 0;
  Clock gathering{};
  Clock completed{};
};

struct Cluster;

struct Block {
  static constexpr Word kTensorLanes = 128;
  static constexpr Word kTensorColumns = 512;

  Block(Cluster& owner, Word rank_in_cluster, Dimensions id_in_grid);
  // Releases the barrier's warps if they have all arrived.
  void settle(Barrier& barrier) const;

  Cluster& cluster;
  Word rank;
  Dimensions id;
  Word live_warps;
  BlockMemory shared;
  std::array<Barrier, 16> barriers{};
  std::map<Word, Mbarrier> mbarriers;  // by address
  std::optional<BlockMemory> tensor;
  std::bitset<kTensorColumns> allocated_columns;
  Agent tensor_core;
  Word tensor_core_time = 0;
  // Each agent's last access to the shared memory, where the block's exit does not wait for that agent.
  std::map<Agent, Event> visits;
  Clock exited;
};

// A warp's asynchronous operations of one Unit.
struct Queue {
  Word issued = 0;
  std::vector<Word> groups;  // what was issued at each commit
};

class Warp {
 public:
  Warp(Block& owner, Word index_in_block, Word index_in_cluster);

  // Runs until it must wait, or for about this many steps. Returns the steps that it took.
  std::int64_t run(std::int64_t steps);
  bool has_exited() const { return live_ == 0; }

  Grid& grid() const;
  const Launch& launch() const { return grid().launch; }
  Word statement() const { return path_.next; }
  Mask live() const { return live_; }

  const Row* rows(Register reg) const { return &rows_[reg.row]; }
  template <typename T>
  T get(Register reg, Word lane) const {
    return lane_of<T>(rows(reg), lane);
  }
  // From the first active lane.
  template <typename T>
  T uniform(Register reg) const {
    return get<T>(reg, first_lane(active));
  }
  // Zero-extended.
  Bits bits(Register reg, Word lane) const { return reg.rows == 2 ? get<Bits>(reg, lane) : get<Word>(reg, lane); }
  void set(Register reg, Word lane, Bits value) {
    rows_[reg.row][lane] = static_cast<Word>(value);
    if (reg.rows == 2) rows_[reg.row + 1][lane] = static_cast<Word>(value >> 32);
  }
  // In the active lanes.
  void write(Register reg, const Row* values);
  void fill(Register reg, Bits value);
  char* local(Word lane) { return &local_[std::size_t{lane} * grid().program.local_bytes]; }

  void jump(Mask lanes, Word statement);
  void exit(Mask lanes);
  // The instruction has done nothing, and is tried again later.
  void stall() { is_stalled_ = true; }
  // Stalls unless those of these lanes that have not exited are all at this instruction.
  bool converge(Mask lanes = kAllLanes);
  void count_steps(std::size_t steps) { steps_ += static_cast<std::int64_t>(steps); }
  // An atomic or a volatile load changed nothing, as when the warp spins on a flag.
  void note_poll();

  Agent agent(Unit unit) const { return number_ * kUnitsOfWarp + static_cast<Word>(unit); }
  Event event(Unit unit, Agent by, Word time, bool is_atomic = false) const;
  // Orders the lanes' accesses so far before their later ones, and makes them part of what the warp can release.
  void tick() { clock.raise(agent(Unit::Threads), clock[agent(Unit::Threads)] + 1); }
  Queue& queue(Unit unit) { return queues_.at(static_cast<std::size_t>(unit)); }
  void commit(Unit unit) { queue(unit).groups.push_back(queue(unit).issued); }
  // Until at most this many groups are pending.
  void wait_for_groups(Unit unit, Bits pending);
  // The last wgmma is still writing these.
  void expect_results(std::span<const Register> registers);

  // "thread 37 of block (1, 0, 0) at `...` (kernel.py:12:20; line 88 of the PTX)".
  std::string describe(Who lane) const;
  // Ends the launch. The text goes on from the description of the thread.
  [[noreturn]] void fail(Result::End end, Who lane, std::string_view text) const;

  Block& block;
  Word index;       // in the block
  Mask active = 0;  // the lanes that execute the instruction
  Clock clock;
  enum class AtBarrier : std::uint8_t { No, Waiting, Released } at_barrier = AtBarrier::No;
  Word cluster_arrivals = 0;
  std::unique_lock<std::mutex> lock;  // of a Stripe; it never holds two

 private:
  // Lanes that are at one instruction.
  struct Path {
    Word next;
    Mask lanes;
    bool is_stalled = false;
  };

  bool choose_path();
  void add_path(Path path);
  void wait_for_due_results();

  Word number_;                  // in the cluster
  std::unique_ptr<Row[]> rows_;  // NOLINT(modernize-avoid-c-arrays): a vector would be zeroed first
  std::vector<char> local_;
  Mask live_;
  Path path_;
  std::vector<Path> others_;
  bool is_stalled_ = false;
  std::int64_t steps_ = 0;  // in this turn
  std::int64_t most_steps_ = 0;
  std::array<Queue, kUnitsOfWarp> queues_;
  std::vector<Word> due_;  // by row: the time of the wgmma that writes it
  Word last_due_ = 0;
};

struct Cluster {
  // `lasting` holds what outlives the cluster: the shadow of global memory, and the log of atomics.
  Cluster(Grid& owner, Word index_in_grid, Arena& lasting);

  // Runs its warps in turn for about this many steps, or until one spins. Returns the steps taken. Throws Stop.
  std::int64_t run(std::int64_t steps);
  bool has_exited() const { return live_warps == 0; }
  bool is_spinning() const { return polls >= kMostPolls; }
  // Completes the cluster's barrier if all warps have arrived.
  void settle();

  static constexpr int kMostPolls = 256;

  Grid& grid;
  Word index;
  Arena& global_arena;
  Arena arena{grid.budget};
  std::deque<Block> blocks;
  std::deque<Warp> warps;
  Word live_warps;
  Agent agents;
  Barrier barrier;
  Word barrier_phases = 0;
  Clock barrier_completed;
  const Acquire* acquires = nullptr;
  std::unordered_map<Bits, const Releases*> releases;  // by shared address
  int polls = 0;
  unsigned freedoms = 0;
  bool has_read_uninitialized = false;
  bool has_strayed = false;
  bool has_competing_stores = false;
};

inline Grid& Warp::grid() const { return block.cluster.grid; }

// The id of a cluster's block in the grid.
Dimensions block_id(const Launch& launch, Word cluster, Word rank);

// Fills memory that the kernel has not written. `start` chooses the place in the pattern.
void fill_with_garbage(std::span<char> bytes, std::size_t start, bool is_flipped);

}  // namespace tridiff::ptx
