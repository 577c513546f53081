// Integers of which the compiler infers contiguity, divisibility or constancy, and code that is wrong unless those
// facts are true. Every operand has some structure, since the analysis gives up on one that has none.
#include <algorithm>
#include <numeric>

#include "fuzzers/generator/steps.h"
#include "kernel/ops/casts.h"
#include "kernel/ops/elementwise.h"

namespace tridiff {
namespace {

using enum DType;
using Values = std::vector<ValueId>;

std::int64_t any_power(Draft& d) { return d.choices.pick({4, 2, 8, 16, 32}); }

// Mostly a multiple of a vector's length, or next to one.
std::int64_t near_multiple(Draft& d) {
  const std::int64_t power = any_power(d);
  const std::int64_t multiple = power * d.choices.pick({1, 1, 2, 3, 5, 0, -1, -3});
  return multiple + d.choices.pick({0, 0, 0, 0, 1, -1, 2});
}

ValueId any_scalar(Draft& d, DType dtype) {
  switch (d.choices.weighted({8, 2, 2, d.coordinates.empty() ? 0 : 2})) {
    case 0: return d.integer(near_multiple(d), dtype);
    case 1: return convert_to(d, integer_parameter(d, d.choices.pick({0, 1, -32}), 48), dtype);
    case 2: {
      const ValueId count = integer_parameter(d, d.choices.pick({1, -2}), 5);
      return convert_to(d, d.emit("mul", {count, d.integer(near_multiple(d))}), dtype);
    }
    default: break;
  }
  const ValueId position = d.choices.pick(d.coordinates).make();
  return convert_to(d, d.emit("mul", {position, d.integer(near_multiple(d))}), dtype);
}

// An int32 that broadcasts to the shape, and along one axis counts up, repeats, or steps by a constant.
ValueId any_line(Draft& d, const Shape& shape) {
  if (shape.size() > 1 && d.choices.percent(25)) return row_major_index(d, shape);
  const std::size_t axis = d.choices.percent(70) ? shape.size() - 1 : d.choices.below(shape.size());
  const std::int64_t start = d.choices.percent(25) ? std::abs(near_multiple(d)) : 0;
  const ValueId line =
      along(d, d.emit("arange", {}, {{"start", start}, {"shape", Shape{shape[axis]}}}), shape.size(), axis);
  const std::string_view op = d.choices.pick({"", "", "", "", "div", "div", "rem", "mul", "shr"});
  return op.empty() ? line : d.emit(op, {line, d.integer(op == "shr" ? d.choices.between(1, 4) : any_power(d))});
}

ValueId any_operand(Draft& d, const Type& type) {
  switch (d.choices.weighted({5, 4, 1})) {
    case 0: return any_scalar(d, type.dtype);
    case 1: return convert_to(d, any_line(d, type.shape), type.dtype);
    default: break;
  }
  const ValueId line = convert_to(d, any_line(d, type.shape), type.dtype);
  return d.emit("add", {line, any_scalar(d, type.dtype)});
}

ValueId in_any_order(Draft& d, std::string_view op, ValueId value, ValueId other, int chance) {
  return d.choices.percent(chance) ? d.emit(op, {other, value}) : d.emit(op, {value, other});
}

// The bound lies among the values, so that the result changes within the tile.
ValueId compared(Draft& d, ValueId value) {
  const Type type = d.type(value);
  const Draft::Facts facts = d.facts(value);
  const auto inside = [&] {
    const Int power = any_power(d);
    const Int within = facts.lo + (facts.hi - facts.lo) * d.choices.between(0, 8) / 8;
    return within / power * power + d.choices.pick({0, 0, 0, 1, -1});
  };
  const ValueId bound = d.choices.percent(25) ? any_operand(d, type) : d.integer(inside(), type.dtype);
  const std::string_view op = d.choices.pick({"lt", "le", "gt", "ge", "lt", "le", "gt", "ge", "eq", "ne"});
  return in_any_order(d, op, value, bound, 40);
}

ValueId store_densely(Draft& d, ValueId value) {
  const Type type = d.type(value);
  const ValueId base = d.buffer_parameter(type.dtype, {}, {.aligned = true});
  return d.emit("store", {d.emit("addptr", {base, distinct_index(d, type.shape, true)}), value});
}

// Narrow elements make long vectors.
ValueId any_input(Draft& d, DType dtype) {
  return d.buffer_parameter(dtype, fill_formula(d, dtype, Fill::Random), {.aligned = !d.choices.percent(10)});
}

ValueId moved_pointers(Draft& d, DType dtype, ValueId offsets) {
  const Shape shape = d.type(offsets).shape;
  const ValueId base = any_input(d, dtype);
  switch (d.choices.weighted({6, 2, 2, 1})) {
    case 0: return d.emit("addptr", {base, offsets});
    case 1: {
      const ValueId first = d.emit("addptr", {base, offsets});
      return d.emit("addptr", {first, any_operand(d, {d.choices.pick({I32, I32, I64}), shape})});
    }
    case 2: return d.emit("addptr", {d.emit("addptr", {base, offsets}), coordinate(d, shape, shape.size() - 1)});
    default: break;
  }
  const ValueId first = d.emit("addptr", {base, any_scalar(d, d.type(offsets).dtype)});
  return d.emit("addptr", {first, offsets});
}

// Returns an integer tile of the same shape that is wrong if a fact about the value is.
ValueId relying_on(Draft& d, ValueId value) {
  const Shape shape = d.type(value).shape;
  const DType dtype = d.choices.pick({I8, I16, I32});
  switch (d.choices.weighted({5, 3, 2})) {
    case 0: return d.emit("load", {moved_pointers(d, dtype, value)});
    case 1: {
      const ValueId mask = compared(d, value);
      const ValueId cells = d.emit("addptr", {any_input(d, dtype), row_major_index(d, shape)});
      return d.emit("load", {cells, mask, d.integer(7, dtype)});
    }
    default: break;
  }
  // The lowering computes an op only once for the elements that it takes to be equal.
  return convert_to(d, d.emit("xor", {value, d.integer(5, d.type(value).dtype)}), dtype);
}

ValueId next_in_chain(Draft& d, ValueId value, bool keeps_type);

ValueId arithmetic_on(Draft& d, ValueId value) {
  const Type type = d.type(value);
  const std::string_view op = d.choices.pick(
      {"add", "add", "sub", "sub", "mul", "div", "div", "rem", "rem", "shr", "shl", "min", "max", "and", "or", "xor"});
  if (op == "shr" || op == "shl") {
    const ValueId amount = d.choices.percent(70) ? d.integer(d.choices.between(0, 4), type.dtype)
                                                 : d.emit("and", {any_operand(d, type), d.integer(3, type.dtype)});
    return d.emit(op, {value, amount});
  }
  const bool scales = op == "mul" || op == "div" || op == "rem";
  const ValueId other = scales && d.choices.percent(60)
                            ? d.integer(d.choices.pick({2, 4, 8, 16, 1, 3, 6, 12, 24, -1, -4}), type.dtype)
                            : any_operand(d, type);
  return in_any_order(d, op, value, other, op == "div" || op == "rem" ? 10 : 45);
}

// Half of the time the values then cross an end of the new type, or of its twin with the other sign.
ValueId converted(Draft& d, ValueId value) {
  const DType from = d.type(value).dtype;
  const DType to = d.choices.pick(((kIntegers & d.target.arithmetic) - DTypeSet{from}).list());
  if (size_of(to) < size_of(from) && d.choices.percent(50)) {
    const Int end = Int{1} << (width_of(to) - d.choices.between(0, 1));
    value = d.emit("add", {value, d.integer(end - near_multiple(d), from)});
  }
  return d.emit("cast", {value}, cast_to(to));
}

// Its last axis stays long enough for a vector.
ValueId rearranged(Draft& d, ValueId value) {
  Shape shape = d.type(value).shape;
  if (shape.size() > 1 && d.choices.percent(50)) {
    Shape order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::rotate(order, order.begin() + 1);
    if (d.choices.percent(50)) std::swap(order[0], order[shape.size() - 2]);
    return d.emit("permute", {value}, {{"order", order}});
  }
  const std::int64_t count = count_of(shape);
  shape.assign(1 + d.choices.below(3), 1);
  while (count_of(shape) < count) shape[shape.back() < 4 ? shape.size() - 1 : d.choices.below(shape.size())] *= 2;
  return d.emit("reshape", {value}, {{"shape", shape}});
}

ValueId looked_up(Draft& d, ValueId value) {
  const Type type = d.type(value);
  const ValueId table = d.buffer_parameter(type.dtype, range_formula(d, type.dtype, 0, 100));
  Values operands{d.emit("addptr", {table, value})};
  if (d.choices.percent(50)) {
    operands.push_back(compared(d, convert_to(d, any_line(d, type.shape), type.dtype)));
    operands.push_back(any_operand(d, type));
  }
  return d.emit("load", operands);
}

// The facts of a carried value, and of the counter, must hold on every trip.
ValueId carried_around(Draft& d, ValueId value) {
  if (d.depth != 0) reject();
  const Type type = d.type(value);
  const std::int64_t start = d.choices.percent(65) ? d.choices.between(0, 3) : near_multiple(d);
  const std::int64_t step = d.choices.pick({1, 1, 2, 4, 6, 8, 16, -4});
  const std::int64_t reach = std::abs(step) * 4;
  const ValueId stop =
      step > 0 ? integer_parameter(d, start, start + reach) : integer_parameter(d, start - reach, start);
  const ValueId first = small_integer(d, start, start);
  const Values operands{first, stop, d.integer(step), value, broadcast(d, d.integer(0), type.shape)};
  const Values results = counted_loop(d, operands, any_loop_style(d, false), [&](const Values& params) {
    const ValueId counter = convert_to(d, params[0], type.dtype);
    const ValueId used = d.choices.percent(60) ? d.emit("add", {params[1], counter}) : params[1];
    const ValueId seen = convert_to(d, relying_on(d, used), I32);
    const ValueId total =
        d.emit("xor", {d.emit("shl", {d.emit("and", {params[2], d.integer(0xFFFFFF)}), d.integer(1)}), seen});
    return Values{next_in_chain(d, params[1], true), total};
  });
  store_densely(d, results[1]);
  return results[0];
}

ValueId next_in_chain(Draft& d, ValueId value, bool keeps_type) {
  const Type type = d.type(value);
  const auto other_side = [&] {
    return broadcast(d, d.choices.percent(50) ? arithmetic_on(d, value) : any_operand(d, type), type.shape);
  };
  return d.first_of(4, [&](int) {
    switch (d.choices.weighted({16, 3, 1, 1, 1, keeps_type ? 0 : 3, keeps_type ? 0 : 3, keeps_type ? 0 : 2})) {
      case 0: return arithmetic_on(d, value);
      case 1: {
        const ValueId tested = d.choices.percent(50) ? value : any_line(d, type.shape);
        const ValueId condition = d.choices.percent(25) ? any_mask(d, {}) : compared(d, tested);
        Values sides{value, other_side()};
        d.choices.shuffle(sides);
        return d.emit("where", {condition, sides[0], sides[1]});
      }
      case 2: {
        const ValueId flags = convert_to(d, compared(d, value), type.dtype);
        return d.emit("add", {d.emit("mul", {flags, d.integer(any_power(d), type.dtype)}), value});
      }
      case 3: return either(d, [&] { return Values{other_side()}; }, [&] { return Values{value}; })[0];
      case 4: return looked_up(d, value);
      case 5: return converted(d, value);
      case 6: return rearranged(d, value);
      default: return carried_around(d, value);
    }
  });
}

}  // namespace

ValueId rely_on_facts(Draft& d) {
  const Shape& shape = d.policy.shape;
  ValueId value = any_line(d, shape);
  // An op may come before the broadcast, or after it.
  if (d.choices.percent(30)) d.attempt([&] { value = next_in_chain(d, value, true); });
  value = broadcast(d, value, shape);
  if (d.choices.percent(d.policy.wide_index)) value = converted(d, value);
  for (std::int64_t left = d.choices.between(1, 4); left > 0; --left) {
    d.attempt([&] { value = next_in_chain(d, value, false); });
    if (left > 1 && !d.choices.percent(25)) continue;
    for (std::int64_t uses = left > 1 ? 1 : 2; uses > 0; --uses)
      d.attempt([&] { store_densely(d, d.first_of(3, [&](int) { return relying_on(d, value); })); });
  }
  return value;
}

}  // namespace tridiff
