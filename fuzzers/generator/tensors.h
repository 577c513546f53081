// A strided tensor in memory that is read or written a tile at a time: through tiles of pointers, a
// block pointer or a descriptor.
#pragma once

#include "fuzzers/generator/draft.h"

namespace tridiff {

class Tensor {
 public:
  // Where a tile starts, as an int32 scalar for each axis.
  using Offsets = std::vector<ValueId>;

  // It spans `tiles` tiles along each axis, of which the last may be cut short. An output has no formula.
  // One that is `updated` has a descriptor.
  Tensor(Draft& d, DType dtype, const Shape& tile, const Shape& tiles, const Formula& formula, bool updated = false);

  // With this tile's offset along one axis, and 0 along the others.
  Offsets at(std::size_t axis, ValueId position) const;
  // What a loop may carry and advance in place of computing it on each trip.
  ValueId cursor(const Offsets& offsets) const;
  ValueId advance(ValueId cursor, std::size_t axis) const;
  bool has_moving_cursor() const { return way_ != Window::Descriptor; }

  // Beyond the tensor's end a load gives zeros, and a store does nothing.
  ValueId load(ValueId cursor, const Offsets& offsets) const;
  void store(ValueId cursor, const Offsets& offsets, ValueId value) const;
  void update(const Offsets& offsets, ValueId value, std::string_view combine) const;

 private:
  ValueId positions(const Offsets& offsets, std::size_t axis) const;
  std::vector<ValueId> with_mask(std::vector<ValueId> operands, const Offsets& offsets) const;
  Attrs window_attrs() const;
  std::vector<ValueId> with_offsets(std::vector<ValueId> operands, Offsets offsets) const;

  Draft* d_;
  Shape tile_;
  Window way_;
  bool picks_rows_;  // with a descriptor's gather or scatter
  ValueId base_;     // or the descriptor
  Shape order_;      // the axes, from the one with stride 1 on
  Shape ragged_;     // the axes whose last tile may be cut short
  std::vector<ValueId> sizes_;
  std::vector<ValueId> strides_;
  Shape stride_values_;
};

// One tile of a new input, that differs between programs and loop trips.
ValueId load_tile(Draft& d, DType dtype, const Shape& shape, const Formula& formula);
// Into a new output.
void store_tile(Draft& d, ValueId value);
// An atomic update through a descriptor, of a tile that programs and loop trips may share.
void update_tile(Draft& d, const Shape& shape);

}  // namespace tridiff
