// A tile as the lines of elements that run along one of its axes.
#pragma once

#include "kernel/model/tile.h"
#include "kernel/program/op.h"

namespace tridiff {

struct Lines {
  Lines(const Shape& shape, std::size_t axis)
      : length(static_cast<std::size_t>(shape[axis])),
        count(static_cast<std::size_t>(count_of(shape)) / length),
        stride(static_cast<std::size_t>(strides_of(shape)[axis])) {}
  Lines(const Shape& shape, const Attrs& attrs) : Lines(shape, static_cast<std::size_t>(attrs.number("axis"))) {}

  // The row-major position of a line's element `i`.
  std::size_t at(std::size_t line, std::size_t i) const {
    const std::size_t within = line & (stride - 1);  // sizes are powers of two
    return (line - within) * length + i * stride + within;
  }

  std::size_t length;
  std::size_t count;
  std::size_t stride;
};

// The first operand's shape without the "axis", or with "keep_dims" with size 1 there.
inline Shape reduced_shape(const TypeQuery& s) {
  Shape shape = s.operands[0].shape;
  const std::size_t axis = s.axis(shape.size());
  shape[axis] = 1;
  if (!s.attrs.flag("keep_dims")) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return shape;
}

}  // namespace tridiff
