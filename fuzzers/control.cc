// Loops and branches.
#include <algorithm>

#include "fuzzers/steps.h"
#include "kernel/elementwise.h"

namespace tridiff {
namespace {

constexpr int kDeepest = 2;

// A start, a stop and a step that give a few trips, or none.
std::vector<ValueId> any_bounds(Draft& d) {
  Choices& choices = d.choices;
  const ValueId zero = d.integer(0);
  const ValueId one = d.integer(1);
  switch (choices.weighted({8, 2, 3, 2, 2, 2})) {
    case 0: return {zero, integer_parameter(d, 1, 4), one};
    case 1: return {zero, d.integer(choices.between(0, 4)), one};
    case 2: return {small_integer(d, -2, 2), integer_parameter(d, -1, 4), small_integer(d, 1, 3)};
    case 3: return {integer_parameter(d, 0, 4), small_integer(d, -1, 1), d.integer(choices.pick({-1, -2}))};
    case 4: return {d.coordinates.empty() ? zero : choices.pick(d.coordinates).make(), integer_parameter(d, 2, 4), one};
    default: break;
  }
  const ValueId counts = d.buffer_parameter(
      DType::I32, [seed = choices.bits()](std::size_t set, std::int64_t) { return mix(seed, set) % 5; });
  return {zero, d.emit("load", {counts}), one};
}

ValueId initial_value(Draft& d) {
  if (d.choices.percent(50)) return any_value(d, kAllTypes);
  const DType dtype = d.choices.pick(d.policy.types);
  const ValueId start = d.constant(dtype, value_of(dtype, d.choices.pick({0, 0, 1, 5})));
  return broadcast(d, start, any_shape(d));
}

// What a carried value becomes: mostly itself combined with something that the body made.
ValueId next_value(Draft& d, ValueId carried) {
  const Type type = d.type(carried);
  ValueId next = carried;
  if (d.choices.percent(7)) return next;
  d.attempt([&] {
    next = d.first_of(3, [&](int) {
      const bool fresh = d.choices.percent(30);
      const ValueId other = fresh ? load(d, type.dtype, d.policy.shape, Fill::Small) : any_value(d, kAllTypes);
      const ValueId fitted = fit_type(d, other, type);
      if (d.choices.percent(15) || !d.target.arithmetic.has(type.dtype)) return fitted;
      const Op& op = d.choices.percent(50) && type.dtype != DType::I1
                         ? find_op(is_float(type.dtype) ? "fadd" : "add")
                         : pick_op(d, type.dtype, [](const Op& each) {
                             return each.family == "arithmetic" && each.elementwise->arity == 2;
                           });
      return apply(d, op, {carried, fitted});
    });
  });
  return next;
}

}  // namespace

std::vector<ValueId> counted_loop(Draft& d, std::vector<ValueId> bounds_and_carried,
                                  const std::function<std::vector<ValueId>(const std::vector<ValueId>&)>& body) {
  const Draft::Facts start = d.facts(bounds_and_carried[0]);
  const Draft::Facts stop = d.facts(bounds_and_carried[1]);
  const Draft::Facts range{.lo = std::min(start.lo, stop.lo), .hi = std::max(start.hi, stop.hi)};
  std::vector<ValueId> first(bounds_and_carried.begin() + 2, bounds_and_carried.end());
  first[0] = bounds_and_carried[0];
  Region region = d.region(first, [&](const std::vector<ValueId>& params) {
    const ValueId counter = params[0];
    d.set_facts(counter, range);
    d.counters.push_back(counter);
    d.coordinates.push_back({[counter] { return counter; }, static_cast<std::int64_t>(range.hi - range.lo) + 1});
    std::vector<ValueId> yields = body(params);
    d.coordinates.pop_back();
    d.counters.pop_back();
    return yields;
  });
  return d.emit({.op = &find_op("for"), .operands = std::move(bounds_and_carried), .regions = {std::move(region)}});
}

std::vector<ValueId> loop(Draft& d) {
  if (d.depth >= kDeepest) reject();
  std::vector<ValueId> operands = any_bounds(d);
  for (std::size_t n = d.choices.weighted({1, 6, 3, 1}); n > 0; --n) operands.push_back(initial_value(d));
  // A tile of pointers that moves on with each trip.
  const bool walks = d.choices.percent(25);
  if (walks) {
    const DType dtype = d.choices.pick(d.policy.types);
    const ValueId base = d.buffer_parameter(dtype, fill_formula(d, dtype, any_fill(d)));
    operands.push_back(pointers(d, base, any_index(d, d.policy.shape)));
  }
  std::vector<ValueId> results = counted_loop(d, operands, [&](const std::vector<ValueId>& params) {
    const std::vector<ValueId> carried(params.begin() + 1, params.end() - (walks ? 1 : 0));
    for (const ValueId id : carried) {
      // What later trips hold is not known yet, so it steers nothing.
      d.set_facts(id, {.exact = false, .wrapped = d.facts(id).wrapped, .uses = 1});
      d.pool.push_back(id);
    }
    if (d.choices.percent(30)) d.pool.push_back(params[0]);
    const std::size_t first = d.pool.size();
    if (walks) d.pool.push_back(d.emit("load", {params.back()}));
    grow(d, static_cast<int>(d.choices.between(0, 3)));
    std::vector<ValueId> yields;
    yields.reserve(params.size());
    for (const ValueId id : carried) yields.push_back(next_value(d, id));
    if (walks) yields.push_back(d.emit("addptr", {params.back(), small_integer(d, 1, 64)}));
    store_unused(d, first, carried.empty() ? 100 : 70);
    return yields;
  });
  if (walks) results.pop_back();
  return results;
}

std::vector<ValueId> branch(Draft& d) {
  if (d.depth >= kDeepest) reject();
  const ValueId condition = any_mask(d, {});
  std::vector<ValueId> before;
  for (std::size_t n = d.choices.weighted({2, 6, 2}); n > 0; --n) before.push_back(any_value(d, kAllTypes));
  Statement statement{&find_op("if"), {condition}};
  for (const bool otherwise : {false, true}) {
    statement.regions.push_back(d.region({}, [&](const std::vector<ValueId>&) {
      if (otherwise && d.choices.percent(40)) return before;
      const std::size_t first = d.pool.size();
      grow(d, static_cast<int>(d.choices.between(before.empty() ? 1 : 0, 2)));
      std::vector<ValueId> yields;
      yields.reserve(before.size());
      for (const ValueId id : before) yields.push_back(next_value(d, id));
      store_unused(d, first, before.empty() ? 100 : 60);
      return yields;
    }));
  }
  return d.emit(std::move(statement));
}

}  // namespace tridiff
