// Matrix products outside loops.
#include <utility>

#include "fuzzers/generator/matrices.h"

namespace tridiff {
namespace {

using enum DType;
using Values = std::vector<ValueId>;

ValueId one_product(Draft& d, const DotStyle& style, const Shape& shape, std::optional<ValueId> given,
                    std::size_t given_side) {
  Values operands;
  for (std::size_t side = 0; side < 2; ++side) {
    operands.push_back(given && side == given_side
                           ? convert_to(d, *given, style.types.at(side))
                           : load_matrix(d, style.types.at(side), operand_shape(shape, side, style.k),
                                         !given && side == style.wide_side));
  }
  if (d.choices.percent(40)) operands.push_back(any_accumulator(d, style.result, shape));
  const ValueId product = d.emit("dot", operands, style.attrs);
  if (!d.choices.percent(25)) return product;
  const ValueId total = any_accumulator(d, style.result, shape);
  return plus(d, varied(d, product), total);
}

}  // namespace

ValueId chained_dot(Draft& d) {
  ValueId value = any_value(d, kAllTypes);
  Shape shape = d.type(value).shape;
  if (shape.size() < 2 || shape.size() > 3) reject();
  if (d.choices.percent(20)) value = transposed(d, value);
  shape = d.type(value).shape;
  const std::size_t side = d.choices.percent(25) ? 1 : 0;
  const std::int64_t k = std::exchange(shape[shape.size() - 1 - side], d.choices.pick({8, 16, 32, 64}));
  DotStyle style = any_dot_style(d, shape);
  style.k = k;
  style.attrs.items.erase("max_num_imprecise_acc");
  return one_product(d, style, shape, value, side);
}

void matmul(Draft& d) {
  const Shape& shape = d.policy.shape;
  const DotStyle style = any_dot_style(d, shape);
  const int may_be_alone = d.policy.specializes ? 0 : 1;
  switch (d.choices.weighted({17, 5 * may_be_alone, can_scale(d) ? may_be_alone : 0})) {
    case 0: matmul_loops(d, style); return;
    case 1: d.pool.push_back(one_product(d, style, shape, {}, 0)); return;
    default: break;
  }
  d.pool.push_back(
      scaled_product(d, shape, d.choices.percent(40) ? std::optional(any_accumulator(d, F32, shape)) : std::nullopt));
}

}  // namespace tridiff
