#include "fuzzers/generator/matrices.h"

#include <algorithm>
#include <numeric>

namespace tridiff {
namespace {

using enum DType;
using Values = std::vector<ValueId>;

Shape swapped(Shape shape) {
  std::swap(shape[shape.size() - 1], shape[shape.size() - 2]);
  return shape;
}

// Whole numbers, so that the product is exact in any order. A case that allows ranges gets all digits.
Formula matrix_data(Draft& d, DType dtype, bool is_wide) {
  if (is_wide && kStandardFloats.has(dtype) && !d.policy.approximate) return wide_formula(d, dtype, 10);
  if (d.policy.approximate && kStandardFloats.has(dtype)) return fill_formula(d, dtype, Fill::Ordinary);
  return dtype == I8 && d.choices.percent(50) ? fill_formula(d, dtype, Fill::Random) : range_formula(d, dtype, -2, 3);
}

}  // namespace

DotStyle any_dot_style(Draft& d, const Shape& shape) {
  Choices& choices = d.choices;
  constexpr std::array kTypes{F16, BF16, F32, I8, E5M2, E4M3, F64};
  const DType dtype = kTypes.at(choices.weighted({10, 3, 6, 3, 2, d.target.types.has(E4M3) ? 2 : 0, 1}));
  DotStyle style{{dtype, dtype}, dtype == I8 ? I32 : dtype == F64 ? F64 : F32, size_of(dtype) == 1 ? 32 : 16, {}};
  const std::int64_t longest = count_of(shape) / std::min(shape.back(), shape[shape.size() - 2]);
  while (style.k < (size_of(dtype) > 2 ? 32 : 64) && 2 * style.k * longest <= d.policy.max_elements &&
         choices.percent(50))
    style.k *= 2;
  if (kFp8.has(dtype) && choices.percent(30)) style.types[1] = E5M2;
  if (kFp8.has(dtype) && choices.percent(30))
    style.attrs.items["max_num_imprecise_acc"] = choices.pick<std::int64_t>({0, 32, style.k});
  if (dtype == F32 && choices.percent(70)) {
    const std::string precision = choices.pick({"tf32", "tf32x3", "ieee", "ieee", "bf16x3", "bf16x6"});
    // Without tensor cores a large product is thousands of instructions.
    const bool too_long =
        precision == "ieee" && count_of(shape) * style.k > std::int64_t{8192} * d.policy.options.num_warps;
    if (!too_long && !d.target.missing.contains("dot." + precision)) style.attrs.items["input_precision"] = precision;
  }
  if ((dtype == F16 || kFp8.has(dtype)) && choices.percent(12)) {
    style.attrs.items["half"] = 1;
    style.result = F16;
  }
  const std::string precision = style.attrs.has("input_precision") ? style.attrs.text("input_precision") : "tf32";
  if (style.result != F16 && (dtype != F32 || precision != "tf32") && choices.percent(50))
    style.wide_side = choices.below(2);
  return style;
}

Shape operand_shape(Shape result, std::size_t side, std::int64_t k) {
  result[result.size() - 1 - side] = k;
  return result;
}

ValueId transposed(Draft& d, ValueId matrix) {
  Shape order(d.type(matrix).shape.size());
  std::iota(order.begin(), order.end(), 0);
  return d.emit("permute", {matrix}, {{"order", swapped(order)}});
}

Stream::Stream(Draft& d, DType dtype, const Shape& shape, std::size_t axis, std::int64_t tiles, bool is_wide)
    : d_(&d),
      dtype_(dtype),
      stored_(d.choices.percent(12) ? d.choices.pick({I8, F16, F32, E5M2}) : dtype),
      transposed_(d.choices.percent(25)),
      axis_(transposed_ ? 2 * shape.size() - 3 - axis : axis),
      tensor_(d, stored_, transposed_ ? swapped(shape) : shape, spans(shape.size(), tiles),
              matrix_data(d, stored_, is_wide)),
      carried_(tiles > 1 && tensor_.has_moving_cursor() && d.choices.percent(60)) {}

void Stream::start(Values& carried) {
  slot_ = carried.size();
  if (carried_) carried.push_back(tensor_.cursor(tensor_.at(axis_, d_->integer(0))));
}

ValueId Stream::load(ValueId position, Values& carried) const {
  const Tensor::Offsets offsets = tensor_.at(axis_, position);
  ValueId tile = tensor_.load(carried_ ? carried[slot_] : tensor_.cursor(offsets), offsets);
  if (carried_) carried[slot_] = tensor_.advance(carried[slot_], axis_);
  if (transposed_) tile = transposed(*d_, tile);
  return convert_to(*d_, varied(*d_, tile), dtype_);
}

Shape Stream::spans(std::size_t rank, std::int64_t tiles) const {
  Shape all(rank, 1);
  all[axis_] = tiles;
  return all;
}

ValueId load_matrix(Draft& d, DType dtype, const Shape& shape, bool is_wide) {
  Values none;
  return Stream(d, dtype, shape, shape.size() - 1, 1, is_wide).load(d.integer(0), none);
}

ValueId filled(Draft& d, DType dtype, const Shape& shape, std::int64_t value) {
  return broadcast(d, d.constant(dtype, value_of(dtype, value)), shape);
}

ValueId any_accumulator(Draft& d, DType dtype, const Shape& shape) {
  return d.choices.percent(20) ? load(d, dtype, shape, Fill::Small)
                               : filled(d, dtype, shape, d.choices.pick({0, 0, 0, 3, -1}));
}

ValueId plus(Draft& d, ValueId product, ValueId total) {
  const std::string_view op = d.choices.percent(15) ? "sub" : "add";
  Values terms{total, product};
  d.choices.shuffle(terms);
  return d.emit(fmt::format("{}{}", is_float(d.type(product).dtype) ? "f" : "", op), terms);
}

bool can_scale(const Draft& d) {
  return d.policy.shape.size() == 2 && !d.target.missing.contains("dot_scaled.fast_math");
}

ValueId scaled_product(Draft& d, const Shape& shape, std::optional<ValueId> accumulator) {
  const std::int64_t k = d.choices.pick({32, 64, 64});
  Values operands;
  for (std::size_t side = 0; side < 2; ++side) {
    const DType dtype = d.choices.pick({U8, E4M3, E5M2, BF16});
    const Formula data = dtype == U8 ? fill_formula(d, dtype, Fill::Random) : range_formula(d, dtype, -2, 3);
    const Shape own = operand_shape(shape, side, dtype == U8 ? k / 2 : k);
    operands.push_back(d.choices.percent(d.policy.windows) ? load_tile(d, dtype, own, data)
                                                           : load_plainly(d, dtype, own, data));
  }
  for (const std::int64_t size : shape)
    operands.push_back(load_plainly(d, U8, {size, k / 32}, range_formula(d, U8, 125, 129)));
  if (accumulator) operands.push_back(*accumulator);
  Attrs attrs;
  if (d.choices.percent(30)) attrs.items["unscaled"] = d.choices.between(0, 1);
  if (d.choices.percent(30)) attrs.items["fast_math"] = 1;
  return d.emit("dot_scaled", operands, attrs);
}

}  // namespace tridiff
