// What loads, stores and atomics have in common: a pointer operand first, and an optional mask.
#pragma once

#include <optional>
#include <string>

#include "kernel/model/frame.h"
#include "kernel/printing/source.h"
#include "kernel/program/op.h"

namespace tridiff {

constexpr std::size_t kAtomicWork = 32;  // an event costs the model this many plain elements
constexpr DTypeSet kWideIntegers{DType::I32, DType::I64, DType::U32, DType::U64};

inline Bits atomic_operand(const Tile& tile, std::size_t lane) {
  if (!tile.is_exact(lane)) throw UndefinedBehaviour("an atomic's operand has no single defined value");
  return tile.bits()[lane];
}

// Checks the pointer and the operand at `mask`, if there is one. All others are data of the
// pointer's element type. Returns the type of the elements accessed.
Type infer_access(const TypeQuery& s, std::size_t mask);

// ", mask=..." or nothing.
std::string mask_keyword(const Printer& p, const Statement& s, std::size_t mask);

class Access {
 public:
  Access(const Frame& frame, const Statement& s, std::size_t mask);

  std::size_t size() const { return pointers_->size(); }
  // The operand at `index`, in the pointer's shape.
  TileRef data(std::size_t index) const { return frame_.get(statement_.operands[index], shape_); }

  bool is_on(std::size_t lane) const {
    if (!mask_) return true;
    if (!mask_->is_exact(lane)) throw UndefinedBehaviour("a mask has no single defined value");
    return mask_->bits()[lane] != 0;
  }
  // For an op that takes no pointer which was cast.
  Address address(std::size_t lane) const {
    return frame_.whole_element(frame_.type(statement_.operands[0]).dtype, target(lane));
  }
  Address target(std::size_t lane) const {
    if (!pointers_->is_exact(lane)) throw UndefinedBehaviour("an address has no single defined value");
    Address address = Address::of(pointers_->bits()[lane]);
    address.lane = Addresses::position(size(), lane);
    return address;
  }
  // Nothing unless all are exact, and in one buffer of the pointer's own type.
  std::optional<Addresses> plainly() const;

 private:
  const Frame& frame_;
  const Statement& statement_;
  const Shape& shape_;
  TileRef pointers_;
  TileRef mask_;
};

}  // namespace tridiff
