// Loads and stores.
#include "fuzzers/generator/steps.h"
#include "fuzzers/generator/tensors.h"
#include "kernel/ops/casts.h"

namespace tridiff {
namespace {

// Offsets that cross 2^31 or 2^32, in a sparse buffer.
ValueId far_pointers(Draft& d, DType dtype, Formula formula, ValueId index) {
  const bool longer = size_of(dtype) <= 2 && d.choices.percent(50);
  const std::int64_t edge = std::int64_t{1} << (longer ? 32 : 31);
  const std::int64_t start = edge - d.choices.pick({1, 16, 32, 100});
  const ValueId base = d.buffer_parameter(dtype, std::move(formula), {.origin = edge});
  const auto widened = [&](DType to) { return d.emit("cast", {index}, cast_to(to)); };
  switch (d.choices.weighted({3, 3, longer ? 0 : 2, longer ? 0 : 2})) {
    case 0: return d.emit("addptr", {base, d.emit("add", {widened(DType::I64), d.integer(start, DType::I64)})});
    case 1: {
      const ValueId shift = d.scalar_parameter(DType::I64, [&](std::size_t) { return static_cast<Bits>(start); });
      return d.emit("addptr", {d.emit("addptr", {base, shift}), index});
    }
    case 2: return d.emit("addptr", {base, d.emit("add", {widened(DType::U32), d.integer(start, DType::U32)})});
    default: break;
  }
  // Two steps that each fit an int32.
  const ValueId first = d.emit("add", {index, d.integer(edge / 2)});
  const ValueId halfway = d.emit("addptr", {base, first});
  return d.emit("addptr", {halfway, small_integer(d, start - edge / 2, start - edge / 2)});
}

// Pointers to `dtype` into a buffer of another type.
ValueId cast_pointers(Draft& d, DType dtype, std::optional<Fill> fill, ValueId index) {
  std::vector<DType> others = (d.target.types - kBool - DTypeSet{dtype}).list();
  std::erase_if(others, [&](DType other) { return !fill && size_of(other) > size_of(dtype); });
  if (others.empty()) reject();
  const DType held = d.choices.pick(others);
  const ValueId base = d.buffer_parameter(held, fill ? fill_formula(d, held, *fill) : Formula(), {.aligned = true});
  const Attrs to = cast_to(dtype);
  const auto times = [&](int factor) { return factor == 1 ? index : d.emit("mul", {index, d.integer(factor)}); };
  switch (d.choices.weighted({3, 2, size_of(held) <= size_of(dtype) ? 3 : 0})) {
    case 0: return d.emit("addptr", {d.emit("cast_pointer", {base}, to), index});
    case 1: return d.emit("cast_pointer", {base, times(size_of(dtype))}, to);
    default: return d.emit("cast_pointer", {d.emit("addptr", {base, times(size_of(dtype) / size_of(held))})}, to);
  }
}

// Into a new buffer, which is an input if it has a fill.
ValueId any_pointers(Draft& d, DType dtype, std::optional<Fill> fill, ValueId index) {
  if (dtype != DType::I1 && fill != Fill::Small && d.choices.percent(d.policy.cast_pointers))
    return cast_pointers(d, dtype, fill, index);
  Formula formula = fill ? fill_formula(d, dtype, *fill) : Formula();
  if (size_of(dtype) <= 4 && d.choices.percent(d.policy.far)) return far_pointers(d, dtype, std::move(formula), index);
  return pointers(d, d.buffer_parameter(dtype, std::move(formula)), index);
}

// Random bits for each cell of a buffer, in each input set.
class RandomCells {
 public:
  // Buffers are shifted by different amounts, so that each set pairs other elements.
  explicit RandomCells(Draft& d) : seed_(d.choices.bits()), shift_(d.policy.overlaps_sets ? 1 + 2 * (seed_ % 16) : 0) {}

  std::uint64_t operator()(std::size_t set, std::int64_t index) const {
    return mix(shift_ == 0 ? seed_ + set : seed_, static_cast<std::uint64_t>(index) + set * shift_);
  }

 private:
  std::uint64_t seed_;
  std::uint64_t shift_;
};

}  // namespace

Formula fill_formula(Draft& d, DType dtype, Fill fill) {
  return [dtype, fill, random = RandomCells(d)](std::size_t set, std::int64_t index) {
    return draw_value(dtype, fill, random(set, index));
  };
}

Formula range_formula(Draft& d, DType dtype, std::int64_t lo, std::int64_t hi) {
  return [=, random = RandomCells(d)](std::size_t set, std::int64_t index) {
    return value_of(dtype,
                    lo + static_cast<std::int64_t>(random(set, index) % static_cast<std::uint64_t>(hi - lo + 1)));
  };
}

Formula wide_formula(Draft& d, DType dtype, int spare_bits) {
  const int own = is_float(dtype) ? format_of(dtype).fraction + 1 : width_of(dtype) - 1;
  const std::int64_t most = (std::int64_t{1} << std::min(own, 24 - spare_bits)) - 1;
  return range_formula(d, dtype, kUnsigned.has(dtype) ? 0 : -most, most);
}

Fill any_fill(Draft& d) { return static_cast<Fill>(d.choices.weighted(d.policy.fills)); }

Attrs any_caching(Draft& d, bool stores, bool may_be_atomic) {
  if (!d.choices.percent(d.policy.caching)) return {};
  if (may_be_atomic && !d.target.missing.contains(stores ? "atomic_store" : "atomic_load") && d.choices.percent(50))
    return {{"sem", d.choices.pick({"relaxed", stores ? "release" : "acquire"})}};
  switch (d.choices.weighted({3, 3, stores ? 0 : 1})) {
    case 0:
      return {{"cache_modifier",
               stores ? d.choices.pick({".wb", ".cg", ".cs", ".wt"}) : d.choices.pick({".ca", ".cg", ".cv"})}};
    case 1: return {{"eviction_policy", d.choices.pick({"evict_first", "evict_last"})}};
    default: return {{"volatile", 1}};
  }
}

ValueId pointers(Draft& d, ValueId base, ValueId index) {
  index = hinted(d, index);
  if (d.choices.percent(d.policy.wide_index)) {
    // Inside a loop the facts cover only the first trip.
    const Draft::Facts facts = d.facts(index);
    const DType to = d.choices.pick({DType::I64, DType::I64, DType::I64, DType::U32, DType::I16, DType::U8});
    if (to == DType::I64 || (d.counters.empty() && fits(to, facts.lo) && fits(to, facts.hi))) {
      index = d.emit("cast", {index}, cast_to(to));
    }
  }
  if (d.choices.percent(10)) base = d.emit("addptr", {base, d.integer(d.choices.pick({1, 4, 16, -16}))});
  return d.emit("addptr", {base, index});
}

ValueId load(Draft& d, DType dtype, const Shape& shape, Fill fill) {
  if (!shape.empty() && d.choices.percent(d.policy.windows / 2))
    return load_tile(d, dtype, shape, fill_formula(d, dtype, fill));
  std::vector<ValueId> operands{any_pointers(d, dtype, fill, any_index(d, shape))};
  if (d.choices.percent(d.policy.mask)) {
    operands.push_back(any_mask(d, shape));
    operands.push_back(d.choices.percent(45) ? partner(d, dtype, shape)
                                             : d.constant(dtype, draw_value(dtype, Fill::Small, d.choices.bits())));
  }
  return d.emit("load", operands, any_caching(d, false, operands.size() < 3));
}

ValueId load_plainly(Draft& d, DType dtype, const Shape& shape, Formula formula) {
  const ValueId base = d.buffer_parameter(dtype, std::move(formula));
  return d.emit("load", {pointers(d, base, distinct_index(d, shape))});
}

void store(Draft& d, ValueId value, std::optional<ValueId> mask) {
  if (!mask && d.facts(value).exact && d.choices.percent(d.policy.implicit / 4))
    value = convert_to(d, value, d.choices.pick(d.policy.types));
  Shape shape = d.type(value).shape;
  if (!mask && !shape.empty() && d.choices.percent(d.policy.windows / 2)) {
    store_tile(d, value);
    return;
  }
  // A store may repeat its value over a larger tile.
  if (broadcasts_to(shape, d.policy.shape) && d.choices.percent(shape.empty() ? 10 : 30)) shape = d.policy.shape;
  std::vector<ValueId> operands{any_pointers(d, d.type(value).dtype, {}, distinct_index(d, shape)), value};
  if (!mask && d.facts(value).exact && d.choices.percent(d.policy.mask / 2)) mask = any_mask(d, shape);
  if (mask) operands.push_back(*mask);
  d.emit("store", operands, any_caching(d, true, true));
}

ValueId across_barrier(Draft& d) {
  if (d.policy.options.num_ctas != 1) reject();
  const ValueId value = any_value(d, kAllTypes);
  const Type type = d.type(value);
  if (d.choices.percent(35)) {
    // In place: what is loaded is then overwritten.
    const ValueId base = d.buffer_parameter(type.dtype, fill_formula(d, type.dtype, any_fill(d)));
    const ValueId cells = pointers(d, base, distinct_index(d, type.shape));
    const ValueId before = d.emit("load", {cells});
    d.emit("barrier", {});
    d.emit("store", {cells, value});
    return before;
  }
  const std::int64_t count = count_of(type.shape);
  const ValueId base = d.buffer_parameter(type.dtype, {}, {.read_back = true});
  const ValueId position = distinct_index(d, {}, true);
  const ValueId own = d.emit("addptr", {base, d.emit("mul", {position, d.integer(count)})});
  d.emit("store", {d.emit("addptr", {own, row_major_index(d, type.shape)}), value});
  d.emit("barrier", {});
  const ValueId index = any_index(d, any_shape(d));
  return d.emit("load", {d.emit("addptr", {own, d.emit("and", {index, d.integer(count - 1)})})});
}

}  // namespace tridiff
