#include "kernel/model/tile.h"

#include <algorithm>

namespace tridiff {
namespace {

template <typename Item>
Item* copy_strided(const Item* from, Item* to, const Shape& shape, const Shape& strides, std::size_t axis) {
  const std::int64_t size = shape[axis];
  const std::int64_t stride = strides[axis];
  if (axis + 1 == shape.size()) {
    if (stride == 0) return std::fill_n(to, size, *from);
    if (stride == 1) return std::copy_n(from, size, to);
    for (std::int64_t i = 0; i < size; ++i) to[i] = from[i * stride];
    return to + size;
  }
  for (std::int64_t i = 0; i < size; ++i) to = copy_strided(from + i * stride, to, shape, strides, axis + 1);
  return to;
}

}  // namespace

Tile Tile::strided(const Shape& shape, const Shape& strides) const {
  if (shape.empty()) return *this;
  Tile result(static_cast<std::size_t>(count_of(shape)));
  copy_strided(bits_.data(), result.bits_.data(), shape, strides, 0);
  if (!is_plain()) {
    result.elements_.resize(result.size());
    copy_strided(elements_.data(), result.elements_.data(), shape, strides, 0);
  }
  return result;
}

void Tile::expand() {
  elements_.reserve(size());
  for (const Bits bits : bits_) elements_.push_back({Allowed::exact(bits)});
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

}  // namespace tridiff
