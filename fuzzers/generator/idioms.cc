// The shapes of code that optimizers look for. Each part is drawn, so most of them are near misses.
#include "fuzzers/generator/steps.h"
#include "fuzzers/generator/tensors.h"
#include "kernel/ops/elementwise.h"

namespace tridiff {
namespace {

using Values = std::vector<ValueId>;

DType mostly_fp32(Draft& d) {
  const DType other = d.choices.pick(d.policy.types);
  return d.choices.percent(40) && (kIntegers | kStandardFloats).has(other) ? other : DType::F32;
}

std::string typed(std::string_view op, DType dtype) { return fmt::format("{}{}", is_float(dtype) ? "f" : "", op); }

// total = total + sum(tile, axis), or the same with a minimum or a maximum.
void reduction_in_loop(Draft& d) {
  const DType dtype = mostly_fp32(d);
  const Shape& shape = d.policy.shape;
  const std::size_t axis = d.choices.percent(70) ? shape.size() - 1 : d.choices.below(shape.size());
  const std::size_t kind = d.choices.weighted({4, 1, 1});
  Shape reduced = shape;
  reduced.erase(reduced.begin() + static_cast<std::ptrdiff_t>(axis));
  const ValueId start = broadcast(d, d.constant(dtype, value_of(dtype, d.choices.pick({0, 0, 5}))), reduced);
  const Values operands{d.integer(0), integer_parameter(d, 0, 4), d.integer(1), varied(d, start)};
  d.pool.push_back(counted_loop(d, operands, any_loop_style(d, false), [&](const Values& params) {
    const Formula data = d.choices.percent(40) ? wide_formula(d, dtype, 11) : fill_formula(d, dtype, Fill::Small);
    const ValueId tile = varied(d, load_tile(d, dtype, shape, data));
    const ValueId part = varied(d, d.emit(std::array{"sum", "reduce_min", "reduce_max"}.at(kind), {tile},
                                          {{"axis", static_cast<std::int64_t>(axis)}}));
    if (d.choices.percent(12)) store(d, params[1]);
    const ValueId total = varied(d, params[1]);
    const std::size_t combined = d.choices.percent(15) ? d.choices.below(3) : kind;
    return Values{varied(d, d.emit(typed(std::array{"add", "min", "max"}.at(combined), dtype), {total, part}))};
  })[0]);
}

// sum(a[:, :, None] * b[None, :, :], 1), which is a matrix product.
void multiply_then_sum(Draft& d) {
  const DType dtype = mostly_fp32(d);
  const Shape& shape = d.policy.shape;
  const auto usually = [&](std::int64_t axis) { return d.choices.percent(30) ? d.choices.between(0, 2) : axis; };
  const std::size_t wide_side = d.choices.below(3);
  Values factors;
  for (const std::int64_t added : {usually(2), usually(0)}) {
    Shape own = shape;
    own.erase(own.begin() + added);
    const Fill fill = d.policy.approximate ? Fill::Ordinary : Fill::Small;
    const bool is_wide = factors.size() == wide_side && dtype == DType::F32;
    const ValueId tile =
        varied(d, is_wide ? load_plainly(d, dtype, own, wide_formula(d, dtype, 8)) : load(d, dtype, own, fill));
    factors.push_back(d.emit("expand_dims", {tile}, {{"axis", added}}));
  }
  const ValueId products = varied(d, d.emit(typed("mul", dtype), factors));
  d.pool.push_back(d.emit("sum", {products}, {{"axis", usually(1)}}));
}

void tiled_copy(Draft& d) {
  const auto copy = [&](const Values&) {
    if (d.choices.percent(d.policy.windows / 4) && d.attempt([&] { update_tile(d, d.policy.shape); }) &&
        d.choices.percent(70))
      return Values();
    const DType dtype = d.choices.pick(d.policy.types);
    ValueId tile = varied(d, load_tile(d, dtype, d.policy.shape, fill_formula(d, dtype, any_fill(d))));
    if (d.policy.shape.size() == 2 && d.choices.percent(35)) tile = d.emit("permute", {tile}, {{"order", Shape{1, 0}}});
    store_tile(d, varied(d, tile));
    return Values();
  };
  if (d.choices.percent(30)) {
    copy({});
    return;
  }
  LoopStyle style = any_loop_style(d, false);
  if (style.op == "for" && d.choices.percent(60)) style.attrs.items["num_stages"] = d.choices.between(2, 4);
  counted_loop(d, {d.integer(0), integer_parameter(d, 0, 4), d.integer(1)}, style, copy);
}

}  // namespace

ValueId varied(Draft& d, ValueId value) {
  if (!d.choices.percent(d.policy.vary)) return value;
  const Type type = d.type(value);
  ValueId result = value;
  d.attempt([&] {
    switch (d.choices.weighted({4, 3, 2, 1})) {
      case 0:
        result = fit_type(
            d, apply(d, pick_op(d, type.dtype, [](const Op& op) { return op.family == Family::Arithmetic; }), {value}),
            type);
        return;
      case 1: store(d, value); return;
      case 2: {
        const std::vector<ValueId> outer = std::exchange(d.pool, {value});
        grow(d, 1);
        const ValueId made = fit_type(d, d.pool.back(), type);
        d.pool = outer;
        result = made;
        return;
      }
      default: result = either(d, [&] { return Values{next_value(d, value)}; }, [&] { return Values{value}; })[0];
    }
  });
  return result;
}

void write_idiom(Draft& d) {
  switch (d.policy.idiom) {
    case Idiom::None: return;
    case Idiom::Matmul: matmul(d); return;
    case Idiom::Attention: attention(d); return;
    case Idiom::ReductionInLoop: reduction_in_loop(d); return;
    case Idiom::MultiplyThenSum: multiply_then_sum(d); return;
    case Idiom::TiledCopy: tiled_copy(d); return;
    case Idiom::Facts:
      for (std::int64_t left = d.choices.between(2, 4); left > 0; --left) d.attempt([&] { rely_on_facts(d); });
      return;
    case Idiom::Rewrites:
      for (std::int64_t left = d.choices.between(3, 6); left > 0; --left)
        d.attempt([&] { d.pool.push_back(tempt_rewrite(d)); });
      return;
    case Idiom::LoopNest: break;
  }
  for (const ValueId id : loop(d, d.choices.percent(10) ? 2 : 1)) d.pool.push_back(id);
}

}  // namespace tridiff
