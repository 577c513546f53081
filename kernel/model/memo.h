// Results that need not be computed again. Index arithmetic is mostly the same in every program,
// every trip of a loop and every input set.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "kernel/model/tile.h"
#include "kernel/program/program.h"

namespace tridiff {

// For the launches of one program with the same options.
class Memo {
 public:
  static constexpr std::size_t kMostOperands = 3;
  using Operands = std::array<TileRef, kMostOperands>;

  // A statement by its result, and its operands: a scalar by its bits, and a tile by its address.
  using Key = std::array<Bits, 1 + kMostOperands>;

  struct Entry {
    TileRef result;
    std::int64_t work = 0;  // that computing it counted
    Operands operands;      // kept, so that no other tile gets their addresses
  };

  // Nothing for a statement whose result depends on more than its operands, or is unlikely to be asked for again.
  static std::optional<Key> key_of(const Program& program, const Statement& statement,
                                   const std::vector<TileRef>& values);

  const Entry* find(const Key& key) const;
  void add(const Key& key, Entry entry);
  void clear();

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept;
  };

  std::unordered_map<Key, Entry, Hash> entries_;
  std::size_t elements_ = 0;
};

}  // namespace tridiff
