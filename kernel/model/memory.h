// Global memory, as the model's ops see it.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel/model/tile.h"

namespace tridiff {

// The model's pointers name a buffer and an element, so that no access can stray into another
// buffer unnoticed. A pointer that was cast counts in elements of its own type.
struct Address {
  static constexpr int kIndexBits = 48;
  static constexpr std::int64_t kReach = std::int64_t{1} << (kIndexBits - 1);

  std::size_t buffer = 0;
  std::int64_t index = 0;  // from -kReach up to kReach
  std::uint32_t lane = 0;  // the position in its tile of the element that accesses it

  static constexpr Address of(Bits pointer) {
    return {pointer >> kIndexBits, static_cast<std::int64_t>(pointer & (2 * kReach - 1)) - kReach};
  }
  constexpr Bits pointer() const { return (Bits{buffer} << kIndexBits) | static_cast<Bits>(index + kReach); }
};

enum class AtomicKind : std::uint8_t { Add, Min, Max, And, Or, Xor, Exchange, CompareExchange };

// One lane of an atomic op.
struct AtomicUpdate {
  AtomicKind kind = AtomicKind::Add;
  Bits value = 0;
  Bits expected = 0;  // for CompareExchange

  // It writes its value as it is, or nothing.
  bool replaces() const { return kind == AtomicKind::Exchange || kind == AtomicKind::CompareExchange; }
  // What it leaves in a cell of this type that held `old`.
  Bits apply(DType type, Bits old) const;
};

// What keeps other updates of a cell out of this one.
struct Exclusion {
  bool one_program = false;  // it is atomic only among its program's threads
  Bits lock = 0;             // it is not atomic, but holds the lock that this points to
};

// The addresses of one load or store, all in one buffer.
struct Addresses {
  const std::vector<Bits>& pointers;
  const Bits* mask;  // null if every lane is on

  // Tiles of two sizes are spread over the threads in two ways, so their positions never meet. A scalar's is 1.
  static constexpr std::uint32_t position(std::size_t size, std::size_t lane) {
    return static_cast<std::uint32_t>(size + lane);
  }

  std::size_t buffer() const { return Address::of(pointers.front()).buffer; }

  // Calls `visit` with each lane that is on, and its address.
  void each(const auto& visit) const {
    const std::size_t in = buffer();
    const Bits* const at = pointers.data();
    const Bits* const on = mask;
    for (std::size_t i = 0, size = pointers.size(); i < size; ++i) {
      if (on == nullptr || on[i] != 0) visit(i, Address{in, Address::of(at[i]).index, position(size, i)});
    }
  }
};

// The model checks every access against real buffers; the generator lets its buffers grow to fit.
// Accesses throw UndefinedBehaviour.
class Memory {
 public:
  virtual ~Memory() = default;
  virtual DType type_of(std::size_t buffer) const = 0;
  virtual Allowed load(Address address) = 0;
  virtual void store(Address address, const Allowed& value) = 0;
  // The same for a whole tile. Lanes that are off stay as they are.
  virtual void load_all(const Addresses& from, Tile& tile) = 0;
  virtual void store_all(const Addresses& to, const Tile& tile) = 0;
  // Returns the old value.
  virtual Allowed update(Address address, const AtomicUpdate& update, Exclusion exclusion) = 0;
  // An atomic float addition whose operand need not be exact. Returns the old value.
  virtual Allowed accumulate(Address address, const Allowed& term, Exclusion exclusion) {
    return update(address, {AtomicKind::Add, term.lo}, exclusion);
  }
  // The cell is a protocol's lock or counter, which starts out as 0 and ends as `last`.
  virtual void use_as_flag(Address address, Bits last) = 0;
  // Orders the running program's loads and stores so far before its later ones.
  virtual void barrier() = 0;
  // A descriptor accesses the buffer asynchronously, so that barriers order nothing in it.
  virtual void describe(std::size_t buffer) = 0;
  // Orders every access so far, by any program, before every later one.
  virtual void synchronize() = 0;
};

}  // namespace tridiff
