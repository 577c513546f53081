// Steps that move, rank, count and combine the elements along an axis.
#include <algorithm>
#include <bit>

#include "fuzzers/generator/steps.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

using Values = std::vector<ValueId>;

std::int64_t power_up_to(Draft& d, std::int64_t most) {
  return std::int64_t{1} << d.choices.between(0, std::countr_zero(std::bit_floor(static_cast<std::uint64_t>(most))));
}

Values emit_all(Draft& d, std::string_view op, Values operands, Attrs attrs = {}) {
  return d.emit({&op_named(op), std::move(operands), std::move(attrs)});
}

ValueId any_tile(Draft& d, DTypeSet types) {
  const ValueId value = any_value(d, types);
  return d.type(value).is_scalar() ? broadcast(d, value, d.policy.shape) : value;
}

ValueId as_line(Draft& d, ValueId value) {
  const Shape shape = d.type(value).shape;
  if (shape.size() == 1) return value;
  Attrs attrs{{"shape", Shape{count_of(shape)}}};
  if (d.choices.percent(50) && !d.target.missing.contains("ravel.can_reorder")) attrs.items["ravel"] = 1;
  return d.emit("reshape", {value}, attrs);
}

// Integers from 0 to `size` - 1, a power of two: loaded, or computed.
ValueId below(Draft& d, DType dtype, const Shape& shape, std::int64_t size) {
  if (!fits(dtype, size - 1)) reject();
  if (d.choices.percent(60)) return load_plainly(d, dtype, shape, range_formula(d, dtype, 0, size - 1));
  const ValueId index = broadcast(d, any_index(d, shape), shape);
  return convert_to(d, d.emit("and", {index, d.integer(size - 1)}), dtype);
}

DType any_integer_type(Draft& d) { return d.choices.percent(55) ? DType::I32 : d.choices.pick(kIntegers.list()); }

// The source and the index differ in length as often as not, either way.
ValueId gather(Draft& d, ValueId source) {
  const Type type = d.type(source);
  const std::size_t axis = d.choices.below(type.shape.size());
  Shape other = type.shape;
  if (d.choices.percent(70)) other[axis] = power_up_to(d, d.policy.max_elements / count_of(other) * other[axis]);
  const bool looks_up = other[axis] < type.shape[axis] && d.choices.percent(70);
  if (looks_up) source = load(d, type.dtype, other, any_fill(d));
  const DType index_type = any_integer_type(d);
  const ValueId index = below(d, index_type, looks_up ? type.shape : other, d.type(source).shape[axis]);
  return d.emit("gather", {source, index}, {{"axis", static_cast<std::int64_t>(axis)}});
}

Values split(Draft& d, ValueId value) {
  Shape shape = d.type(value).shape;
  if (shape.back() == 1) reject();
  if (shape.back() != 2) {
    shape.back() /= 2;
    shape.push_back(2);
    value = d.emit("reshape", {value}, {{"shape", shape}});
  }
  return emit_all(d, "split", {value});
}

// A sorting network takes long to compile, so the lines are short.
ValueId sort(Draft& d) {
  constexpr DTypeSet kSortable = kIntegers | kStandardFloats;
  const Shape shape{power_up_to(d, std::clamp<std::int64_t>(d.policy.max_elements / 16, 1, 16)), 2 * power_up_to(d, 8)};
  const Attrs direction = d.choices.percent(50) ? Attrs{{"descending", 1}} : Attrs{};
  const std::size_t kind = d.choices.weighted({3, 2, 1});
  if (kind == 2) {
    const ValueId peak = small_integer(d, 0, shape[1]);
    const ValueId distance = d.emit("abs", {d.emit("sub", {coordinate(d, shape, 1), peak})});
    return d.emit("bitonic_merge", {d.emit("add", {distance, coordinate(d, shape, 0)})}, direction);
  }
  ValueId value = any_tile(d, kSortable);
  const Type type = d.type(value);
  if (type.shape.back() > 16 || count_of(type.shape) > 256 || !d.facts(value).exact)
    value = load(d, type.dtype, shape, d.choices.pick({Fill::Small, Fill::Ordinary}));
  if (kind == 0) return d.emit("sort", {value}, direction);
  Attrs attrs{{"k", power_up_to(d, d.type(value).shape.back())}};
  if (!d.target.missing.contains("topk.descending") && d.choices.percent(40)) attrs.items["smallest"] = 1;
  return d.emit("topk", {value}, attrs);
}

ValueId histogram(Draft& d) {
  const std::int64_t bins = power_up_to(d, std::min<std::int64_t>(d.policy.max_elements, 512));
  const Shape shape{power_up_to(d, d.policy.max_elements)};
  const DType dtype = any_integer_type(d);
  Values operands{below(d, dtype, shape, bins)};
  if (d.choices.percent(d.policy.mask)) operands.push_back(broadcast(d, any_mask(d, shape), shape));
  return d.emit("histogram", operands, {{"shape", Shape{bins}}});
}

std::string any_combiner(Draft& d, DType dtype) {
  if (dtype == DType::I1) return d.choices.pick({"and", "or", "xor"});
  return d.choices.pick({"add", "add", "mul", "min", "max", "and", "or", "xor"});
}

// The interpreter calls a combiner once an element, so most of these tiles are small.
ValueId combinable(Draft& d) {
  const ValueId value = any_tile(d, kIntegers | kBool);
  if (count_of(d.type(value).shape) > 512 && d.choices.percent(70)) reject();
  return value;
}

// Of small whole numbers, which are exact in any order. Some operands may be integers, so that widths are mixed.
Values combine_floats(Draft& d) {
  const Shape shape = any_shape(d);
  if (shape.empty() || (count_of(shape) > 512 && d.choices.percent(70))) reject();
  const auto any_float = [&] { return d.choices.pick({DType::F16, DType::F32, DType::F32, DType::F64}); };
  const auto numbers = [&](DType dtype, std::int64_t most) {
    return load_plainly(d, dtype, shape, range_formula(d, dtype, -most, most));
  };
  const DType dtype = any_float();
  const bool scans = d.choices.percent(60);
  Values operands;
  std::vector<std::string_view> combiners;
  const std::size_t kind = d.choices.weighted({2, scans ? 2 : 0, scans ? 1 : 0});
  if (kind == 1) {
    operands = {numbers(dtype, 1), numbers(dtype, 3)};
    combiners = {"fmul", "flinear"};
  } else if (kind == 2) {
    operands = {convert_to(d, below(d, DType::I32, shape, 2), DType::I1), numbers(dtype, 3)};
    combiners = {"or", "fsegments"};
  }
  while (operands.size() < 2 || (operands.size() < 4 && d.choices.percent(30))) {
    const bool is_integer = !operands.empty() && d.choices.percent(35);
    operands.push_back(numbers(is_integer ? d.choices.pick({DType::I8, DType::I32, DType::I64}) : any_float(), 3));
    combiners.emplace_back(is_integer ? d.choices.pick({"add", "xor", "max"})
                                      : d.choices.pick({"fadd", "fadd", "fmin", "fmax"}));
  }
  Attrs attrs{{"axis", d.choices.between(0, std::ssize(shape) - 1)},
              {"combine", fmt::format("{}", fmt::join(combiners, ","))}};
  if (d.choices.percent(30)) attrs.items[scans ? "reverse" : "keep_dims"] = 1;
  return emit_all(d, scans ? "associative_scan" : "reduce", operands, attrs);
}

Values combine(Draft& d) {
  Values operands{combinable(d)};
  const Type first = d.type(operands[0]);
  const auto another = [&](DType dtype) { return broadcast(d, partner(d, dtype, first.shape), first.shape); };
  const bool scans = d.choices.percent(50);
  std::string combiners = any_combiner(d, first.dtype);
  const std::size_t kind = d.choices.weighted({2, 4, scans ? 2 : 0, scans ? 3 : 0});
  for (std::int64_t n = kind == 1 ? d.choices.between(1, 2) : 0; n > 0; --n) {
    const DType dtype = any_integer_type(d);
    operands.push_back(another(dtype));
    combiners += "," + any_combiner(d, dtype);
  }
  if (kind == 2) {
    operands.push_back(another(first.dtype));
    combiners = "mul,linear";
  }
  if (kind == 3) {
    const bool sums = d.choices.percent(50);
    if (!sums) operands[0] = another(d.choices.pick(d.policy.types));
    operands.insert(operands.begin(), convert_to(d, below(d, DType::I32, first.shape, 2), DType::I1));
    combiners = sums ? "or,segments" : "or,latest";
  }
  Attrs attrs{{"axis", d.choices.between(0, std::ssize(first.shape) - 1)}, {"combine", combiners}};
  if (d.choices.percent(30)) attrs.items[scans ? "reverse" : "keep_dims"] = 1;
  return emit_all(d, scans ? "associative_scan" : "reduce", operands, attrs);
}

ValueId reduce_all(Draft& d) {
  Values operands{combinable(d)};
  const DType dtype = d.type(operands[0]).dtype;
  Attrs attrs{{"combine", any_combiner(d, dtype)}};
  const std::size_t kind = d.choices.below(3);
  if (kind == 1) attrs.items["view"] = 1;
  if (kind == 2) {
    operands[0] = as_line(d, operands[0]);
    const Shape shape = d.type(operands[0]).shape;
    operands.push_back(broadcast(d, partner(d, dtype, shape), shape));
  }
  return d.emit("reduce_all", operands, attrs);
}

}  // namespace

Values move_elements(Draft& d) {
  const std::size_t kind = d.choices.weighted({3, 2, 3, 2, 6, 1, 1, 1, d.target.missing.contains("cat.dim") ? 0 : 2});
  const ValueId value = kind == 0 ? any_value(d, kAllTypes) : any_tile(d, kAllTypes);
  const Type type = d.type(value);
  switch (kind) {
    case 0:
    case 1: return emit_all(d, kind == 0 ? "join" : "interleave", {value, partner(d, type.dtype, type.shape)});
    case 2: return split(d, value);
    case 3:
      // Triton flips in a step for each bit of the length.
      if (count_of(type.shape) > 1024) reject();
      return emit_all(d, "flip", {value}, {{"axis", d.choices.between(0, std::ssize(type.shape) - 1)}});
    case 4: return {gather(d, value)};
    case 5: return emit_all(d, "broadcast_both", {value, partner(d, d.choices.pick(d.policy.types), type.shape)});
    case 6: return {as_line(d, value)};
    case 7: return emit_all(d, "zeros_like", {value});
    default: {
      const ValueId other = broadcast(d, partner(d, type.dtype, type.shape), type.shape);
      return emit_all(d, "cat", {value, other}, {{"axis", d.choices.between(0, std::ssize(type.shape) - 1)}});
    }
  }
}

Values order_elements(Draft& d) {
  switch (d.choices.weighted({2, 3, 6, 3, 1})) {
    case 0: return {sort(d)};
    case 1: return {histogram(d)};
    case 2: return combine(d);
    case 3: return combine_floats(d);
    default: return {reduce_all(d)};
  }
}

}  // namespace tridiff
