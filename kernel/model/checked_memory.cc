#include "kernel/model/checked_memory.h"

#include <algorithm>
#include <span>
#include <utility>

#include "kernel/model/atomic_total.h"
#include "kernel/program/own_source.h"
#include "support/error.h"

namespace tridiff {

CheckedMemory::CheckedMemory(const Case& c, std::size_t set) : case_(c), set_(set), described_(c.buffers.size()) {
  result_.buffers.resize(c.buffers.size());
  for (const Buffer& buffer : c.buffers) cells_.emplace_back(buffer.size);
}

void CheckedMemory::refuse(Address address, std::string_view reason, bool proven) const {
  const std::string text = fmt::format("element {} of {} {}", address.index, shown_name(case_, address.buffer), reason);
  if (proven) throw ProvenRace("{}", text);
  throw UndefinedBehaviour("{}", text);
}

void CheckedMemory::refuse_bounds(Address address, Use use) const {
  OutOfBounds error("element {} of {} is out of bounds", address.index, shown_name(case_, address.buffer));
  error.buffer = address.buffer;
  error.is_load = use == Use::Read;
  throw OutOfBounds(error);
}

void CheckedMemory::claim(Address address, Use use, bool repeats) {
  if (address.index < 0 || address.index >= case_.buffers[address.buffer].size) refuse_bounds(address, use);
  Expectation::Contents& contents = result_.buffers[address.buffer];
  contents.first = std::min(contents.first, address.index);
  contents.last = std::max(contents.last, address.index);
  Cell& cell = cells_[address.buffer][static_cast<std::size_t>(address.index)];
  if (cell.use == Use::None) {
    cell = {use, false, use == Use::Written, static_cast<std::uint16_t>(program_), barriers_, address.lane};
    return;
  }
  const bool shared = cell.shared || std::cmp_not_equal(cell.program, program_);
  const bool agree = cell.use == use && use != Use::Written && !(shared && cell.written);
  const bool ordered =
      !shared && !described_[address.buffer] && cell.barriers < barriers_ && std::max(cell.use, use) <= Use::Written;
  const bool plain = std::max(cell.use, use) <= Use::Written;
  const bool one_lane = plain && !shared && cell.lane == address.lane;
  // One thread stores a scalar, and every thread loads it.
  const bool rereads = address.lane == 1 && cell.written && use == Use::Read;
  const bool is_idiom = (one_lane && !rereads && (cell.use == Use::Read || !described_[address.buffer])) ||
                        (repeats && cell.use == Use::Written);
  if (!agree && !ordered && !(is_idiom && case_.options.allow_common_idioms))
    refuse(address, "is written and also accessed, in no defined order (a race)", plain || shared);
  const std::uint32_t lane = ordered || one_lane ? address.lane : kManyLanes;
  cell = {use, shared, cell.written || use == Use::Written, static_cast<std::uint16_t>(program_), barriers_, lane};
}

void CheckedMemory::write(Address address, const Allowed& value) {
  Expectation::Contents& contents = result_.buffers[address.buffer];
  if (contents.written.empty()) {
    const auto size = static_cast<std::size_t>(case_.buffers[address.buffer].size);
    contents.allowed = Tile(size);
    contents.written.resize(size);
  }
  contents.allowed.set(static_cast<std::size_t>(address.index), {value});
  auto written = contents.written[static_cast<std::size_t>(address.index)];
  result_.written += written ? 0 : 1;
  written = true;
}

Allowed CheckedMemory::load(Address address) {
  claim(address, Use::Read);
  const auto index = static_cast<std::size_t>(address.index);
  const Expectation::Contents& contents = result_.buffers[address.buffer];
  if (!contents.written.empty() && contents.written[index]) return contents.allowed.allowed(index);
  const std::vector<Bits>& data = case_.inputs[set_].buffers[address.buffer];
  if (data.empty()) refuse(address, "is read before anything is written to it");
  return Allowed::exact(data[index]);
}

void CheckedMemory::store(Address address, const Allowed& value) {
  const Expectation::Contents& contents = result_.buffers[address.buffer];
  const auto index = static_cast<std::size_t>(address.index);
  claim(address, Use::Written, index < contents.written.size() && contents.allowed.allowed(index) == value);
  if (histories_.contains(address.pointer())) refuse(address, "is stored to as well as updated atomically");
  write(address, value);
}

// Most cells are accessed once. That needs no check but of the bounds, and `first` does the rest; others go to `again`.
void CheckedMemory::claim_all(const Addresses& addresses, Use use, const auto& first, const auto& again) {
  const std::span<Cell> cells = cells_[addresses.buffer()];
  Cell claimed{use, false, use == Use::Written, static_cast<std::uint16_t>(program_), barriers_};
  std::int64_t lo = INT64_MAX;
  std::int64_t hi = -1;
  addresses.each([&](std::size_t lane, Address address) {
    const auto index = static_cast<std::size_t>(address.index);
    if (index >= cells.size() || cells[index].use != Use::None) return again(lane, address);
    claimed.lane = address.lane;
    cells[index] = claimed;
    lo = std::min(lo, address.index);
    hi = std::max(hi, address.index);
    return first(lane, address);
  });
  Expectation::Contents& contents = result_.buffers[addresses.buffer()];
  contents.first = std::min(contents.first, lo);
  contents.last = std::max(contents.last, hi);
}

[[gnu::flatten]] void CheckedMemory::load_all(const Addresses& from, Tile& tile) {
  const auto load_one = [&](std::size_t lane, Address address) { tile.set(lane, {load(address)}); };
  const std::span<const Bits> data = case_.inputs[set_].buffers[from.buffer()];
  if (data.empty() || !result_.buffers[from.buffer()].written.empty()) {
    from.each(load_one);
    return;
  }
  const auto copy = [&](std::size_t lane, Address address) {
    tile.set(lane, {Allowed::exact(data[static_cast<std::size_t>(address.index)])});
  };
  claim_all(from, Use::Read, copy, load_one);
}

[[gnu::flatten]] void CheckedMemory::store_all(const Addresses& to, const Tile& tile) {
  const auto store_one = [&](std::size_t lane, Address address) { store(address, tile.allowed(lane)); };
  if (!histories_.empty()) {
    to.each(store_one);
    return;
  }
  claim_all(
      to, Use::Written, [&](std::size_t lane, Address address) { write(address, tile.allowed(lane)); }, store_one);
}

CheckedMemory::History& CheckedMemory::claim_atomically(Address address, Exclusion exclusion) {
  claim(address, Use::Atomic);
  if (synchronized_) refuse(address, "is updated atomically after the last program's arrival");
  if (case_.inputs[set_].buffers[address.buffer].empty()) refuse(address, "is updated, but has no initial value");
  History& history = histories_[address.pointer()];
  const bool first = history.updates.empty() && history.terms.empty();
  history.several_programs |= !first && history.program != program_;
  if (!first && history.exclusion.lock != exclusion.lock) {
    refuse(address, "is not always updated under the same lock (a race)");
  }
  history.exclusion = {history.exclusion.one_program || exclusion.one_program, exclusion.lock};
  if (history.several_programs && history.exclusion.one_program) {
    refuse(address, "is updated by several programs under scope \"cta\" (a race)", true);
  }
  history.program = program_;
  return history;
}

Allowed CheckedMemory::accumulate(Address address, const Allowed& term, Exclusion exclusion) {
  claim_atomically(address, exclusion).terms.push_back(term);
  return Allowed::any();
}

Allowed CheckedMemory::update(Address address, const AtomicUpdate& update, Exclusion exclusion) {
  claim_atomically(address, exclusion).updates.push_back(update);
  result_.atomics.push_back({address, update});
  return Allowed::old(result_.atomics.size() - 1);
}

void CheckedMemory::use_as_flag(Address address, Bits last) {
  claim(address, Use::Flag);
  if (initial_bits(case_, set_, address) != 0) refuse(address, "is a lock or a counter, and must start out as 0");
  if (flags_.emplace(address.pointer(), last).first->second != last) refuse(address, "is both a lock and a counter");
  write(address, Allowed::exact(last));
}

void CheckedMemory::synchronize() {
  synchronized_ = true;
  for (const auto& [pointer, history] : histories_) {
    const Address address = Address::of(pointer);
    const DType type = case_.buffers[address.buffer].dtype;
    const Bits initial = initial_bits(case_, set_, address);
    if (!history.terms.empty() && !history.updates.empty()) refuse(address, "gets float additions and other updates");
    write(address, history.terms.empty() ? final_value(type, initial, history.updates)
                                         : accumulated(type, Allowed::exact(initial), history.terms));
  }
  for (std::vector<Cell>& cells : cells_) std::ranges::fill(cells, Cell());
}

Expectation CheckedMemory::finish() {
  if (!synchronized_ && !histories_.empty()) synchronize();
  result_.tight = result_.written;
  for (const Expectation::Contents& contents : result_.buffers) {
    if (contents.allowed.is_plain()) continue;
    for (std::size_t i = 0; i < contents.allowed.size(); ++i)
      result_.tight -= contents.allowed.allowed(i).is_tight() ? 0 : 1;
  }
  return std::move(result_);
}

}  // namespace tridiff
