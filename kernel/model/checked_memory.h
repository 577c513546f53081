// The buffers of one launch, with every access checked for bounds and races.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "kernel/model/model.h"
#include "support/error.h"

namespace tridiff {

struct OutOfBounds : ProvenUndefined {
  using ProvenUndefined::ProvenUndefined;
  std::size_t buffer = 0;
  bool is_load = false;
};

struct ProvenRace : ProvenUndefined {
  using ProvenUndefined::ProvenUndefined;
};

// Triton orders no two accesses, even within a program, since different threads may own an
// element. So a cell may be read, or written once, or updated atomically, but no two of these,
// unless one program does both with a barrier between. With Options::allow_common_idioms, one lane may also
// read and write its cell in turn, and any may write the same value again.
class CheckedMemory final : public Memory {
 public:
  CheckedMemory(const Case& c, std::size_t set);

  void enter_program(std::int64_t program) { program_ = program; }
  DType type_of(std::size_t buffer) const override { return case_.buffers[buffer].dtype; }
  Allowed load(Address address) override;
  void store(Address address, const Allowed& value) override;
  void load_all(const Addresses& from, Tile& tile) override;
  void store_all(const Addresses& to, const Tile& tile) override;
  Allowed update(Address address, const AtomicUpdate& update, Exclusion exclusion) override;
  Allowed accumulate(Address address, const Allowed& term, Exclusion exclusion) override;
  void use_as_flag(Address address, Bits last) override;
  void barrier() override { ++barriers_; }
  void describe(std::size_t buffer) override { described_[buffer] = true; }
  void synchronize() override;

  Expectation finish();

 private:
  enum class Use : std::uint8_t { None, Read, Written, Atomic, Flag };

  static constexpr std::uint32_t kManyLanes = UINT32_MAX;

  // The last access of one cell.
  struct Cell {
    Use use = Use::None;
    bool shared = false;  // by several programs
    bool written = false;
    std::uint16_t program = 0;
    std::uint32_t barriers = 0;
    std::uint32_t lane = 0;  // of all accesses since the last barrier, or kManyLanes
  };

  // The atomic updates of one cell.
  struct History {
    std::vector<AtomicUpdate> updates;
    std::vector<Allowed> terms;  // that were accumulated, in place of updates
    std::int64_t program = 0;
    bool several_programs = false;
    Exclusion exclusion;
  };

  // `repeats` says that a store leaves the cell as it is.
  void claim(Address address, Use use, bool repeats = false);
  void claim_all(const Addresses& addresses, Use use, const auto& first, const auto& again);
  History& claim_atomically(Address address, Exclusion exclusion);
  [[noreturn, gnu::noinline]] void refuse(Address address, std::string_view reason, bool proven = false) const;
  [[noreturn, gnu::noinline]] void refuse_bounds(Address address, Use use) const;
  void write(Address address, const Allowed& value);

  const Case& case_;
  std::size_t set_;
  std::int64_t program_ = 0;
  std::uint32_t barriers_ = 0;
  std::vector<bool> described_;  // by buffer
  std::vector<std::vector<Cell>> cells_;
  std::map<Bits, History> histories_;  // by pointer
  std::map<Bits, Bits> flags_;         // by pointer, their last values
  bool synchronized_ = false;
  Expectation result_;
};

}  // namespace tridiff
