// Math functions, random numbers, and elementwise ops with code of their own.
#include <algorithm>

#include "fuzzers/generator/steps.h"
#include "kernel/ops/elementwise.h"
#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

using enum DType;
using Values = std::vector<ValueId>;

// A function's code is repeated for each element of a thread, and is slow to compile for more.
constexpr std::int64_t kMostElementsPerWarp = 512;

const Op& pick_rule(Draft& d, std::span<const Op> from, bool (*wanted)(const Op&)) {
  std::vector<const Op*> ops;
  for (const Op& op : from) {
    if (op.elementwise != nullptr && wanted(op)) ops.push_back(&op);
  }
  return *d.choices.pick(ops);
}

bool approximates(const Op& op) { return op.may_multiply; }

// Any earlier value, converted if need be, since few have the types that these ops take.
ValueId value_as(Draft& d, DTypeSet types) {
  const ValueId value = any_value(d, d.choices.percent(70) ? d.target.arithmetic : types);
  if (d.type(value).is(types)) return value;
  const DType to = types.has(F32) && !d.choices.percent(20) ? F32 : d.choices.pick(types.list());
  return fit_type(d, value, {to, d.type(value).shape});
}

ValueId apply_to_any(Draft& d, const Op& op) { return apply(d, op, {value_as(d, op.types)}); }

// Takes an earlier value if `use` can bound its results, else a new one.
ValueId with_float(Draft& d, const std::function<ValueId(ValueId)>& use) {
  return d.first_of(2, [&](int tried) {
    if (tried == 0) return use(value_as(d, kWideFloats));
    const DType dtype = d.choices.percent(20) ? F64 : F32;
    const Shape shape = any_shape(d);
    return use(load(d, dtype, shape, d.choices.percent(30) ? Fill::Edges : Fill::Ordinary));
  });
}

ValueId approximation(Draft& d) {
  // People mostly write those of triton.language.
  const Op& op =
      d.choices.percent(40)
          ? pick_rule(d, math_ops(), [](const Op& each) { return approximates(each) && !each.needs.empty(); })
          : pick_rule(d, math_ops(), [](const Op& each) { return approximates(each) && each.needs.empty(); });
  return with_float(d, [&](ValueId x) { return apply(d, op, {d.choices.percent(25) ? d.emit("fabs", {x}) : x}); });
}

ValueId softmax(Draft& d) {
  return with_float(d, [&](ValueId x) {
    const auto rank = std::ssize(d.type(x).shape);
    if (rank == 0) reject();
    return d.emit("softmax", {x}, {{"axis", d.choices.between(0, rank - 1)}});
  });
}

ValueId natural_index(Draft& d) {
  const ValueId index = any_index(d, any_shape(d));
  return d.facts(index).lo >= 0 ? index : d.emit("and", {index, d.integer(1023)});
}

ValueId ceiling_quotient(Draft& d) {
  const ValueId index = natural_index(d);
  const std::int64_t power = std::int64_t{1} << d.choices.between(1, 5);
  return d.emit("cdiv", {index, d.choices.percent(60) ? small_integer(d, power, power) : small_integer(d, 1, 20)});
}

Values swizzle(Draft& d) {
  const ValueId index = natural_index(d);
  const ValueId rows = small_integer(d, 1, 16);
  const ValueId columns = small_integer(d, 1, 16);
  const ValueId i = d.emit("rem", {d.emit("div", {index, columns}), rows});
  const ValueId j = d.emit("rem", {index, columns});
  return d.emit({kOpNamed<"swizzle2d">, {i, j, rows, columns, small_integer(d, 1, 8)}});
}

Attrs any_rounds(Draft& d) { return d.choices.percent(50) ? Attrs{{"rounds", d.choices.between(1, 7)}} : Attrs{}; }

ValueId any_seed(Draft& d) { return partner(d, d.choices.percent(40) ? I64 : I32, {}); }

Values stream(Draft& d, std::string_view name) {
  const ValueId seed = any_seed(d);
  const ValueId offset = d.choices.percent(25) ? value_as(d, {I64, U32}) : any_index(d, any_shape(d));
  return d.emit({&op_named(name), {seed, offset}, any_rounds(d)});
}

Values philox(Draft& d) {
  const bool keyed = d.choices.percent(40);
  Values operands{value_as(d, keyed ? DTypeSet{U32, U64} : DTypeSet{I32, U32, I64})};
  const Type type = d.type(operands[0]);
  while (operands.size() < 4) operands.push_back(broadcast(d, partner(d, type.dtype, type.shape), type.shape));
  if (!keyed) operands.insert(operands.begin(), any_seed(d));
  while (keyed && operands.size() < 6) operands.push_back(partner(d, type.dtype, {}));
  return d.emit({&op_named(keyed ? "philox_impl" : "philox"), operands, any_rounds(d)});
}

ValueId to_uniform(Draft& d, ValueId word) { return d.emit("uint_to_uniform_float", {word}); }

Values random_bits(Draft& d) {
  switch (d.choices.weighted({6, 2, 1})) {
    case 0: return stream(d, d.choices.pick({"rand", "rand", "randint", "randint", "rand4x", "randint4x"}));
    case 1: return philox(d);
    default: return {to_uniform(d, value_as(d, {I32, U32, I64, U64}))};
  }
}

Values random_normals(Draft& d) {
  if (!d.choices.percent(33)) return stream(d, d.choices.pick({"randn", "randn4x"}));
  const Shape shape = any_shape(d);
  const ValueId first = to_uniform(d, load(d, U32, shape, Fill::Random));
  const ValueId second = to_uniform(d, load(d, U32, shape, Fill::Random));
  return d.emit({kOpNamed<"pair_uniform_to_normal">, {first, second}});
}

// Few cases may have ranges, so those get several ops, which may build on one another.
Values approximations(Draft& d) {
  Values results;
  for (std::int64_t n = d.choices.between(2, 4); n > 0; --n) {
    d.attempt([&] {
      const std::size_t kind = d.choices.weighted({16, 1, 2});
      for (const ValueId id : kind == 2 ? random_normals(d) : Values{kind == 1 ? softmax(d) : approximation(d)}) {
        if (std::ranges::count(d.pool, id) == 0) d.pool.push_back(id);
        results.push_back(id);
      }
    });
  }
  if (results.empty()) reject();
  return results;
}

}  // namespace

std::vector<ValueId> math_step(Draft& d) {
  const int small = count_of(d.policy.shape) <= kMostElementsPerWarp * d.policy.options.num_warps ? 1 : 0;
  const auto is_exact_function = [](const Op& op) { return op.types.has(F32) && !approximates(op); };
  switch (d.choices.weighted({2, 1, 1, 5 * small, 4 * small, 4 * small, d.policy.approximate ? 100 * small : 0})) {
    case 0: return {ceiling_quotient(d)};
    case 1: return swizzle(d);
    case 2: return d.emit({kOpNamed<"asm_nibbles">, {value_as(d, {U8})}});
    case 3: return {apply_to_any(d, pick_rule(d, math_ops(), is_exact_function))};
    case 4: return {apply_to_any(d, pick_rule(d, custom_ops(), [](const Op&) { return true; }))};
    case 5: return random_bits(d);
    default: return approximations(d);
  }
}

}  // namespace tridiff
