#include "harness/triage/module_races.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

namespace tridiff {
namespace {

using ttir::AsyncUnit;
using ttir::Event;

struct Unit {
  std::string_view op;
  std::string_view wait;
  Flaw while_reading;
  Flaw while_writing;
};

// In the order of AsyncUnit.
constexpr std::array<Unit, 5> kUnits{{
    {"ttng.warp_group_dot", "ttng.warp_group_dot_wait", Flaw::OperandRace, Flaw::AccumulatorRace},
    {"ttg.async_copy_global_to_local", "ttg.async_wait", Flaw::LoadRace, Flaw::LoadRace},
    {"ttng.async_tma_copy_local_to_global", "ttng.async_tma_store_wait", Flaw::StoreRace, Flaw::StoreRace},
    {"ttng.async_tma_copy_global_to_local", "ttng.wait_barrier", Flaw::LoadRace, Flaw::LoadRace},
    {"ttng.tc_gen5_mma", "ttng.wait_barrier", Flaw::OperandRace, Flaw::AccumulatorRace},
}};

struct Access {
  std::size_t partition;
  AsyncUnit unit;
  bool writes;
};

// Accesses by their numbers.
class AccessSet {
 public:
  bool has(std::size_t access) const {
    return access / kBits < words_.size() && (words_[access / kBits] & bit(access)) != 0;
  }
  void add(std::size_t access) {
    words_.resize(std::max(words_.size(), access / kBits + 1));
    words_[access / kBits] |= bit(access);
  }
  void add(const AccessSet& others) {
    words_.resize(std::max(words_.size(), others.words_.size()));
    for (std::size_t i = 0; i < others.words_.size(); ++i) words_[i] |= others.words_[i];
  }

 private:
  static constexpr std::size_t kBits = 64;
  static Bits bit(std::size_t access) { return Bits{1} << (access % kBits); }

  std::vector<Bits> words_;
};

// Which accesses of one program happen before which. A wait for an mbarrier learns of all that has arrived there so
// far, which may hide a race but makes none up.
class Ordering {
 public:
  explicit Ordering(RaceKind wanted) : wanted_(wanted) {}

  void synchronize(std::size_t number, const Event& event, Bits mbarrier) {
    Partition& own = partition(number);
    Groups& groups = own.groups_of(event.unit);
    if (event.kind == Event::Kind::Commit) groups.emplace_back();
    if (event.kind == Event::Kind::Wait) {
      for (; std::ssize(groups) - 1 > std::max<std::int64_t>(event.number, 0); groups.pop_front())
        own.complete.add(groups.front());
    }
    if (event.kind == Event::Kind::Arrive) {
      arrived_[mbarrier].add(own.complete);
      for (const AccessSet& group : groups) arrived_[mbarrier].add(group);
      // Each such load has an mbarrier of its own.
      if (event.unit == AsyncUnit::DescriptorLoads) groups = Groups(1);
    }
    if (event.kind == Event::Kind::Acquire) own.complete.add(arrived_[mbarrier]);
    if (event.kind == Event::Kind::Fork) at_fork_ = own.complete;
    for (auto& [other_number, other] : partitions_) {
      if (event.kind == Event::Kind::Fork) other.complete.add(at_fork_);
      if (event.kind == Event::Kind::Join) own.complete.add(other.complete);
    }
  }

  // Returns an earlier access with which this one has a race of the wanted kind.
  std::optional<Access> access(const Access& later, const Addresses& addresses) {
    Partition& own = partition(later.partition);
    const std::size_t number = accesses_.size();
    accesses_.push_back(later);
    std::optional<Access> found;
    const auto compare = [&](std::size_t other) {
      if (other != number && !own.complete.has(other) && is_wanted(accesses_[other], later)) found = accesses_[other];
    };
    addresses.each([&](std::size_t lane, Address) {
      Cell& cell = cells_[addresses.pointers[lane]];
      if (cell.write) compare(*cell.write);
      if (later.writes) {
        std::ranges::for_each(cell.reads, compare);
        cell = {number};
      } else {
        std::erase_if(cell.reads, [&](std::size_t read) { return read == number || own.complete.has(read); });
        cell.reads.push_back(number);
      }
    });
    (later.unit == AsyncUnit::None ? own.complete : own.groups_of(later.unit).back()).add(number);
    return found;
  }

 private:
  using Groups = std::deque<AccessSet>;  // the last is not committed

  struct Partition {
    AccessSet complete;  // as far as it knows
    std::map<AsyncUnit, Groups> in_flight = {};

    Groups& groups_of(AsyncUnit unit) { return in_flight.try_emplace(unit, 1).first->second; }
  };

  struct Cell {
    std::optional<std::size_t> write = {};  // the last one
    std::vector<std::size_t> reads = {};    // since then
  };

  Partition& partition(std::size_t number) { return partitions_.try_emplace(number, at_fork_).first->second; }

  bool is_wanted(const Access& earlier, const Access& later) const {
    const bool is_one_partition = earlier.partition == later.partition;
    // The tensor cores keep the order of one partition's dots.
    if (is_one_partition && earlier.unit == AsyncUnit::TensorCores && later.unit == earlier.unit) return false;
    if (wanted_.unit == AsyncUnit::None) return !is_one_partition;
    return earlier.unit == wanted_.unit || (later.unit == wanted_.unit && !is_one_partition);
  }

  RaceKind wanted_;
  std::vector<Access> accesses_;
  std::map<std::size_t, Partition> partitions_;
  AccessSet at_fork_;
  std::map<Bits, AccessSet> arrived_;  // by mbarrier
  std::unordered_map<Bits, Cell> cells_;
};

ModuleVerdict describe(RaceKind kind, const Access& earlier, const Access& later) {
  const Access& own = earlier.unit == AsyncUnit::None ? later : earlier;
  const Access& other = &own == &earlier ? later : earlier;
  if (own.unit == AsyncUnit::None) {
    return {ModuleVerdict::Kind::Wrong,
            fmt::format("one partition {} {} memory that another {}, and no mbarrier orders the two",
                        later.writes ? "writes" : "reads", kind.is_in_global_memory ? "global" : "shared or tensor",
                        earlier.writes ? "writes" : "reads"),
            Flaw::PartitionRace};
  }
  const Unit& unit = kUnits.at(static_cast<std::size_t>(own.unit) - 1);
  return {ModuleVerdict::Kind::Wrong,
          fmt::format("memory is {} while a {} may {} it: no {} orders the two",
                      other.writes ? "written or freed" : "read", unit.op, own.writes ? "write" : "read", unit.wait),
          own.writes ? unit.while_writing : unit.while_reading};
}

}  // namespace

std::optional<RaceKind> race_kind_of(const Outcome& simulated) {
  if (simulated.status != Outcome::Status::Race) return {};
  const Simulation::Race& race = simulated.simulation->race;
  const bool is_global = race.place == "global memory";
  const bool is_in_ir = race.awaited == AsyncUnit::None ? !race.needs_wait : !is_global;
  return is_in_ir ? std::optional(RaceKind{race.awaited, is_global}) : std::nullopt;
}

ModuleVerdict check_races(const Case& c, RaceKind kind, const std::string& generic,
                          const std::vector<std::size_t>& passed) {
  std::map<Grid, Ordering> programs;
  ModuleVerdict verdict{ModuleVerdict::Kind::Right};
  const auto observe = [&](const Frame& frame, const Statement& s) {
    const std::optional<Event> event = ttir::event_of(s);
    if (!event || verdict.kind == ModuleVerdict::Kind::Wrong) return;
    Ordering& ordering = programs.try_emplace(frame.id(), kind).first->second;
    const TileRef pointers = s.operands.empty() ? nullptr : frame.get(s.operands[0]);
    if (event->kind != Event::Kind::Read && event->kind != Event::Kind::Write) {
      ordering.synchronize(frame.partition, *event, pointers ? pointers->bits()[0] : 0);
      return;
    }
    const TileRef mask = s.operands.size() > 1 ? frame.get(s.operands[1], frame.type(s.operands[0]).shape) : nullptr;
    const Addresses addresses{pointers->bits(), mask ? mask->bits().data() : nullptr};
    if ((addresses.buffer() < c.buffers.size()) != kind.is_in_global_memory) return;
    const Access later{frame.partition, event->unit, event->kind == Event::Kind::Write};
    if (const std::optional<Access> earlier = ordering.access(later, addresses))
      verdict = describe(kind, *earlier, later);
  };
  try {
    Case module = import_module(generic, c, passed);
    // A partition may come to its load before another has come to the store.
    for (std::size_t i = 0; i < c.buffers.size(); ++i)
      module.inputs[0].buffers[i].resize(static_cast<std::size_t>(c.buffers[i].size));
    expect(module, 0, observe);
  } catch (const BadInput& error) {
    // What follows a race may be undefined.
    if (verdict.kind == ModuleVerdict::Kind::Right) return {ModuleVerdict::Kind::Unclear, error.what()};
  }
  return verdict;
}

}  // namespace tridiff
