// Index arithmetic and masks. Nothing guards an index, since that would hide it from the
// compiler's analysis; buffers are sized to fit instead.
#include <algorithm>
#include <numeric>

#include "fuzzers/generator/steps.h"

namespace tridiff {
namespace {

constexpr std::int64_t kLargestSpan = 1 << 15;

ValueId arange(Draft& d, std::int64_t size, std::int64_t start = 0) {
  return d.emit("arange", {}, {{"start", start}, {"shape", Shape{size}}});
}

ValueId scaled(Draft& d, ValueId index, std::int64_t stride) {
  if (stride == 1 && !d.choices.percent(d.policy.use_parameter / 4)) return index;
  return d.emit("mul", {index, small_integer(d, stride, stride)});
}

ValueId plus(Draft& d, std::optional<ValueId> sum, ValueId term) { return sum ? d.emit("add", {*sum, term}) : term; }

// A scalar that moves an index by about `size` at a time.
ValueId shift(Draft& d, std::int64_t size) {
  if (!d.counters.empty() && d.choices.percent(50)) return scaled(d, d.counters.back(), size);
  if (d.choices.percent(4)) return d.emit("num_programs", {}, {{"axis", d.choices.between(0, 2)}});
  if (!d.coordinates.empty() && d.choices.percent(40)) {
    const ValueId position = d.choices.pick(d.coordinates).make();
    return d.type(position).dtype == DType::I32 ? scaled(d, position, size) : small_integer(d, 0, size);
  }
  return small_integer(d, 0, std::max<std::int64_t>(size, 16));
}

// One more op on an index that spans about `size` values.
ValueId twist(Draft& d, ValueId index, std::int64_t size) {
  Choices& choices = d.choices;
  const std::int64_t power = std::int64_t{1} << choices.between(1, 5);
  const std::int64_t factor = choices.percent(70) ? power : choices.between(2, 12);
  const Shape shape = d.type(index).shape;
  switch (choices.weighted({6, 6, 2, 3, 5, 5, 2, 1, 2, 2, 1})) {
    case 0: return d.emit("add", {index, shift(d, size)});
    case 1: return d.emit("sub", {index, shift(d, size)});
    case 2: return d.emit("sub", {small_integer(d, size - 1, size - 1), index});
    case 3: return scaled(d, index, choices.pick({2, 3, 4, -1, -2}));
    case 4: return d.emit("div", {index, small_integer(d, factor, factor)});
    case 5: return d.emit("rem", {index, small_integer(d, factor, choices.percent(70) ? factor : factor + size)});
    case 6: {
      const std::string_view op = choices.pick({"and", "xor", "or"});
      return d.emit(op, {index, d.integer(choices.pick({power - 1, power, -power}))});
    }
    case 7: {
      const std::string_view op = choices.pick({"shr", "shl"});
      return d.emit(op, {index, d.integer(choices.between(1, 2))});
    }
    case 8: {
      const std::string_view op = choices.pick({"min", "max"});
      return d.emit(op, {index, small_integer(d, 0, size)});
    }
    case 9: {
      const std::string_view op = choices.pick({"add", "add", "sub"});
      return d.emit(op, {index, any_index(d, shape)});
    }
    default: break;
  }
  const ValueId condition = any_mask(d, shape);
  return d.emit("where", {condition, index, small_integer(d, 0, size)});
}

ValueId twisted(Draft& d, ValueId index, std::int64_t size, int chance) {
  for (int n = 0; n < 3 && d.choices.percent(chance); ++n) d.attempt([&] { index = twist(d, index, size); });
  return index;
}

// The same numbers as 0 to size - 1, in some order.
ValueId shuffled(Draft& d, ValueId index, std::int64_t size) {
  switch (d.choices.percent(d.policy.twist_index / 2) ? d.choices.below(3) : 3) {
    case 0: return d.emit("sub", {d.integer(size - 1), index});
    case 1: return d.emit("xor", {index, d.integer(d.choices.between(0, size - 1))});
    case 2: {
      const ValueId rotated = d.emit("add", {index, small_integer(d, 0, size)});
      return d.emit("rem", {rotated, d.integer(size)});
    }
    default: return index;
  }
}

// The axes from the one with the smallest stride on.
std::vector<std::size_t> memory_order(Draft& d, std::size_t rank, bool plain) {
  std::vector<std::size_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (!plain && d.choices.percent(25)) d.choices.shuffle(order);
  return order;
}

}  // namespace

ValueId integer_parameter(Draft& d, std::int64_t lo, std::int64_t hi) {
  // By class: neither, a multiple of 16, and 1.
  std::array<std::vector<std::int64_t>, 3> classes;
  for (std::int64_t value = lo; value <= hi; ++value)
    classes.at(value == 1 ? 2 : value % 16 == 0 ? 1 : 0).push_back(value);
  const auto weight = [&](std::size_t which, int full) { return classes.at(which).empty() ? 0 : full; };
  const int for_multiples = classes[1].size() > 1 || lo > 0 ? 6 : 1;
  const std::vector<std::int64_t>& values =
      classes.at(d.choices.weighted({weight(0, 6), weight(1, for_multiples), weight(2, 1)}));
  const std::uint64_t seed = d.choices.bits();
  return d.scalar_parameter(DType::I32,
                            [&](std::size_t set) { return wrap(DType::I32, values[mix(seed, set) % values.size()]); });
}

ValueId small_integer(Draft& d, std::int64_t lo, std::int64_t hi) {
  if (d.choices.percent(d.policy.use_parameter)) return integer_parameter(d, lo, hi);
  const std::int64_t value = d.choices.between(lo, hi);
  const std::int64_t round = value / 16 * 16;
  const std::int64_t chosen = round > 0 && round >= lo && d.choices.percent(50) ? round : value;
  return d.choices.percent(d.policy.implicit / 4) ? d.emit("constexpr", {}, {{"value", chosen}}) : d.integer(chosen);
}

ValueId add_axis(Draft& d, ValueId value, std::size_t axis) {
  Attrs attrs{{"axis", static_cast<std::int64_t>(axis)}};
  if (axis == 0 && d.choices.percent(d.policy.implicit / 2)) attrs.items["implicit"] = 1;
  return d.emit("expand_dims", {value}, attrs);
}

ValueId along(Draft& d, ValueId line, std::size_t rank, std::size_t axis) {
  for (std::size_t i = 0; i < rank; ++i) {
    if (i != axis) line = add_axis(d, line, i);
  }
  return line;
}

ValueId coordinate(Draft& d, const Shape& shape, std::size_t axis) {
  return along(d, arange(d, shape[axis]), shape.size(), axis);
}

ValueId any_index(Draft& d, const Shape& shape) {
  Choices& choices = d.choices;
  const int chance = d.policy.twist_index;
  if (shape.empty()) return twisted(d, shift(d, 1), 1, chance);
  if (choices.percent(chance / 5)) {
    const std::optional<ValueId> earlier = pick_value(d, {DType::I32}, true);
    if (earlier) return broadcast(d, fit_shape(d, *earlier, shape), shape);
  }
  std::optional<ValueId> index;
  std::int64_t stride = 1;
  for (const std::size_t axis : memory_order(d, shape.size(), false)) {
    const std::int64_t size = shape[axis];
    const ValueId line =
        arange(d, size, choices.percent(chance / 4) ? choices.pick({size, std::int64_t{1}, std::int64_t{16}}) : 0);
    const ValueId term = along(d, twisted(d, line, size, chance), shape.size(), axis);
    // Without its stride an axis slides a window over the others.
    index = plus(d, index, choices.percent(chance / 4) ? term : scaled(d, term, stride));
    stride = stride * size + (choices.percent(15) ? choices.pick({1, 3, 16}) : 0);
  }
  if ((!d.coordinates.empty() && choices.percent(70)))
    index = plus(d, index, shift(d, std::min<std::int64_t>(stride, 512)));
  return twisted(d, *index, count_of(shape), shape.size() > 1 ? chance / 3 : 0);
}

ValueId distinct_index(Draft& d, const Shape& shape, bool plain) {
  std::optional<ValueId> index;
  std::int64_t stride = !plain && d.choices.percent(d.policy.twist_index / 6) ? d.choices.between(2, 3) : 1;
  const auto extend = [&](ValueId position, std::int64_t count) {
    const bool backwards = !plain && index && d.choices.percent(d.policy.twist_index / 8);
    const ValueId term = scaled(d, position, stride);
    index = backwards ? d.emit("sub", {*index, term}) : plus(d, index, term);
    stride = stride * count + (!plain && d.choices.percent(15) ? d.choices.pick({1, 3, 16}) : 0);
    if (stride > kLargestSpan) reject();
  };
  for (const std::size_t axis : memory_order(d, shape.size(), plain)) {
    const ValueId position = coordinate(d, shape, axis);
    extend(plain ? position : shuffled(d, position, shape[axis]), shape[axis]);
  }
  for (const Draft::Coordinate& outer : std::vector(d.coordinates)) extend(outer.make(), outer.count);
  return index ? *index : d.integer(0);
}

ValueId row_major_index(Draft& d, const Shape& shape) {
  std::vector<Draft::Coordinate> outer = std::exchange(d.coordinates, {});
  const ValueId index = distinct_index(d, shape, true);
  d.coordinates = std::move(outer);
  return index;
}

ValueId any_mask(Draft& d, const Shape& shape) {
  Choices& choices = d.choices;
  if (choices.percent(20)) {
    if (const std::optional<ValueId> earlier = pick_value(d, kBool, true)) return fit_shape(d, *earlier, shape);
  }
  if (shape.empty() || choices.percent(5)) {
    const std::string_view op = choices.pick({"lt", "ge", "ne", "eq"});
    const ValueId left = !d.coordinates.empty() && choices.percent(70) ? choices.pick(d.coordinates).make()
                                                                       : integer_parameter(d, -2, 4);
    return d.emit(op, {left, small_integer(d, 0, 2)});
  }
  std::optional<ValueId> mask;
  const std::size_t always = choices.below(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != always && !choices.percent(40)) continue;
    const ValueId position = twisted(d, coordinate(d, shape, axis), shape[axis], d.policy.twist_index / 2);
    // Most bounds are next to the end of the tile.
    const Draft::Facts facts = d.facts(position);
    const auto end = static_cast<std::int64_t>(facts.hi) + 1;
    const std::int64_t from = choices.percent(50) ? end - 2 : std::max(static_cast<std::int64_t>(facts.lo), end - 4096);
    const std::string_view op = choices.pick({"lt", "lt", "lt", "lt", "le", "ge", "gt", "ne"});
    const ValueId bound = d.emit(op, {position, small_integer(d, from, end + 1)});
    mask = mask ? d.emit(choices.percent(10) ? "or" : "and", {*mask, bound}) : bound;
  }
  return *mask;
}

}  // namespace tridiff
