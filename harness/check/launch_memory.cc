#include "harness/check/launch_memory.h"

#include <algorithm>
#include <cstring>

#include "kernel/model/atomic_total.h"
#include "kernel/ops/unprinted.h"

namespace tridiff {
namespace {

// A GPU maps memory in aligned pieces of this size, so a load beyond an allocation's pieces may fault.
constexpr Bits kMappedBytes = 2 << 20;
constexpr int kMostIdleAtomics = 100'000;

// Neither is the other's negative, and every float type holds both.
Bits substitute_bits(DType type, bool is_second) {
  if (!is_float(type)) return is_second ? 2 : 1;
  return encode(type, is_second ? 160 : -224);
}

}  // namespace

void LaunchMemory::enter_program(std::int64_t program) {
  program_ = static_cast<std::uint32_t>(program);
  own_.clear();
}

void LaunchMemory::end_statement(int line) {
  turn_ += stamped_ < writes.size() ? 1 : 0;
  for (; stamped_ < writes.size(); ++stamped_) writes[stamped_].line = line;
  for (OddRead& read : odd_reads) read.line = read.line == 0 ? line : read.line;
}

std::map<Bits, std::pair<Bits, Bits>> LaunchMemory::touched() const {
  std::map<Bits, std::pair<Bits, Bits>> all;
  for (const auto& [allocation, use] : uses_)
    all[allocation->address] = {std::min(use.read.first, use.written.first), std::max(use.read.last, use.written.last)};
  return all;
}

std::map<Bits, std::pair<Bits, Bits>> LaunchMemory::read() const {
  std::map<Bits, std::pair<Bits, Bits>> all;
  for (const auto& [allocation, use] : uses_) {
    if (use.read.first <= use.read.last) all[allocation->address] = {use.read.first, use.read.last};
  }
  return all;
}

DType LaunchMemory::type_of(std::size_t buffer) const { return PointerOrigin::of(buffer).type; }

inline void LaunchMemory::aim(Address address, bool writes_there) {
  target_.address = static_cast<Bits>(address.index) * target_.size;
  const bool is_as_before = address.buffer == target_.buffer && target_.extent != nullptr && !target_.is_outside &&
                            target_.extent->contains(target_.address) &&
                            target_.address + target_.size <= target_.allocation->end();
  if (!is_as_before) aim_elsewhere(address, writes_there);
}

void LaunchMemory::aim_elsewhere(Address address, bool writes_there) {
  const auto [param, type] = PointerOrigin::of(address.buffer);
  const auto size = static_cast<Bits>(size_of(type));
  target_ = {address.buffer, param, type, size};
  const Bits at = target_.address = static_cast<Bits>(address.index) * size;
  const bool is_argument = param < launch_.arguments.size();
  if (!is_argument && param != PointerOrigin::kNoParam) return;
  const Argument* const own = is_argument && launch_.arguments[param].allocation ? &launch_.arguments[param] : nullptr;
  // Two tensors may be reached through one of them, by the difference of their addresses.
  const auto is_in_tensor = [&] {
    return std::ranges::any_of(launch_.arguments, [&](const Argument& each) { return each.extent.contains(at); });
  };
  const Allocation* const allocation = launch_.allocation_at(at);
  const bool is_own = own == nullptr || (own->allocation->address <= at && at < own->allocation->end());
  const std::string_view verb = writes_there ? "writes" : "reads";
  if (allocation == nullptr || at + size > allocation->end() || !is_own) {
    if (own == nullptr && allocation == nullptr && at >= kMappedBytes)
      throw BadInput("it {} the address {:#x}, at which tridiff knows of no tensor", verb, at);
    OutOfBounds error("It {} {}, which is out of bounds{}", verb, launch_.element_text(at, type, param),
                      own != nullptr ? fmt::format(": {} has {}", own->name, own->layout) : "");
    error.is_harmful = writes_there || own == nullptr || at / kMappedBytes < own->allocation->address / kMappedBytes ||
                       at / kMappedBytes > (own->allocation->end() - 1) / kMappedBytes;
    throw OutOfBounds(error);
  }
  target_.allocation = allocation;
  target_.use = &uses_[allocation];
  target_.extent = own != nullptr ? &own->extent : nullptr;
  target_.is_outside = own != nullptr && !is_in_tensor();
  if (target_.is_outside && writes_there) {
    throw OutOfBounds("It writes {}, which lies in the same allocation but is no part of the tensor: {} has {}",
                      launch_.element_text(at, type, param), own->name, own->layout);
  }
}

inline Bits LaunchMemory::initial() {
  const Bits page = target_.address / PagedMemory::kPageBytes * PagedMemory::kPageBytes;
  if (page != std::exchange(target_.page, page)) target_.page_bytes = before_.at(page);
  const char* const bytes = target_.page_bytes + (target_.address - page);
  Bits bits = 0;
  switch (target_.size) {
    case 1: std::memcpy(&bits, bytes, 1); break;
    case 2: std::memcpy(&bits, bytes, 2); break;
    case 4: std::memcpy(&bits, bytes, 4); break;
    default: std::memcpy(&bits, bytes, 8);
  }
  const DType type = target_.type;
  // A narrow element may hold the pattern by chance. A wide one has it only as a copy of unwritten memory.
  const bool is_unwritten =
      bits == (kUnwritten & all_ones(type)) &&
      target_.size >= (is_float(type) ? 4U : 8U) / (target_.allocation->starts_unwritten ? 2U : 1U);
  has_read_written |= !is_unwritten;
  if (!target_.is_outside && !is_unwritten && !is_nan(type, bits)) return bits;
  using enum OddRead::Kind;
  const OddRead::Kind kind = target_.is_outside ? Outside : is_unwritten ? Unwritten : Nan;
  const std::size_t param = target_.param;
  if (std::ranges::none_of(odd_reads, [&](const OddRead& read) { return read.kind == kind && read.param == param; }))
    odd_reads.push_back({kind, target_.address, param, type});
  const bool is_replaced = substitute_ && substitute_->kind == kind && substitute_->only_param.value_or(param) == param;
  return is_replaced ? substitute_bits(type, substitute_->is_second) : bits;
}

const Write* LaunchMemory::last_write() {
  require(std::cmp_equal(target_.use->written_size, target_.size),
          "it reads what it has written as elements of another size");
  for (; indexed_ < writes.size(); ++indexed_) latest_[writes[indexed_].address] = indexed_;
  const auto found = latest_.find(target_.address);
  return found == latest_.end() ? nullptr : &writes[found->second];
}

Allowed LaunchMemory::load(Address address) {
  aim(address, false);
  if (target_.allocation == nullptr) return own_.try_emplace(address.pointer(), Allowed::any()).first->second;
  target_.use->has_plain_access = true;
  if (in_order_ && target_.use->written.has(target_.address)) {
    const Write* const write = last_write();
    has_read_others_write |= write != nullptr && write->program != program_;
  }
  return current();
}

Allowed LaunchMemory::current() {
  const Write* const write = target_.use->written.has(target_.address) ? last_write() : nullptr;
  if (write == nullptr) {
    target_.use->read.add(target_.address);
    return Allowed::exact(initial());
  }
  if (write->kind != Write::Kind::Store) throw OrderMatters();
  has_read_own_write = true;
  return write->type == target_.type || write->value.is_exact() ? write->value : Allowed::any();
}

void LaunchMemory::record(Write::Kind kind, const Allowed& value, AtomicKind update) {
  Use& use = *target_.use;
  const bool is_atomic = kind != Write::Kind::Store;
  writes.push_back({target_.address, value, is_atomic ? initial() : 0, program_, turn_, 0,
                    static_cast<std::uint16_t>(target_.param), target_.type, kind, update,
                    is_atomic || use.read.has(target_.address)});
  use.written.add(target_.address);
  const int size = size_of(target_.type);
  use.written_size = use.written_size == 0 || use.written_size == size ? size : -1;
}

void LaunchMemory::store(Address address, const Allowed& value) {
  aim(address, true);
  if (target_.allocation == nullptr) {
    idle_atomics_ = 0;
    own_[address.pointer()] = value;
  } else {
    target_.use->has_plain_access = true;
    overwrite(value);
  }
}

void LaunchMemory::overwrite(const Allowed& value) {
  idle_atomics_ = 0;
  record(Write::Kind::Store, value);
}

bool LaunchMemory::has_contested_atomic() const {
  const auto is_mixed = [](const auto& each) { return each.second.has_atomic && each.second.has_plain_access; };
  return has_two_atomics_ || std::ranges::any_of(uses_, is_mixed);
}

[[gnu::flatten]] void LaunchMemory::load_all(const Addresses& from, Tile& tile) {
  from.each([&](std::size_t lane, Address address) { tile.set(lane, {load(address)}); });
}

void LaunchMemory::store_all(const Addresses& to, const Tile& tile) {
  to.each([&](std::size_t lane, Address address) { store(address, tile.allowed(lane)); });
}

// Each update is a turn of its own, since the lanes of an atomic do not race.
Allowed LaunchMemory::load_for_atomic(Address address) {
  aim(address, true);
  require(target_.allocation != nullptr, "it has an atomic on shared memory");
  ++turn_;
  target_.use->has_atomic = true;
  has_two_atomics_ = has_two_atomics_ || !atomic_addresses_.insert(target_.address).second;
  return current();
}

Allowed LaunchMemory::update(Address address, const AtomicUpdate& update, Exclusion /*exclusion*/) {
  if (!in_order_) {
    aim(address, true);
    record(Write::Kind::Update, Allowed::exact(update.value), update.kind);
    return Allowed::any();
  }
  const Allowed old = load_for_atomic(address);
  const bool is_known = old.is_exact() && (update.replaces() || !is_nan(target_.type, old.lo));
  const Allowed next = update.kind == AtomicKind::Exchange ? Allowed::exact(update.value)
                       : is_known                          ? final_value(target_.type, old.lo, {update})
                                                           : Allowed::any();
  if (next != old) {
    overwrite(next);
  } else {
    idle_atomics_ += address.lane == 1 ? 1 : 0;
    require(idle_atomics_ < kMostIdleAtomics, "a program waits for one that comes after it");
  }
  return old;
}

Allowed LaunchMemory::accumulate(Address address, const Allowed& term, Exclusion /*exclusion*/) {
  if (!in_order_) {
    aim(address, true);
    record(Write::Kind::Term, term);
    return Allowed::any();
  }
  const Allowed old = load_for_atomic(address);
  overwrite(accumulated(target_.type, old, {term}));
  return old;
}

}  // namespace tridiff
