// Loops, branches and calls.
#include <algorithm>

#include "fuzzers/generator/steps.h"
#include "kernel/ops/elementwise.h"

namespace tridiff {
namespace {

using Values = std::vector<ValueId>;

constexpr int kDeepest = 3;

// A start, a stop and a step that give a few trips, or none.
Values any_bounds(Draft& d) {
  Choices& choices = d.choices;
  const ValueId zero = d.integer(0);
  const ValueId one = d.integer(1);
  switch (choices.weighted({8, 3, 3, 2, 2, 3, 3, 2, d.counters.empty() ? 0 : 4, 2})) {
    case 0: return {zero, integer_parameter(d, 1, 4), one};
    case 1: return {zero, d.integer(choices.between(0, 4)), one};
    case 2: return {small_integer(d, -2, 2), integer_parameter(d, -1, 4), small_integer(d, 1, 3)};
    case 3: return {integer_parameter(d, 0, 4), small_integer(d, -1, 1), d.integer(choices.pick({-1, -2}))};
    case 4: return {d.coordinates.empty() ? zero : choices.pick(d.coordinates).make(), integer_parameter(d, 2, 4), one};
    case 5: return {integer_parameter(d, 0, 4), integer_parameter(d, 0, 4), one};
    case 6: {
      // Unrolling may leave a remainder, and the last step may overshoot.
      const ValueId start = d.integer(choices.between(-2, 3));
      const ValueId stop = small_integer(d, 3, 9);
      return {start, stop, d.integer(choices.between(1, 3))};
    }
    case 7: {
      const ValueId start = d.integer(choices.between(3, 7));
      const ValueId stop = small_integer(d, -2, 2);
      return {start, stop, d.integer(-choices.between(1, 3))};
    }
    case 8: {
      const ValueId start = choices.percent(30) ? d.counters.back() : zero;
      const std::int64_t beyond = choices.between(0, 2);
      const ValueId stop = d.emit("add", {d.counters.back(), d.integer(beyond)});
      // A draft has seen only the first trip of the outer loop.
      const Draft::Facts outer = d.facts(d.counters.back());
      d.set_facts(stop, {.lo = outer.lo + beyond, .hi = outer.hi + beyond});
      return {start, stop, one};
    }
    default: break;
  }
  return {zero, d.emit("load", {d.buffer_parameter(DType::I32, range_formula(d, DType::I32, 0, 4))}), one};
}

Values initial_values(Draft& d) {
  Values values;
  for (std::size_t n = d.choices.weighted({1, 6, 4, 1}); n > 0; --n) {
    const bool alike = !values.empty() && d.choices.percent(50);
    if (!alike && d.choices.percent(40)) {
      values.push_back(any_value(d, kAllTypes));
      continue;
    }
    const DType dtype = alike ? d.type(values.back()).dtype : d.choices.pick(d.policy.types);
    const Shape shape = alike ? d.type(values.back()).shape : d.choices.percent(25) ? Shape() : any_shape(d);
    values.push_back(broadcast(d, d.constant(dtype, value_of(dtype, d.choices.pick({0, 0, 1, 3, 5}))), shape));
  }
  return values;
}

void offer_carried(Draft& d, const Values& carried) {
  for (const ValueId id : carried) {
    // What later trips hold is not known yet, so it steers nothing.
    d.set_facts(id, {.exact = false, .wrapped = d.facts(id).wrapped, .uses = 1});
    d.pool.push_back(id);
  }
}

// Now and then two of them become one and the same value, or one takes what another held.
Values next_values(Draft& d, const Values& carried) {
  Values next;
  for (const ValueId id : carried) {
    const bool shares = !next.empty() && d.type(next.back()) == d.type(id) && d.choices.percent(25);
    const ValueId other = d.choices.pick(carried);
    const bool takes_over = d.type(other) == d.type(id) && other != id && d.choices.percent(50);
    const ValueId from = takes_over ? other : id;
    next.push_back(shares ? next.back() : takes_over && d.choices.percent(60) ? from : next_value(d, from));
  }
  return next;
}

// Whether a while loop goes on: by its data, where that is exact.
ValueId next_guard(Draft& d) {
  return d.first_of(2, [&](int tried) {
    if (tried != 0) return any_mask(d, {});
    const ValueId value = fit_shape(d, any_value(d, kIntegers), {});
    return d.emit(d.choices.pick({"ne", "lt", "ge"}), {value, d.integer(1, d.type(value).dtype)});
  });
}

// The pointers are the same on every trip, and what they point to is not. Nothing else uses what is loaded,
// since a draft's memory forgets what is stored.
void update_in_place(Draft& d, ValueId cells) {
  const ValueId before = d.emit("load", {cells});
  d.emit("barrier", {});
  const ValueId next = d.emit("xor", {before, d.emit("add", {d.counters.back(), d.integer(9)})});
  const auto write = [&] {
    d.emit("store", {cells, next});
    return Values();
  };
  d.choices.percent(40) ? either(d, write, [] { return Values(); }) : write();
  d.emit("barrier", {});
}

// Returns what becomes of `initial`.
Values loop_over(Draft& d, const Values& initial, int nested) {
  if (d.depth >= kDeepest) reject();
  Values operands = any_bounds(d);
  if (d.choices.percent(d.policy.wide_index / 2)) {
    for (ValueId& bound : operands)
      bound = d.literal(bound) ? d.integer(d.facts(bound).lo, DType::I64) : d.emit("cast", {bound}, {{"to", "int64"}});
  }
  LoopStyle style = any_loop_style(d, nested != 0);
  const bool guarded = style.op == "while" && d.choices.percent(50);
  if (guarded) {
    style.attrs.items["guarded"] = 1;
    operands.push_back(d.constant(DType::I1, 1));
  }
  operands.insert(operands.end(), initial.begin(), initial.end());
  // A tile of pointers that moves on with each trip.
  const bool walks = d.choices.percent(20);
  if (walks) {
    const DType dtype = d.choices.pick(d.policy.types);
    const ValueId base = d.buffer_parameter(dtype, fill_formula(d, dtype, any_fill(d)));
    operands.push_back(pointers(d, base, any_index(d, d.policy.shape)));
  }
  std::optional<ValueId> updated;
  if (d.policy.options.num_ctas == 1 && !style.attrs.has("num_stages") && d.choices.percent(12)) {
    const Shape shape = d.choices.percent(40) ? Shape() : d.policy.shape;
    const ValueId base = d.buffer_parameter(DType::I32, range_formula(d, DType::I32, 0, 1000), {.overwritten = true});
    updated = d.emit("addptr", {base, distinct_index(d, shape)});
  }
  const std::ptrdiff_t skipped = guarded ? 1 : 0;
  const Values results = counted_loop(d, operands, style, [&](const Values& params) {
    Values carried(params.begin() + 1 + skipped, params.end() - (walks ? 1 : 0));
    offer_carried(d, carried);
    if (d.choices.percent(30)) d.pool.push_back(params[0]);
    std::size_t first = d.pool.size();
    if (walks) d.pool.push_back(d.emit("load", {params.back()}));
    if (updated) update_in_place(d, *updated);
    grow(d, static_cast<int>(d.choices.between(0, nested != 0 ? 1 : 3)));
    if (nested != 0) {
      store_unused(d, first, 50);
      carried = loop_over(d, carried, nested - 1);
      offer_carried(d, carried);
      first = d.pool.size();
    }
    Values yields = nested != 0 && d.choices.percent(35) ? carried : next_values(d, carried);
    if (guarded) yields.insert(yields.begin(), next_guard(d));
    if (walks) yields.push_back(d.emit("addptr", {params.back(), small_integer(d, 1, 64)}));
    store_unused(d, first, carried.empty() ? 100 : 70);
    return yields;
  });
  return {results.begin() + skipped, results.end() - (walks ? 1 : 0)};
}

// One arm of a branch, which hands on what it makes of `before`.
Values any_arm(Draft& d, const Values& before) {
  const std::size_t first = d.pool.size();
  grow(d, static_cast<int>(d.choices.between(before.empty() ? 1 : 0, 2)));
  Values yields = next_values(d, before);
  store_unused(d, first, before.empty() ? 100 : 60);
  return yields;
}

Values any_branch(Draft& d, Attrs attrs) {
  Values before;
  for (std::size_t n = d.choices.weighted({2, 6, 2}); n > 0; --n) before.push_back(any_value(d, kAllTypes));
  return either(
      d, [&] { return any_arm(d, before); }, [&] { return d.choices.percent(40) ? before : any_arm(d, before); },
      std::move(attrs));
}

}  // namespace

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
                         ? op_named(is_float(type.dtype) ? "fadd" : "add")
                         : pick_op(d, type.dtype, [](const Op& each) {
                             return each.family == Family::Arithmetic && each.elementwise->arity == 2;
                           });
      return apply(d, op, {carried, fitted});
    });
  });
  return next;
}

LoopStyle any_loop_style(Draft& d, bool is_outer) {
  Choices& choices = d.choices;
  LoopStyle style;
  const auto maybe = [&](int chance, const std::string& name, std::int64_t value = 1) {
    if (choices.percent(chance) && !d.target.missing.contains("range." + name)) style.attrs.items[name] = value;
  };
  if (is_outer) maybe(55, "flatten");
  if (!choices.percent(d.policy.loop_options)) return style;
  if (style.attrs.items.empty() && choices.percent(25)) {
    style.op = "while";
    maybe(15, "disable_licm");
    return style;
  }
  maybe(20, "static");
  maybe(50, "num_stages", choices.between(1, 4));
  maybe(25, "loop_unroll_factor", choices.between(2, 4));
  maybe(10, "disable_licm");
  maybe(10, "disallow_acc_multi_buffer");
  return style;
}

Values counted_loop(Draft& d, Values bounds_and_carried, const LoopStyle& style,
                    const std::function<Values(const Values&)>& body) {
  const Draft::Facts start = d.facts(bounds_and_carried[0]);
  const Draft::Facts stop = d.facts(bounds_and_carried[1]);
  const Draft::Facts range{.lo = std::min(start.lo, stop.lo), .hi = std::max(start.hi, stop.hi)};
  Values first(bounds_and_carried.begin() + kLoopBounds - 1, bounds_and_carried.end());
  first[0] = bounds_and_carried[0];
  Region region = d.region(first, [&](const Values& params) {
    d.set_facts(params[0], range);
    const ValueId counter = convert_to(d, params[0], DType::I32);
    d.set_facts(counter, range);
    d.counters.push_back(counter);
    d.coordinates.push_back({[counter] { return counter; }, static_cast<std::int64_t>(range.hi - range.lo) + 1});
    Values yields = body(params);
    d.coordinates.pop_back();
    d.counters.pop_back();
    return yields;
  });
  return d.emit({&op_named(style.op), std::move(bounds_and_carried), style.attrs, {}, {std::move(region)}});
}

Values loop(Draft& d, int nested) { return loop_over(d, initial_values(d), nested); }

Values either(Draft& d, const std::function<Values()>& then, const std::function<Values()>& otherwise, Attrs attrs) {
  return either_by(d, any_mask(d, {}), then, otherwise, std::move(attrs));
}

Values either_by(Draft& d, ValueId condition, const std::function<Values()>& then,
                 const std::function<Values()>& otherwise, Attrs attrs) {
  if (d.depth >= kDeepest) reject();
  Statement statement{kOpNamed<"if">, {condition}, std::move(attrs)};
  for (const auto* arm : {&then, &otherwise})
    statement.regions.push_back(d.region({}, [&](const Values&) { return (*arm)(); }));
  return d.emit(std::move(statement));
}

Values branch(Draft& d) { return any_branch(d, {}); }

Values call(Draft& d) {
  if (d.depth >= kDeepest) reject();
  const bool noinline = d.choices.percent(40);
  Region body = d.region({}, [&](const Values&) {
    if (noinline) {
      const Values scalars = d.pool;
      d.forget_values();
      std::ranges::copy_if(scalars, std::back_inserter(d.pool), [&](ValueId id) { return d.type(id).is_scalar(); });
    }
    const std::size_t first = d.pool.size();
    grow(d, static_cast<int>(d.choices.between(1, 2)));
    if (d.choices.percent(25)) {
      store_unused(d, first, 50);
      return any_branch(d, {{"returns", 1}});
    }
    Values yields;
    for (std::size_t n = d.choices.weighted({1, 5, 2}); n > 0; --n) {
      const ValueId value = any_value(d, kAllTypes);
      yields.push_back(noinline ? fit_shape(d, value, {}) : value);
    }
    store_unused(d, first, yields.empty() ? 100 : 30);
    return yields;
  });
  return d.emit({kOpNamed<"call">, {}, noinline ? Attrs{{"noinline", 1}} : Attrs{}, {}, {std::move(body)}});
}

}  // namespace tridiff
