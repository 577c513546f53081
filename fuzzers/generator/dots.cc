// Matrix products, alone and in the loops that people write around them.
#include <algorithm>
#include <numeric>

#include "fuzzers/generator/steps.h"
#include "fuzzers/generator/tensors.h"

namespace tridiff {
namespace {

using enum DType;
using Values = std::vector<ValueId>;

struct DotStyle {
  std::array<DType, 2> types;
  DType result;
  std::int64_t k;  // the inner size
  Attrs attrs;
  std::optional<std::size_t> wide_side = {};  // the operand that has all the bits which the dot promises to keep
};

// For a result of this shape.
DotStyle any_style(Draft& d, const Shape& shape) {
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

// The shape of the left operand, for side 0, or of the right one.
Shape operand_shape(Shape result, std::size_t side, std::int64_t k) {
  result[result.size() - 1 - side] = k;
  return result;
}

Shape swapped(Shape shape) {
  std::swap(shape[shape.size() - 1], shape[shape.size() - 2]);
  return shape;
}

ValueId transposed(Draft& d, ValueId value) {
  Shape order(d.type(value).shape.size());
  std::iota(order.begin(), order.end(), 0);
  return d.emit("permute", {value}, {{"order", swapped(order)}});
}

// Whole numbers, so that the product is exact in any order. A case that allows ranges gets all digits.
Formula matrix_data(Draft& d, DType dtype, bool is_wide) {
  if (is_wide && kStandardFloats.has(dtype) && !d.policy.approximate) return wide_formula(d, dtype, 10);
  if (d.policy.approximate && kStandardFloats.has(dtype)) return fill_formula(d, dtype, Fill::Ordinary);
  return dtype == I8 && d.choices.percent(50) ? fill_formula(d, dtype, Fill::Random) : range_formula(d, dtype, -2, 3);
}

// One operand, as tiles that follow each other along one axis. It may be stored transposed, or in
// another type.
class Stream {
 public:
  static constexpr std::int64_t kMostTiles = 4;

  Stream(Draft& d, DType dtype, const Shape& shape, std::size_t axis, std::int64_t tiles, bool is_wide = false)
      : d_(&d),
        dtype_(dtype),
        stored_(d.choices.percent(12) ? d.choices.pick({I8, F16, F32, E5M2}) : dtype),
        transposed_(d.choices.percent(25)),
        axis_(transposed_ ? 2 * shape.size() - 3 - axis : axis),
        tensor_(d, stored_, transposed_ ? swapped(shape) : shape, spans(shape.size(), tiles),
                matrix_data(d, stored_, is_wide)),
        carried_(tiles > 1 && tensor_.has_moving_cursor() && d.choices.percent(60)) {}

  // Adds what a loop must carry for it.
  void start(Values& carried) {
    slot_ = carried.size();
    if (carried_) carried.push_back(tensor_.cursor(tensor_.at(axis_, d_->integer(0))));
  }

  // `carried` is as start() left it, and is advanced.
  ValueId load(ValueId position, Values& carried) const {
    const Tensor::Offsets offsets = tensor_.at(axis_, position);
    ValueId tile = tensor_.load(carried_ ? carried[slot_] : tensor_.cursor(offsets), offsets);
    if (carried_) carried[slot_] = tensor_.advance(carried[slot_], axis_);
    if (transposed_) tile = transposed(*d_, tile);
    return convert_to(*d_, varied(*d_, tile), dtype_);
  }

 private:
  Shape spans(std::size_t rank, std::int64_t tiles) const {
    Shape all(rank, 1);
    all[axis_] = tiles;
    return all;
  }

  Draft* d_;
  DType dtype_;
  DType stored_;
  bool transposed_;
  std::size_t axis_;
  Tensor tensor_;
  bool carried_;
  std::size_t slot_ = 0;
};

ValueId load_matrix(Draft& d, DType dtype, const Shape& shape, bool is_wide = false) {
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

// The compiler may make the total the product's accumulator, if this is a sum.
ValueId plus(Draft& d, ValueId product, ValueId total) {
  const std::string_view op = d.choices.percent(15) ? "sub" : "add";
  Values terms{total, product};
  d.choices.shuffle(terms);
  return d.emit(fmt::format("{}{}", is_float(d.type(product).dtype) ? "f" : "", op), terms);
}

// What one trip of a matmul loop does with its tiles.
ValueId accumulate(Draft& d, const DotStyle& style, ValueId a, ValueId b, ValueId total) {
  const auto onto = [&](ValueId start) { return d.emit("dot", {a, b, start}, style.attrs); };
  const auto alone = [&] {
    if (!d.choices.percent(20)) return d.emit("dot", {a, b}, style.attrs);
    return onto(any_accumulator(d, style.result, d.type(total).shape));
  };
  const auto unchanged = [&] { return Values{total}; };
  switch (d.choices.weighted({12, 4, 2, 2, 6})) {
    case 0: return onto(varied(d, total));
    case 1: return plus(d, varied(d, alone()), total);
    case 2: return either(d, [&] { return Values{onto(total)}; }, unchanged)[0];
    case 3: {
      const ValueId restarts = any_mask(d, {});
      return onto(d.emit("where", {restarts, d.constant(style.result, 0), total}));
    }
    default: break;
  }
  // The product is stored or added, on every trip or on some.
  const ValueId product = alone();
  const auto use = [&] {
    if (d.choices.percent(40)) return Values{plus(d, product, total)};
    store(d, product);
    return unchanged();
  };
  return d.choices.percent(70) ? either(d, use, unchanged)[0] : use()[0];
}

Values trip_bounds(Draft& d) {
  const std::int64_t least = d.choices.percent(15) ? 0 : 2;
  return {
      d.integer(0),
      d.choices.percent(80) ? integer_parameter(d, least, Stream::kMostTiles) : d.integer(d.choices.between(least, 4)),
      d.integer(1)};
}

LoopStyle loop_style(Draft& d, bool is_outer, bool specialized) {
  LoopStyle loop = any_loop_style(d, is_outer);
  if (specialized && loop.op == "for") loop.attrs.items["warp_specialize"] = 1;
  return loop;
}

ValueId matmul_loop(Draft& d, const DotStyle& style, const Shape& shape, bool specialized) {
  std::vector<Stream> sides;
  Values carried{any_accumulator(d, style.result, shape)};
  for (std::size_t side = 0; side < 2; ++side) {
    sides.emplace_back(d, style.types.at(side), operand_shape(shape, side, style.k), shape.size() - 1 - side,
                       Stream::kMostTiles, side == style.wide_side);
    sides.back().start(carried);
  }
  Values operands = trip_bounds(d);
  operands.insert(operands.end(), carried.begin(), carried.end());
  return counted_loop(d, operands, loop_style(d, false, specialized), [&](const Values& params) {
    Values next(params.begin() + 1, params.end());
    const ValueId a = sides[0].load(params[0], next);
    const ValueId b = sides[1].load(params[0], next);
    next[0] = d.policy.is_plain ? d.emit("dot", {a, b, next[0]}, style.attrs) : accumulate(d, style, a, b, next[0]);
    return next;
  })[0];
}

ValueId scaled_product(Draft& d, const Shape& shape) {
  const std::int64_t k = d.choices.pick({32, 64, 64});
  Values operands;
  for (std::size_t side = 0; side < 2; ++side) {
    const DType dtype = d.choices.pick({U8, E4M3, E5M2, BF16});
    const Formula data = dtype == U8 ? fill_formula(d, dtype, Fill::Random) : range_formula(d, dtype, -2, 3);
    operands.push_back(load_plainly(d, dtype, operand_shape(shape, side, dtype == U8 ? k / 2 : k), data));
  }
  for (const std::int64_t size : shape)
    operands.push_back(load_plainly(d, U8, {size, k / 32}, range_formula(d, U8, 125, 129)));
  if (d.choices.percent(40)) operands.push_back(any_accumulator(d, F32, shape));
  Attrs attrs;
  if (d.choices.percent(30)) attrs.items["unscaled"] = d.choices.between(0, 1);
  if (d.choices.percent(30)) attrs.items["fast_math"] = 1;
  return d.emit("dot_scaled", operands, attrs);
}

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
  return d.choices.percent(25) ? plus(d, varied(d, product), any_accumulator(d, style.result, shape)) : product;
}

}  // namespace

ValueId chained_dot(Draft& d) {
  ValueId value = any_value(d, kAllTypes);
  Shape shape = d.type(value).shape;
  if (shape.size() < 2 || shape.size() > 3) reject();
  if (d.choices.percent(20)) {
    value = transposed(d, value);
    shape = swapped(shape);
  }
  const std::size_t side = d.choices.percent(25) ? 1 : 0;
  const std::int64_t k = std::exchange(shape[shape.size() - 1 - side], d.choices.pick({8, 16, 32, 64}));
  DotStyle style = any_style(d, shape);
  style.k = k;
  style.attrs.items.erase("max_num_imprecise_acc");
  return one_product(d, style, shape, value, side);
}

void matmul(Draft& d) {
  const Shape& shape = d.policy.shape;
  const DotStyle style = any_style(d, shape);
  const bool scales = shape.size() == 2 && !d.target.missing.contains("dot_scaled.fast_math");
  switch (d.choices.weighted(
      {11, d.policy.specializes ? 0 : 5, scales && !d.policy.specializes ? 1 : 0, d.policy.specializes ? 6 : 2})) {
    case 0: d.pool.push_back(matmul_loop(d, style, shape, d.policy.specializes)); return;
    case 1: d.pool.push_back(one_product(d, style, shape, {}, 0)); return;
    case 2: d.pool.push_back(scaled_product(d, shape)); return;
    default: break;
  }
  // A persistent kernel, which makes several tiles in turn.
  const Values bounds{d.integer(0), integer_parameter(d, 0, 2), d.integer(1)};
  counted_loop(d, bounds, loop_style(d, true, d.policy.specializes), [&](const Values&) {
    const ValueId product = varied(d, matmul_loop(d, style, shape, false));
    d.policy.windows == 100 && d.choices.percent(70) ? store_tile(d, product) : store(d, product);
    return Values();
  });
}

// An online softmax, with a ramp and a halving in place of the exponentials, so that it stays exact.
void attention(Draft& d) {
  const Shape& shape = d.policy.shape;
  const DType dtype = d.choices.pick({F16, F16, BF16, F32});
  const std::int64_t keys = d.choices.pick({16, 32});
  const std::int64_t depth = d.choices.pick({16, 32});
  const ValueId queries = load_matrix(d, dtype, {shape[0], depth});
  Stream key_stream(d, dtype, {depth, keys}, 1, Stream::kMostTiles);
  Stream value_stream(d, dtype, {keys, shape[1]}, 0, Stream::kMostTiles);
  Values carried{filled(d, F32, shape, 0), filled(d, F32, {shape[0]}, -1024), filled(d, F32, {shape[0]}, 1)};
  key_stream.start(carried);
  value_stream.start(carried);
  Values operands = trip_bounds(d);
  operands.insert(operands.end(), carried.begin(), carried.end());
  const auto number = [&](double value) { return d.constant(F32, encode(F32, value)); };
  const auto column = [&](ValueId line) { return d.emit("expand_dims", {line}, {{"axis", 1}}); };
  const Values results =
      counted_loop(d, operands, loop_style(d, false, d.policy.specializes), [&](const Values& params) {
        Values next(params.begin() + 1, params.end());
        ValueId scores = varied(d, d.emit("dot", {queries, key_stream.load(params[0], next)}));
        if (d.choices.percent(40)) {
          const ValueId visible = any_mask(d, {shape[0], keys});
          scores = d.emit("where", {visible, scores, number(-512)});
        }
        const ValueId peak = d.emit("fmax", {next[1], d.emit("reduce_max", {scores}, {{"axis", 1}})});
        const ValueId gap = d.emit("fsub", {column(peak), scores});
        const ValueId weights = varied(d, d.emit("fmax", {d.emit("fsub", {number(8), gap}), number(1)}));
        const ValueId decay = d.emit("where", {d.emit("gt", {peak, next[1]}), number(0.5), number(1)});
        const ValueId decayed = d.emit("fmul", {next[2], decay});
        next[2] = d.emit("fadd", {decayed, d.emit("sum", {weights}, {{"axis", 1}})});
        const ValueId values = value_stream.load(params[0], next);
        next[0] = d.emit("dot", {convert_to(d, weights, dtype), values, d.emit("fmul", {next[0], column(decay)})});
        next[1] = peak;
        return next;
      });
  d.pool.insert(d.pool.end(), {results[2], results[0]});
}

}  // namespace tridiff
