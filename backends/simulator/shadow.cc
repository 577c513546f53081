#include "backends/simulator/shadow.h"

#include <algorithm>

namespace tridiff::ptx {

Shadow::Shadow(std::size_t bytes, bool is_initialized)
    : pages_(static_cast<Page*>(std::calloc(bytes / kPageBytes + 1, sizeof(Page))), std::free),
      is_initialized_(is_initialized) {
  if (!pages_) throw std::bad_alloc();
}

void Shadow::refine(Page& page, Word size, Arena& arena) const {
  const auto shift = static_cast<Word>(std::countr_zero(std::min<Word>(size, 16)));
  Cell* const cells = arena.allocate<Cell>(kPageBytes >> shift);
  const Cell fresh{is_initialized_ ? &kInitial : nullptr, nullptr, kWholeWarp, kWholeWarp};
  for (Word i = 0; i < kPageBytes >> shift; ++i)
    cells[i] = page.cells != nullptr ? page.cells[i >> (page.shift - shift)] : fresh;
  page = {cells, shift};
}

Checker::Order Checker::order_by_clock(const History& earlier) const {
  const Event& event = earlier.event;
  if (&earlier == &kInitial) return Order::Before;
  if (event.cluster != view_.event.cluster) return Order::Unordered;
  if (event.time <= view_.clock[event.agent]) return Order::Before;
  if (event.agent == view_.threads) return Order::SameWarp;
  // These units work through their instructions in order.
  const bool is_pipelined = event.unit == Unit::TensorCore || event.unit == Unit::TensorStore;
  return is_pipelined && event.agent == view_.event.agent ? Order::Before : Order::Unordered;
}

Checker::Order Checker::order(const History& earlier) const {
  const Order found = order_by_clock(earlier);
  if (found != Order::Unordered || view_.acquires == nullptr) return found;
  Clock clock = view_.clock;
  clock.raise(view_.threads, clock[view_.threads] + 1);
  return is_ordered_by_atomics(earlier.event, {view_.event.cluster, clock.times(), view_.acquires}) ? Order::Before
                                                                                                    : found;
}

bool Checker::lacks_proxy_fence(const History& write) const {
  const Unit reader = view_.event.unit;
  const bool is_async_proxy = reader == Unit::BulkRead || reader == Unit::Wgmma || reader == Unit::TensorCore;
  return is_async_proxy && !is_global_ && write.event.unit == Unit::Threads &&
         write.event.time > view_.clock[write.event.agent + static_cast<Word>(Unit::Fenced)];
}

// The value is there once any of the plain writes and all of the atomic ones are complete.
void Checker::check_read(const Cell& cell) {
  const History* unordered = nullptr;
  bool is_written = false;
  bool is_written_by_warp = false;
  for (const History* write = cell.writes; write != nullptr; write = write->next) {
    if (write->event.is_atomic ? view_.event.is_atomic : is_written) continue;
    const Order found = order(*write);
    const Who lane = write == cell.writes ? cell.writer : kWholeWarp;
    if (write->event.is_atomic) {
      if (found == Order::Unordered) throw Conflict{write->event, lane, true};
    } else if (found == Order::Unordered || lacks_proxy_fence(*write)) {
      unordered = write;
    } else {
      (found == Order::SameWarp && write == cell.writes ? is_written_by_warp : is_written) = true;
    }
  }
  if (unordered != nullptr && !is_written && !is_written_by_warp) {
    throw Conflict{unordered->event, unordered == cell.writes ? cell.writer : kWholeWarp, true,
                   order(*unordered) != Order::Unordered};
  }
  checked_writes_ = cell.writes;
  needs_same_writer_ = is_written_by_warp && !is_written;
}

bool Checker::check_all(const History* list, Who lane, bool are_writes) const {
  for (const History* each = list; each != nullptr; each = each->next) {
    if (!(each->event.is_atomic && view_.event.is_atomic) && order(*each) == Order::Unordered)
      throw Conflict{each->event, each == list ? lane : kWholeWarp, are_writes};
  }
  return list != nullptr && !(list->event.is_atomic && view_.event.is_atomic) &&
         order_by_clock(*list) == Order::SameWarp;
}

// It leaves out what no later access needs: an access that is ordered after this one is also after the reads that
// this one follows. Of an agent's writes, readers need the oldest and writers the newest. Of other clusters it keeps
// the two latest accesses and the first.
const History* Checker::with_this_access(const History* list, bool are_writes) {
  const Event& now = view_.event;
  const auto is_alike = [&](const Event& event) {
    return event.cluster == now.cluster && event.agent == now.agent && event.is_atomic == now.is_atomic;
  };
  const bool is_repeat = list != nullptr && list != &kInitial && is_alike(list->event) && list->event.time == now.time;
  if (is_repeat && (!are_writes || list->event.statement == now.statement)) return list;
  const auto has_alike = [&](const History* rest) {
    while (rest != nullptr && (rest == &kInitial || !is_alike(rest->event))) rest = rest->next;
    return rest != nullptr;
  };
  int others = 0;
  bool has_lost_write = false;
  const auto filtered = [&](const auto& self, const History* each) -> const History* {
    if (each == nullptr || each == &kInitial) return has_lost_write ? &kInitial : each;
    bool is_needed = true;
    if (each->event.cluster != now.cluster) {
      is_needed = ++others <= 2 || each->next == nullptr;
      has_lost_write |= !is_needed && are_writes && !each->event.is_atomic;
    } else if (are_writes) {
      is_needed = !is_alike(each->event) || !has_alike(each->next);
    } else {
      is_needed = !is_alike(each->event) && (now.is_atomic || order_by_clock(*each) != Order::Before);
    }
    const History* const rest = self(self, each->next);
    if (!is_needed) return rest;
    return rest == each->next ? each : arena_.keep(History{each->event, rest, each->earlier_reads});
  };
  return arena_.keep(History{now, filtered(filtered, list), list != nullptr ? list->earlier_reads : nullptr});
}

void Checker::add_read(const History* reads) { steps_[slot(reads)] = {reads, with_this_access(reads, false)}; }

void Checker::write(Cell& cell, Who lane, bool changes) {
  if (changes || cell.writes == nullptr) {
    if (cell.writes != checked_writes_) needs_same_writer_ = check_all(cell.writes, cell.writer, true);
    checked_writes_ = cell.writes;
    // A warp loads from global memory for all of its lanes before it goes on.
    if (cell.reads != checked_reads_) needs_same_reader_ = check_all(cell.reads, cell.reader, false) && !is_global_;
    checked_reads_ = cell.reads;
    if (lane < kLanes && needs_same_writer_ && cell.writer < kLanes && cell.writer != lane)
      throw Conflict{cell.writes->event, cell.writer, true};
    if (lane < kLanes && needs_same_reader_ && cell.reader != kWholeWarp && cell.reader != lane)
      throw Conflict{cell.reads->event, cell.reader, false};
    if (!view_.event.is_atomic) {
      Step& step = steps_[slot(cell.reads)];
      if (step.from != cell.reads || step.to == nullptr)
        step = {cell.reads, arena_.keep(History{view_.event, nullptr, cell.reads})};
      cell = {step.to, nullptr, lane, kWholeWarp};
      return;
    }
  } else if (cell.writes->earlier_reads != repeat_checked_) {
    check_all(cell.writes->earlier_reads, kWholeWarp, false);
    repeat_checked_ = cell.writes->earlier_reads;
  }
  if (repeated_.from != cell.writes || repeated_.to == nullptr)
    repeated_ = {cell.writes, with_this_access(cell.writes, true)};
  cell.writer = repeated_.to == cell.writes ? merged(cell.writer, lane) : lane;
  cell.writes = repeated_.to;
}

}  // namespace tridiff::ptx
