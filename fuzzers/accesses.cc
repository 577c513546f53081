// Loads and stores.
#include "fuzzers/steps.h"

namespace tridiff {

Formula fill_formula(Draft& d, DType dtype, Fill fill) {
  return [dtype, fill, seed = d.choices.bits()](std::size_t set, std::int64_t index) {
    return draw_value(dtype, fill, mix(seed + set, static_cast<std::uint64_t>(index)));
  };
}

Fill any_fill(Draft& d) { return static_cast<Fill>(d.choices.weighted(d.policy.fills)); }

ValueId pointers(Draft& d, ValueId base, ValueId index) {
  if (d.choices.percent(d.policy.wide_index)) {
    // Inside a loop the facts cover only the first trip.
    const Draft::Facts facts = d.facts(index);
    const DType to = d.choices.pick({DType::I64, DType::I64, DType::I64, DType::U32, DType::I16, DType::U8});
    if (to == DType::I64 || (d.counters.empty() && fits(to, facts.lo) && fits(to, facts.hi))) {
      index = d.emit("cast", {index}, {{"to", std::string(name_of(to))}});
    }
  }
  if (d.choices.percent(10)) base = d.emit("addptr", {base, d.integer(d.choices.pick({1, 4, 16, -16}))});
  return d.emit("addptr", {base, index});
}

ValueId load(Draft& d, DType dtype, const Shape& shape, Fill fill) {
  const ValueId base = d.buffer_parameter(dtype, fill_formula(d, dtype, fill));
  std::vector<ValueId> operands{pointers(d, base, any_index(d, shape))};
  if (d.choices.percent(d.policy.mask)) {
    operands.push_back(any_mask(d, shape));
    operands.push_back(d.choices.percent(35) ? partner(d, dtype, shape)
                                             : d.constant(dtype, draw_value(dtype, Fill::Small, d.choices.bits())));
  }
  return d.emit("load", operands);
}

void store(Draft& d, ValueId value, std::optional<ValueId> mask) {
  Shape shape = d.type(value).shape;
  // A store may repeat its value over a larger tile.
  if (broadcasts_to(shape, d.policy.shape) && d.choices.percent(shape.empty() ? 10 : 30)) shape = d.policy.shape;
  const ValueId base = d.buffer_parameter(d.type(value).dtype, {});
  std::vector<ValueId> operands{pointers(d, base, distinct_index(d, shape)), value};
  if (!mask && d.facts(value).exact && d.choices.percent(d.policy.mask / 2)) mask = any_mask(d, shape);
  if (mask) operands.push_back(*mask);
  d.emit("store", operands);
}

}  // namespace tridiff
