// The race detector: what has been done to each piece of memory, and whether a new access is ordered after that.
#pragma once

#include <cstdlib>
#include <memory>

#include "backends/simulator/lanes.h"
#include "backends/simulator/ordering.h"

namespace tridiff::ptx {

// A lane, or one of these.
using Who = std::uint8_t;
inline constexpr Who kSeveralLanes = 32;
inline constexpr Who kWholeWarp = 33;  // as with ldmatrix: it is in order with everything else that the warp does

// A list that never changes, and that many cells share.
struct History {
  Event event;
  const History* next = nullptr;
  const History* earlier_reads = nullptr;  // of a write: the reads of the value that it replaced
};

// Stands for the host's write before the launch.
inline constexpr History kInitial{};

struct [[gnu::packed]] Cell {
  const History* writes;  // that all stored the present value; null if the memory was never written
  const History* reads;   // of that value
  Who writer;             // of the first in each list
  Who reader;
};

// A cell covers as many bytes as the narrowest access to its page.
class Shadow {
 public:
  static constexpr Word kPageBytes = 1024;
  struct Page {
    Cell* cells;
    Word shift;  // a cell has 2 to this power of bytes
  };

  Shadow(std::size_t bytes, bool is_initialized);

  // The page of this offset, ready for an aligned access of this size.
  const Page& page(std::size_t offset, Word size, Arena& arena) {
    Page& found = pages_.get()[offset / kPageBytes];
    if (found.cells == nullptr || Word{1} << found.shift > size) refine(found, size, arena);
    return found;
  }

 private:
  void refine(Page& page, Word size, Arena& arena) const;

  std::unique_ptr<Page, decltype(&std::free)> pages_;  // calloc leaves the pages of a large table untouched
  bool is_initialized_;
};

// Thrown for an earlier access with which the new one races.
struct Conflict {
  Event event;
  Who lane;
  bool is_write;
  bool lacks_only_proxy_fence = false;
};

// What the warp that makes an access knows.
struct Viewpoint {
  Event event;
  const Clock& clock;
  Agent threads;            // of that warp
  const Acquire* acquires;  // of its cluster
};

// Checks and records the accesses of one instruction to one kind of memory. Neighbouring cells usually have the same
// history, so it remembers its last answers.
class Checker {
 public:
  Checker(const Viewpoint& view, Arena& arena, bool is_global) : view_(view), arena_(arena), is_global_(is_global) {}

  Arena& arena() const { return arena_; }
  bool is_global() const { return is_global_; }

  void read(Cell& cell, Who lane) {
    if (cell.writes != checked_writes_) check_read(cell);
    if (needs_same_writer_ && lane < kLanes && cell.writer < kLanes && cell.writer != lane)
      throw Conflict{cell.writes->event, cell.writer, true};
    const Step& step = steps_[slot(cell.reads)];
    if (step.from != cell.reads || step.to == nullptr) add_read(cell.reads);
    cell.reader = step.to == cell.reads ? merged(cell.reader, lane) : lane;
    cell.reads = step.to;
  }

  // Whether the cell has just been written by another thread at the same instruction, in shared memory.
  bool competes(const Cell& cell, Who lane) const {
    if (is_global_ || cell.writes == nullptr) return false;
    const Event& last = cell.writes->event;
    if (last.statement != view_.event.statement || last.unit != Unit::Threads || last.is_atomic) return false;
    const Order found = order_by_clock(*cell.writes);
    if (found == Order::Before || (found == Order::SameWarp && cell.writer == lane && lane != kWholeWarp)) return false;
    check_all(cell.reads, cell.reader, false);
    return true;
  }

  // A write that leaves the bytes as they are races with nothing but the reads of the value before them.
  void write(Cell& cell, Who lane, bool changes);

 private:
  enum class Order : std::uint8_t { Before, SameWarp, Unordered };
  struct Step {
    const History* from = nullptr;
    const History* to = nullptr;
  };
  static constexpr std::size_t kSteps = 16;

  static std::size_t slot(const History* list) {
    return std::bit_cast<std::uintptr_t>(list) / sizeof(History) % kSteps;
  }
  static Who merged(Who a, Who b) { return a == b || b == kWholeWarp ? a : a == kWholeWarp ? b : kSeveralLanes; }

  Order order_by_clock(const History& earlier) const;
  Order order(const History& earlier) const;
  bool lacks_proxy_fence(const History& write) const;
  void check_read(const Cell& cell);
  // Returns whether the first of the list is this warp's own, with no bar.warp.sync since.
  bool check_all(const History* list, Who lane, bool are_writes) const;
  void add_read(const History* reads);
  const History* with_this_access(const History* list, bool are_writes);

  const Viewpoint& view_;
  Arena& arena_;
  bool is_global_;
  const History* checked_writes_ = nullptr;
  bool needs_same_writer_ = false;
  const History* checked_reads_ = nullptr;
  bool needs_same_reader_ = false;
  std::array<Step, kSteps> steps_{};
  Step repeated_{};  // for writes that add to the list
  const History* repeat_checked_ = nullptr;
};

}  // namespace tridiff::ptx
