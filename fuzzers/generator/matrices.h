// What the steps that make dots share: the types of a product, and its operands and accumulators.
#pragma once

#include <array>
#include <optional>

#include "fuzzers/generator/steps.h"
#include "fuzzers/generator/tensors.h"

namespace tridiff {

struct DotStyle {
  std::array<DType, 2> types;
  DType result;
  std::int64_t k;  // the inner size
  Attrs attrs;
  std::optional<std::size_t> wide_side = {};  // the operand that has all the bits which the dot promises to keep
};

// For a result of this shape.
DotStyle any_dot_style(Draft& d, const Shape& shape);

// The shape of the left operand, for side 0, or of the right one.
Shape operand_shape(Shape result, std::size_t side, std::int64_t k);
ValueId transposed(Draft& d, ValueId matrix);

// One operand, as tiles that follow each other along one axis. It may be stored transposed, or in another type.
class Stream {
 public:
  static constexpr std::int64_t kMostTiles = 4;

  Stream(Draft& d, DType dtype, const Shape& shape, std::size_t axis, std::int64_t tiles, bool is_wide = false);

  // Adds what a loop must carry for it.
  void start(std::vector<ValueId>& carried);
  // `carried` is as start() left it, and is advanced.
  ValueId load(ValueId position, std::vector<ValueId>& carried) const;

 private:
  Shape spans(std::size_t rank, std::int64_t tiles) const;

  Draft* d_;
  DType dtype_;
  DType stored_;
  bool transposed_;
  std::size_t axis_;
  Tensor tensor_;
  bool carried_;
  std::size_t slot_ = 0;
};

ValueId load_matrix(Draft& d, DType dtype, const Shape& shape, bool is_wide = false);
ValueId filled(Draft& d, DType dtype, const Shape& shape, std::int64_t value);
ValueId any_accumulator(Draft& d, DType dtype, const Shape& shape);
// Their sum or difference. The compiler may make the total the product's accumulator, if it is a sum.
ValueId plus(Draft& d, ValueId product, ValueId total);
bool can_scale(const Draft& d);
// A tl.dot_scaled of new operands.
ValueId scaled_product(Draft& d, const Shape& shape, std::optional<ValueId> accumulator);

}  // namespace tridiff
