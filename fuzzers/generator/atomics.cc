// Atomic updates that collide, a lock, and message passing.
#include <algorithm>

#include "fuzzers/generator/steps.h"
#include "fuzzers/generator/tensors.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

// With few values, many comparisons of a compare and swap succeed.
Formula data_for(Draft& d, const Op& op, DType dtype) {
  if (is_op<"atomic_cas">(&op)) return range_formula(d, dtype, 0, 2);
  if (!is_float(dtype)) return fill_formula(d, dtype, any_fill(d));
  // Float sums must be exact in any order, and nothing says how a NaN compares.
  if (is_op<"atomic_add">(&op))
    return width_of(dtype) == 16 ? range_formula(d, dtype, 0, 1) : fill_formula(d, dtype, Fill::Small);
  return fill_formula(d, dtype, d.choices.pick({Fill::Small, Fill::Ordinary}));
}

ValueId colliding_index(Draft& d, const Shape& shape) {
  switch (d.choices.weighted({3, 3, 2, 1})) {
    case 0: return row_major_index(d, shape);
    case 1: {
      const ValueId index = row_major_index(d, shape);
      const std::string_view op = d.choices.pick({"rem", "div"});
      return d.emit(op, {index, d.integer(d.choices.pick({2, 3, 8, 32}))});
    }
    case 2: return any_index(d, shape);
    default: return broadcast(d, d.integer(0), shape);
  }
}

ValueId zeroed_flag(Draft& d) {
  return d.buffer_parameter(DType::I32, [](std::size_t, std::int64_t) { return Bits{0}; });
}

Attrs wide_scope(Draft& d) { return d.choices.percent(25) ? Attrs{{"scope", "sys"}} : Attrs{}; }

}  // namespace

void atomic_update(Draft& d) {
  if (d.choices.percent(5)) {
    update_tile(d, any_shape(d));
    return;
  }
  std::vector<const Op*> ops;
  std::ranges::copy_if(all_ops(), std::back_inserter(ops),
                       [](const Op* op) { return op->has_effect && !op->types.empty(); });
  const Op& op = *(d.choices.percent(20) ? ops.front() : d.choices.pick(ops));
  const DType dtype = d.choices.pick(op.types.list());
  const Shape shape = d.choices.percent(20) ? Shape{} : any_shape(d);
  const ValueId cells = d.buffer_parameter(dtype, data_for(d, op, dtype));
  const std::optional<ValueId> earlier = is_float(dtype) || is_op<"atomic_cas">(&op) || d.choices.percent(60)
                                             ? std::nullopt
                                             : pick_value(d, {dtype}, true);
  const ValueId value = earlier ? fit_shape(d, *earlier, shape) : load_plainly(d, dtype, shape, data_for(d, op, dtype));
  if (is_op<"locked_add">(&op)) {
    const std::vector<ValueId> operands{pointers(d, cells, row_major_index(d, shape)), value, zeroed_flag(d)};
    d.emit(op.name, operands, wide_scope(d));
    return;
  }
  // Under scope "cta" each program has cells of its own.
  const bool alone = d.choices.percent(15);
  const ValueId index = alone ? distinct_index(d, shape) : colliding_index(d, shape);
  std::vector<ValueId> operands{pointers(d, cells, index), value};
  Attrs attrs =
      alone || (d.policy.grid == Grid{1, 1, 1} && d.choices.percent(40)) ? Attrs{{"scope", "cta"}} : wide_scope(d);
  if (d.choices.percent(60)) attrs.items["sem"] = d.choices.pick({"relaxed", "acquire", "release", "acq_rel"});
  std::optional<ValueId> mask;
  if (is_op<"atomic_cas">(&op)) {
    operands.push_back(load_plainly(d, dtype, shape, range_formula(d, dtype, 0, 3)));
  } else if (d.choices.percent(d.policy.mask)) {
    operands.push_back(mask.emplace(any_mask(d, shape)));
  }
  const ValueId old = d.emit(op.name, operands, attrs);
  if (d.choices.percent(is_op<"atomic_cas", "atomic_xchg">(&op) ? 85 : 55)) store(d, old, mask);
}

void pass_message(Draft& d) {
  const ValueId value = any_value(d, kAllTypes);
  const Type type = d.type(value);
  const ValueId mail = d.buffer_parameter(type.dtype, {});
  d.emit("store", {d.emit("addptr", {mail, distinct_index(d, type.shape, true)}), value});
  const ValueId counter = zeroed_flag(d);
  const ValueId copy = d.buffer_parameter(type.dtype, {});
  const std::int64_t size = count_of(type.shape);
  const std::int64_t programs = count_of({d.policy.grid.begin(), d.policy.grid.end()});
  Region reader = d.region({}, [&](const std::vector<ValueId>&) {
    d.forget_values();
    return counted_loop(d, {d.integer(0), d.integer(programs), d.integer(1)}, {},
                        [&](const std::vector<ValueId>& params) {
                          // Reversed, so that a thread reads what another one wrote.
                          const ValueId first = d.emit("mul", {params[0], d.integer(size)});
                          const ValueId lane = coordinate(d, {size}, 0);
                          const ValueId from = d.emit("add", {first, d.emit("sub", {d.integer(size - 1), lane})});
                          const ValueId message = d.emit("load", {d.emit("addptr", {mail, from})});
                          d.emit("store", {d.emit("addptr", {copy, d.emit("add", {first, lane})}), message});
                          return std::vector<ValueId>();
                        });
  });
  d.emit(
      {.op = kOpNamed<"last_arrival">, .operands = {counter}, .attrs = wide_scope(d), .regions = {std::move(reader)}});
}

}  // namespace tridiff
