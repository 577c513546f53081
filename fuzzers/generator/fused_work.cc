#include "fuzzers/generator/fused_work.h"

#include "fuzzers/generator/matrices.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

using enum DType;

void write(Draft& d, ValueId value) {
  d.policy.windows == 100 && d.choices.percent(65) ? store_tile(d, value) : store(d, value);
}

ValueId load_small(Draft& d, DType dtype, const Shape& shape) {
  return varied(d, load_tile(d, dtype, shape, range_formula(d, dtype, -2, 3)));
}

ValueId unrelated_tile(Draft& d) {
  Shape shape{d.choices.pick({16, 16, 64})};
  if (!d.choices.percent(20)) shape.push_back(d.choices.pick({16, 32}));
  return load_small(d, d.choices.pick({F16, F32, I32}), shape);
}

// For each row, for each column, or for each element.
ValueId addend_for(Draft& d, const Type& type) {
  const std::size_t axis = d.choices.below(type.shape.size() + 1);
  if (axis == type.shape.size()) return load_small(d, type.dtype, type.shape);
  return along(d, load_small(d, type.dtype, {type.shape[axis]}), type.shape.size(), axis);
}

// A step or two of any kind, on the total or on values of their own.
void any_steps(Draft& d, ValueId total) {
  const std::vector<ValueId> outer = d.pool;
  d.pool = d.choices.percent(50) ? std::vector{total} : std::vector<ValueId>();
  const std::size_t first = d.pool.size();
  grow(d, static_cast<int>(d.choices.between(1, 2)));
  store_unused(d, first, 100);
  d.pool = outer;
}

}  // namespace

FusedWork::FusedWork(Draft& d, ValueId total) : d_(&d) {
  while (d.choices.percent(d.policy.fused_work)) {
    d.attempt([&] {
      switch (d.choices.weighted({4, 4, 4, 3, 1})) {
        case 0: held_ = unrelated_tile(d); return;
        case 1: write(d, unrelated_tile(d)); return;
        case 2: addend_ = addend_for(d, d.type(total)); return;
        case 3: any_steps(d, total); return;
        default: update_tile(d, {16, 16});
      }
    });
  }
}

ValueId FusedWork::finish(ValueId total) const {
  Draft& d = *d_;
  if (held_) write(d, *held_);
  if (addend_) total = plus(d, total, *addend_);
  if (d.choices.percent(d.policy.fused_work / 3)) d.attempt([&] { any_steps(d, total); });
  return total;
}

ValueId statistic_of(Draft& d, ValueId tile, std::int64_t axis) {
  const ValueId wide = convert_to(d, tile, is_float(d.type(tile).dtype) ? F32 : I32);
  return convert_to(d, d.emit(d.choices.percent(60) ? "sum" : "reduce_max", {wide}, {{"axis", axis}}), F32);
}

void write_epilogue(Draft& d, ValueId product) {
  const Shape shape = d.type(product).shape;
  const std::int64_t kind = d.choices.percent(d.policy.fused_work) ? d.choices.between(1, 3) : 0;
  if (kind == 1 && shape.size() == 2) {
    const ValueId pairs = d.emit("reshape", {product}, {{"shape", Shape{shape[0], 2, shape[1] / 2}}});
    const ValueId last = d.emit("permute", {pairs}, {{"order", Shape{0, 2, 1}}});
    for (const ValueId half : d.emit({&find_op("split"), {last}})) write(d, half);
    return;
  }
  write(d, kind == 2 ? transposed(d, product) : kind == 3 ? convert_to(d, product, F16) : product);
}

}  // namespace tridiff
