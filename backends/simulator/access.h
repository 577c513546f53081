// The memory accesses of one instruction of one warp. Each is checked for its bounds, its alignment and races.
#pragma once

#include <cstring>

#include "backends/simulator/decoder.h"
#include "backends/simulator/machine.h"

namespace tridiff::ptx {

struct Location {
  Space space;
  Bits address;
};

inline Location locate(const Warp& warp, const Address& address, Word lane) {
  const Bits sum = warp.bits(address.base, lane) + address.offset;
  return {address.space, address.base.rows == 2 ? sum : static_cast<Word>(sum)};
}

// The block that a shared address belongs to. Ends the launch if the cluster has none.
Block& block_of(const Warp& warp, Bits address, Who lane);

constexpr Word offset_in_block(Bits address) { return static_cast<Word>(address) & ((1U << kRankShift) - 1); }

// Which other accesses an atomic orders.
struct Semantics {
  bool acquires = false;
  bool releases = false;
  bool is_local = false;  // its scope is the block or the cluster
};

class Access {
 public:
  // By the warp's threads. Atomic accesses do not race with one another.
  explicit Access(Warp& warp, bool is_atomic = false)
      : Access(warp, warp.event(Unit::Threads, warp.agent(Unit::Threads), warp.clock[warp.agent(Unit::Threads)] + 1,
                                is_atomic)) {}
  // A new operation of one of the warp's asynchronous units.
  Access(Warp& warp, Unit unit, bool is_atomic = false)
      : Access(warp, warp.event(unit, warp.agent(unit), ++warp.queue(unit).issued, is_atomic)) {}
  Access(Warp& warp, const Event& event)
      : warp_(warp), view_{event, warp.clock, warp.agent(Unit::Threads), warp.block.cluster.acquires} {}

  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access() { warp_.lock = {}; }

  const Event& event() const { return view_.event; }

  // `size` is a power of two of at most 32, to which the address must be aligned.
  void read(Location at, void* to, Word size, Who lane) {
    char* const bytes = find(reading_, at, size, lane);
    check_read(at, bytes, size, lane);
    copy(to, bytes, size);
  }

  void write(Location at, const void* from, Word size, Who lane) {
    char* const bytes = find(writing_, at, size, lane);
    if (writing_.shadow != nullptr) {
      write_checked(at, bytes, static_cast<const char*>(from), size, lane);
    } else {
      copy(bytes, from, size);
    }
  }

  // Any number of bytes from an address that is aligned to the next power of two.
  void read_part(Location at, char* to, Word size, Who lane) {
    for (Word piece = 0; size != 0; size -= piece, at.address += piece, to += piece)
      read(at, to, piece = std::bit_floor(size), lane);
  }

  void require_alignment(Location at, Word alignment, Who lane) const {
    if ((at.address & (alignment - 1)) != 0) report_misalignment(at, alignment, lane);
  }

  // A read that is meant to race, as a volatile one is. It may take the whole word around a buffer's last element.
  void peek(Location at, void* to, Word size, Who lane) {
    may_overhang_ = size == 4;
    copy(to, find(reading_, at, size, lane), size);
    may_overhang_ = false;
  }

  // An atomic of at most 8 bytes. Returns the old value. A compare-and-swap may stand for an atomic on a narrower
  // element, so it counts as an access only to the part that it changes.
  template <typename Update>
  Bits update(Location at, Word size, Who lane, const Update& next, bool swaps = false) {
    std::array<Bits, 4> old{};
    peek(at, old.data(), size, lane);
    finish_update(at, size, lane, old[0], next(old[0]), swaps);
    return old[0];
  }
  bool has_changed() const { return has_changed_; }

  // For a store of another value than the same instruction has stored there. Returns whether this store wins.
  bool note_competing_store(const Event& earlier, Who lane);

  // Right after an atomic access to this location.
  void synchronize(Location at, Semantics semantics);

 private:
  // A range of addresses that needs no more checks of its bounds.
  struct Window {
    Space space = Space::Generic;
    Bits start = 0;
    Bits size = 0;
    char* bytes = nullptr;     // at `start`
    char* origin = nullptr;    // where the shadow starts
    Shadow* shadow = nullptr;  // null for memory that only one thread has
    std::optional<Checker> checker;
  };

  static void copy(void* to, const void* from, Word size) {
    switch (size) {
      case 1: std::memcpy(to, from, 1); break;
      case 2: std::memcpy(to, from, 2); break;
      case 4: std::memcpy(to, from, 4); break;
      case 8: std::memcpy(to, from, 8); break;
      case 16: std::memcpy(to, from, 16); break;
      default: std::memcpy(to, from, size);
    }
  }

  char* find(Window& window, Location at, Word size, Who lane) {
    const Bits offset = at.address - window.start;
    const bool is_inside = at.space == window.space && offset < window.size && window.size - offset >= size;
    char* const bytes =
        is_inside && (at.address & (size - 1)) == 0 ? window.bytes + offset : open(window, at, size, lane);
    if (is_parallel_) lock(at.address);
    return bytes;
  }

  void check_read(Location at, const char* bytes, Word size, Who lane);
  void write_checked(Location at, char* bytes, const char* from, Word size, Who lane);
  void finish_update(Location at, Word size, Who lane, Bits old, Bits value, bool swaps);
  char* open(Window& window, Location at, Word size, Who lane);
  char* open_global(Window& window, Location at, Word size, Who lane);
  void watch(Window& window, char* origin, Shadow& shadow, bool is_global);
  Grid::Stripe& stripe_of(Bits address) const;
  void lock(Bits address);
  [[noreturn]] void report_misalignment(Location at, Word alignment, Who lane) const;
  void note_stray(Location at, Word size, Who lane) const;
  // Ends the launch, unless that is lenient.
  void report(const Conflict& conflict, Location at, Who lane, std::string_view action) const;

  Warp& warp_;
  Viewpoint view_;
  Window reading_;
  Window writing_;
  bool is_parallel_ = false;  // and it has touched global memory
  const Release* release_ = nullptr;
  std::array<char, 32> nowhere_;  // for an access outside every region
  bool has_changed_ = false;
  bool may_overhang_ = false;
};

}  // namespace tridiff::ptx
