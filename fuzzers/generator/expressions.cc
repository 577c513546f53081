// Values computed from other values. Ops are taken from their declarations, so a new elementwise op
// or fold needs nothing here.
#include <algorithm>
#include <numeric>

#include "fuzzers/generator/steps.h"
#include "kernel/ops/casts.h"
#include "kernel/ops/elementwise.h"

namespace tridiff {
namespace {

ValueId cast_by(Draft& d, ValueId value, const Conversion& conversion) {
  if (conversion.rounding == Rounding::NearestEven) return d.emit("cast", {value}, cast_to(conversion.to));
  return d.emit("cast", {value}, {{"to", std::string(name_of(conversion.to))}, {"rounding", "rtz"}});
}

ValueId any_scalar_parameter(Draft& d, DType dtype) {
  if (dtype == DType::I32) return integer_parameter(d, -40, 40);
  const std::uint64_t seed = d.choices.bits();
  if (dtype == DType::F32) {
    const Fill fill = any_fill(d);
    return d.scalar_parameter(dtype, [&](std::size_t set) { return draw_value(dtype, fill, mix(seed, set)); });
  }
  // Odd and beyond 32 bits, so that every input set is in the same class.
  return d.scalar_parameter(
      dtype, [&](std::size_t set) { return wrap(dtype, Int{(mix(seed, set) >> 24) | (Bits{1} << 33) | 1}); });
}

// An operand that keeps most ops defined: 1 to 8 for integers.
ValueId tame_partner(Draft& d, DType dtype, const Shape& shape) {
  if (!kIntegers.has(dtype) || d.choices.percent(50))
    return d.constant(dtype, value_of(dtype, d.choices.between(1, 7)));
  const ValueId any = partner(d, dtype, shape);
  const ValueId low = d.emit("and", {any, d.integer(d.choices.pick({6, 3}), dtype)});
  return d.emit(d.choices.percent(50) ? "or" : "add", {low, d.integer(1, dtype)});
}

ValueId fold_along(Draft& d, ValueId value, const Op& op, std::size_t axis, bool option) {
  Attrs attrs{{"axis", static_cast<std::int64_t>(axis)}};
  if (option) attrs.items[op.family == Family::Scan ? "reverse" : "keep_dims"] = 1;
  return d.emit(op.name, {value}, attrs);
}

// The interpreter runs a combiner of ours once an element, so those are for small tiles.
bool is_cheap(Draft& d, const Op& op, ValueId value) {
  return is_op<"sum", "cumsum", "cumprod", "argmin", "argmax", "reduce_min", "reduce_max">(&op) ||
         count_of(d.type(value).shape) * count_of({d.policy.grid.begin(), d.policy.grid.end()}) <= 256 ||
         d.choices.percent(10);
}

}  // namespace

Shape any_shape(Draft& d) {
  Shape shape = d.policy.shape;
  const std::size_t axis = d.choices.below(shape.size());
  switch (d.choices.weighted({14, 3, 2, 1})) {
    case 0: break;
    case 1: shape[axis] = 1; break;
    case 2: shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis)); break;
    default: d.choices.shuffle(shape);
  }
  return shape;
}

std::optional<ValueId> pick_value(Draft& d, DTypeSet types, bool steady) {
  std::vector<ValueId> values;
  std::vector<int> weights;
  for (const ValueId id : d.pool) {
    if (!d.type(id).is(types) || (steady && !d.facts(id).is_steady())) continue;
    values.push_back(id);
    weights.push_back(static_cast<int>(values.size()) * (d.facts(id).uses == 0 ? 6 : 1));
  }
  if (values.empty()) return {};
  return values[d.choices.weighted(weights)];
}

ValueId any_value(Draft& d, DTypeSet types) {
  if (const std::optional<ValueId> value = pick_value(d, types)) return *value;
  std::vector<DType> candidates = d.policy.types;
  std::erase_if(candidates, [&](DType dtype) { return !types.has(dtype); });
  if ((types & d.target.types).empty()) reject();
  const DType dtype = d.choices.pick(candidates.empty() ? (types & d.target.types).list() : candidates);
  const Shape shape = any_shape(d);
  return load(d, dtype, shape, any_fill(d));
}

ValueId broadcast(Draft& d, ValueId value, const Shape& shape) {
  return d.type(value).shape == shape ? value : d.emit("broadcast", {value}, {{"shape", shape}});
}

ValueId fit_shape(Draft& d, ValueId value, const Shape& shape) {
  const Type type = d.type(value);
  if (broadcasts_to(type.shape, shape)) return value;
  if (type.shape.size() < shape.size()) {
    // Each axis goes to the next one of the same size.
    std::vector<std::size_t> added;
    std::size_t placed = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (placed < type.shape.size() && (type.shape[placed] == shape[axis] || type.shape[placed] == 1)) {
        ++placed;
      } else {
        added.push_back(axis);
      }
    }
    if (placed == type.shape.size()) {
      for (const std::size_t axis : added) value = add_axis(d, value, axis);
      return value;
    }
  }
  if (!shape.empty() && count_of(type.shape) == count_of(shape)) return d.emit("reshape", {value}, {{"shape", shape}});
  // Reduce the first axis that is in the way.
  const auto axis = static_cast<std::size_t>(std::ranges::mismatch(type.shape, shape).in1 - type.shape.begin());
  const ValueId smaller = d.first_of(3, [&](int) {
    const Op& op = pick_op(d, type.dtype, [](const Op& each) { return each.family == Family::Reduction; });
    if (!is_cheap(d, op, value)) reject();
    return fold_along(d, value, op, std::min(axis, type.shape.size() - 1), false);
  });
  return fit_shape(d, smaller, shape);
}

ValueId convert_to(Draft& d, ValueId value, DType dtype) {
  const DType from = d.type(value).dtype;
  if (from == dtype) return value;
  if (!d.target.offers({from, dtype})) value = d.emit("cast", {value}, cast_to(DType::F32));
  Attrs attrs = cast_to(dtype);
  if (d.choices.percent(d.policy.implicit)) attrs.items["implicit"] = 1;
  if (!is_float(from) || !kIntegers.has(dtype)) return d.emit("cast", {value}, attrs);
  return d.first_of(2, [&](int tried) {
    if (tried == 0) return d.emit("cast", {value}, attrs);
    // Only floats that fit have a defined integer.
    const DType source = d.type(value).dtype;
    const ValueId size = is_signed(dtype) ? d.emit("fabs", {value}) : value;
    ValueId fits = d.emit(
        "lt", {size, d.constant(source, encode(source, static_cast<double>(max_int(dtype)), Rounding::TowardZero))});
    if (!is_signed(dtype))
      fits = d.emit("and", {fits, d.emit("gt", {value, d.constant(source, value_of(source, -1))})});
    return d.emit("cast", {d.emit("where", {fits, value, d.constant(source, 0)})}, cast_to(dtype));
  });
}

ValueId fit_type(Draft& d, ValueId value, const Type& type) {
  return broadcast(d, convert_to(d, fit_shape(d, value, type.shape), type.dtype), type.shape);
}

ValueId partner(Draft& d, DType dtype, const Shape& shape) {
  const bool is_argument_type = DTypeSet{DType::I32, DType::I64, DType::F32}.has(dtype);
  const std::size_t kind = d.choices.weighted({5, 9, 3, 3, is_argument_type ? 1 : 0});
  if (kind == 4) return any_scalar_parameter(d, dtype);
  const Fill fill = any_fill(d);
  if (kind == 0) return d.constant(dtype, draw_value(dtype, fill, d.choices.bits()));
  const std::optional<ValueId> earlier =
      kind == 3 ? std::nullopt : pick_value(d, kind == 1 ? DTypeSet{dtype} : kAllTypes);
  if (earlier) return convert_to(d, fit_shape(d, *earlier, shape), dtype);
  Shape own = shape;
  if (!own.empty() && d.choices.percent(25)) own[d.choices.below(own.size())] = 1;
  if (!d.choices.percent(d.policy.implicit / 2)) return load(d, dtype, own, fill);
  const DType other = d.choices.pick((kBool | kIntegers | (is_float(dtype) ? kStandardFloats : DTypeSet())).list());
  return convert_to(d, load(d, other, own, fill), dtype);
}

const Op& pick_op(Draft& d, DType dtype, bool (*wanted)(const Op&)) {
  std::vector<const Op*> ops;
  for (const std::span<const Op* const> from : {std::span<const Op* const>(d.policy.ops), all_ops()}) {
    std::ranges::copy_if(from, std::back_inserter(ops),
                         [&](const Op* op) { return op->types.has(dtype) && wanted(*op); });
    // Earlier ops are the more common ones.
    if (ops.empty()) continue;
    const std::size_t drawn = d.choices.below(ops.size());
    return *ops[d.choices.percent(30) ? d.choices.below(drawn + 1) : drawn];
  }
  reject();
}

ValueId apply(Draft& d, const Op& op, const std::vector<ValueId>& operands) {
  const Type type = d.type(operands[0]);
  // A smaller tile may meet the main one, as a row or a column does.
  const Shape shape = broadcasts_to(type.shape, d.policy.shape) && d.choices.percent(60) ? d.policy.shape : type.shape;
  const Elementwise& rule = *op.elementwise;
  return d.first_of(rule.arity > operands.size() ? 3 : 1, [&](int tried) {
    std::vector<ValueId> all = operands;
    while (all.size() < rule.arity)
      all.push_back(tried == 0 ? partner(d, type.dtype, shape) : tame_partner(d, type.dtype, shape));
    if (tried == 0 && d.choices.percent(30)) d.choices.shuffle(all);
    // Inside a loop a later trip may overflow, and by then it is too late to opt out.
    const bool wraps = !rule.wrapping.empty() && !d.counters.empty() && d.choices.percent(40);
    return d.first_of(rule.wrapping.empty() ? 1 : 2, [&](int overflowed) {
      return d.emit(op.name, all, wraps || overflowed != 0 ? Attrs{{"wrap", 1}} : Attrs{});
    });
  });
}

ValueId elementwise(Draft& d) {
  const ValueId first = any_value(d, d.target.arithmetic);
  return apply(d, pick_op(d, d.type(first).dtype, [](const Op& op) { return op.family == Family::Arithmetic; }),
               {first});
}

ValueId select(Draft& d) {
  const ValueId first = any_value(d, kAllTypes);
  const Type type = d.type(first);
  const ValueId condition =
      d.choices.percent(35) || !d.target.arithmetic.has(type.dtype)
          ? any_mask(d, type.shape)
          : apply(d, pick_op(d, type.dtype, [](const Op& op) { return op.family == Family::Compare; }), {first});
  if (d.choices.percent(25)) return condition;
  std::vector<ValueId> choices{first, partner(d, type.dtype, type.shape)};
  d.choices.shuffle(choices);
  return d.emit("where", {condition, choices[0], choices[1]});
}

ValueId cast(Draft& d) {
  const ValueId value = any_value(d, kAllTypes);
  const DType from = d.type(value).dtype;
  const DType to = d.choices.pick(d.choices.percent(70) ? d.policy.types : d.target.types.list());
  if (to == from) reject();
  if (!d.target.offers({from, to, Rounding::TowardZero}) || !d.choices.percent(30)) return convert_to(d, value, to);
  return cast_by(d, value, {from, to, Rounding::TowardZero});
}

ValueId convert_fp8(Draft& d) {
  const DType fp8 = d.policy.types.front();
  std::vector<Conversion> conversions = d.target.special_conversions;
  std::erase_if(conversions, [&](const Conversion& each) { return each.from != fp8 && each.to != fp8; });
  if (conversions.empty()) reject();
  const Conversion conversion = d.choices.pick(conversions);
  const std::optional<ValueId> earlier = d.choices.percent(40) ? pick_value(d, {conversion.from}) : std::nullopt;
  const Shape shape = any_shape(d);
  const ValueId value =
      earlier ? *earlier : load(d, conversion.from, shape, d.choices.percent(25) ? Fill::Random : Fill::Edges);
  return cast_by(d, value, conversion);
}

ValueId bitcast(Draft& d) {
  const ValueId value = any_value(d, kAllTypes - kBool);
  const DType from = d.type(value).dtype;
  std::vector<DType> others = d.target.types.list();
  std::erase_if(others, [&](DType to) { return to == from || width_of(to) != width_of(from); });
  if (others.empty()) reject();
  return d.emit("bitcast", {value}, cast_to(d.choices.pick(others)));
}

ValueId reshape(Draft& d) {
  const ValueId value = any_value(d, kAllTypes);
  Shape shape = d.type(value).shape;
  const std::size_t kind =
      d.choices.weighted({2, shape.empty() ? 0 : 3, shape.size() > 1 ? 5 : 0, shape.size() < 3 ? 1 : 0});
  if (kind == 0) return broadcast(d, fit_shape(d, value, d.policy.shape), d.policy.shape);
  if (kind == 3) return d.emit("expand_dims", {value}, {{"axis", d.choices.between(0, std::ssize(shape))}});
  if (kind == 2) {
    Shape order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    d.choices.shuffle(order);
    if (std::ranges::is_sorted(order)) std::ranges::reverse(order);
    return d.emit("permute", {value}, {{"order", order}});
  }
  const std::int64_t count = count_of(shape);
  shape.assign(1 + d.choices.below(3), 1);
  while (count_of(shape) < count) shape[d.choices.below(shape.size())] *= 2;
  return d.emit("reshape", {value}, {{"shape", shape}});
}

ValueId fold(Draft& d) {
  const ValueId picked = any_value(d, d.target.arithmetic);
  const Type type = d.type(picked);
  const Op& op = pick_op(
      d, type.dtype, [](const Op& each) { return each.family == Family::Reduction || each.family == Family::Scan; });
  // Where a sum of the picked value would round or overflow, one of small numbers does not.
  return d.first_of(2, [&](int tried) {
    const ValueId value = tried == 0 ? picked : load(d, type.dtype, any_shape(d), Fill::Small);
    const std::size_t rank = d.type(value).shape.size();
    if (rank == 0 || !is_cheap(d, op, value)) reject();
    const std::size_t axis = d.choices.below(rank);
    return fold_along(d, value, op, axis, d.choices.percent(30));
  });
}

}  // namespace tridiff
