// Short runs of ops that a rewrite may match. Their operands are related as the rewrite needs them to be, or nearly so.
#include <algorithm>

#include "fuzzers/generator/steps.h"
#include "kernel/ops/elementwise.h"

namespace tridiff {
namespace {

using Values = std::vector<ValueId>;

// Each undoes or absorbs the other, under some condition.
constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kOpposites{{{"add", "sub"},
                                                                                    {"mul", "div"},
                                                                                    {"div", "rem"},
                                                                                    {"shl", "shr"},
                                                                                    {"and", "or"},
                                                                                    {"min", "max"},
                                                                                    {"fadd", "fsub"},
                                                                                    {"fmul", "div_rn"},
                                                                                    {"fmul", "fadd"},
                                                                                    {"fmin", "fmax"},
                                                                                    {"fneg", "fsub"}}};

bool is_arithmetic(const Op& op) { return op.family == Family::Arithmetic; }
bool is_comparison(const Op& op) { return op.family == Family::Compare; }
bool is_fold(const Op& op) { return op.family == Family::Reduction || op.family == Family::Scan; }

// An identity, an absorbing element or a power of two of some op.
ValueId notable_constant(Draft& d, DType dtype) {
  if (d.choices.percent(20)) return d.constant(dtype, draw_value(dtype, Fill::Edges, d.choices.bits()));
  if (is_float(dtype)) return d.constant(dtype, encode(dtype, d.choices.pick({0.0, 1.0, -1.0, 2.0, 0.5, 3.0, -0.0})));
  return d.constant(dtype, value_of(dtype, d.choices.pick({0, 1, -1, 2, 4, 3, 7, 8, -2})));
}

// Values that break a rewrite's condition are rare among small ones.
ValueId telling_values(Draft& d, DType dtype, const Shape& shape) {
  const Fill fill = d.choices.pick({Fill::Edges, Fill::Edges, Fill::Ordinary, Fill::Random});
  return load_plainly(d, dtype, shape, fill_formula(d, dtype, fill));
}

ValueId any_subject(Draft& d, DTypeSet types) {
  if (d.choices.percent(35)) return any_value(d, types);
  const DType dtype = d.type(any_value(d, types)).dtype;
  return telling_values(d, dtype, any_shape(d));
}

ValueId any_other(Draft& d, const Type& type) {
  switch (d.choices.weighted({9, 6, 5})) {
    case 0: return notable_constant(d, type.dtype);
    case 1: return partner(d, type.dtype, type.shape);
    default: return telling_values(d, type.dtype, type.shape);
  }
}

// The op on the value and on `other`, as far as it has operands, in either order.
ValueId with(Draft& d, const Op& op, ValueId value, ValueId other) {
  Values operands{value, other};
  operands.resize(std::min(operands.size(), op.elementwise->arity));
  if (operands.size() == 2 && d.choices.percent(25)) std::swap(operands[0], operands[1]);
  return apply(d, op, operands);
}

const Op& related_op(Draft& d, const Op& first, DType dtype) {
  std::vector<const Op*> related{&first};
  for (const auto& [one, other] : kOpposites) {
    if (first.name == one || first.name == other) related.push_back(&op_named(first.name == one ? other : one));
  }
  if (d.choices.percent(60)) return *d.choices.pick(related);
  return pick_op(d, dtype, d.choices.percent(35) ? is_comparison : is_arithmetic);
}

// (x op a) op b, where b is x, a, or the like of a.
ValueId two_ops(Draft& d) {
  const ValueId x = any_subject(d, d.target.arithmetic);
  const Type type = d.type(x);
  const ValueId a = d.choices.percent(10) ? x : any_other(d, type);
  const Op& first = pick_op(d, type.dtype, is_arithmetic);
  const ValueId inner = varied(d, with(d, first, x, a));
  const ValueId b = d.choices.percent(55) ? d.choices.pick({a, a, x}) : any_other(d, type);
  return with(d, related_op(d, first, type.dtype), inner, b);
}

// where(a < b, a, b) and its relatives, which may be a minimum, a maximum or an absolute value.
ValueId compare_and_select(Draft& d) {
  const ValueId a = any_subject(d, d.choices.percent(40) ? d.target.arithmetic & kFloats : d.target.arithmetic);
  const Type type = d.type(a);
  const ValueId b = any_other(d, type);
  ValueId condition = with(d, pick_op(d, type.dtype, is_comparison), a, b);
  if (d.choices.percent(15)) condition = d.emit("not", {condition});
  Values sides{a, d.choices.percent(60) ? b : with(d, pick_op(d, type.dtype, is_arithmetic), a, b)};
  d.choices.shuffle(sides);
  const ValueId chosen = d.emit("where", {condition, sides[0], sides[1]});
  if (!d.choices.percent(30)) return chosen;
  sides = {chosen, any_other(d, type)};
  d.choices.shuffle(sides);
  return d.emit("where", {condition, sides[0], sides[1]});
}

// There and back, or on to a third type, perhaps with an op between.
ValueId cast_chain(Draft& d) {
  const ValueId first = any_subject(d, kAllTypes);
  const DType from = d.type(first).dtype;
  const auto any_type = [&] {
    const DTypeSet alike = is_float(from) ? kFloats : kIntegers;
    return d.choices.pick((d.choices.percent(70) ? d.target.types & alike : d.target.types).list());
  };
  ValueId value = convert_to(d, first, any_type());
  if (d.choices.percent(35)) {
    const Type type = d.type(value);
    const ValueId other = d.choices.percent(50) ? notable_constant(d, type.dtype)
                                                : convert_to(d, partner(d, from, type.shape), type.dtype);
    const Op& op = pick_op(d, type.dtype, d.choices.percent(30) ? is_comparison : is_arithmetic);
    value = with(d, op, value, other);
  }
  return convert_to(d, value, d.choices.percent(55) ? from : any_type());
}

// An op on operands that were widened from one width, which it may then work in. Their signs may differ.
ValueId op_on_widened(Draft& d) {
  const DTypeSet family = d.target.arithmetic & (d.choices.percent(70) ? kIntegers : kFloats);
  const DType narrow = d.choices.pick(family.list());
  const auto any_type = [&](bool is_wider) {
    std::vector<DType> types = family.list();
    std::erase_if(types, [&](DType each) {
      return is_wider ? size_of(each) <= size_of(narrow) : size_of(each) != size_of(narrow);
    });
    if (types.empty()) reject();
    return d.choices.pick(types);
  };
  const DType wide = any_type(true);
  const Shape shape = any_shape(d);
  const ValueId first = convert_to(d, telling_values(d, narrow, shape), wide);
  const ValueId second = d.choices.percent(30) ? notable_constant(d, wide)
                                               : convert_to(d, telling_values(d, any_type(false), shape), wide);
  const ValueId value = with(d, pick_op(d, wide, d.choices.percent(45) ? is_comparison : is_arithmetic), first, second);
  return d.choices.percent(40) ? convert_to(d, value, narrow) : value;
}

// A reduction or a scan of an op whose other operand is the same all along, so that the op may be moved after it.
ValueId fold_of_op(Draft& d) {
  const ValueId value = any_subject(d, d.target.arithmetic);
  const Type type = d.type(value);
  if (type.is_scalar()) reject();
  const std::size_t axis = d.choices.below(type.shape.size());
  Shape across = d.choices.percent(60) ? Shape() : type.shape;
  if (!across.empty()) across[axis] = 1;
  const Op& op =
      d.choices.percent(50)
          ? op_named(std::string(is_float(type.dtype) ? "f" : "") + d.choices.pick({"mul", "mul", "add", "sub"}))
          : pick_op(d, type.dtype, is_arithmetic);
  const ValueId changed = with(d, op, value, any_other(d, type.with_shape(across)));
  const std::string_view name = d.choices.percent(50) ? d.choices.pick({"sum", "reduce_min", "reduce_max"})
                                                      : pick_op(d, d.type(changed).dtype, is_fold).name;
  return d.emit(name, {changed}, {{"axis", static_cast<std::int64_t>(axis)}});
}

// Loads and stores of the same cells in turn, of which one may seem to make another needless. What is loaded is only
// stored again, since a draft's memory forgets what is stored.
ValueId same_cells(Draft& d) {
  if (d.policy.options.num_ctas != 1) reject();
  const ValueId first = any_value(d, kAllTypes);
  const Type type = d.type(first);
  const ValueId base =
      d.buffer_parameter(type.dtype, fill_formula(d, type.dtype, Fill::Ordinary), {.overwritten = true});
  const ValueId cells = d.emit("addptr", {base, distinct_index(d, type.shape)});
  ValueId mask = any_mask(d, type.shape);
  const auto access = [&] {
    if (d.choices.percent(40)) mask = any_mask(d, d.choices.percent(30) ? Shape() : type.shape);
    const ValueId value = d.choices.percent(25) ? first : partner(d, type.dtype, type.shape);
    const bool is_masked = d.choices.percent(55);
    if (d.choices.percent(40)) {
      store(d, d.emit("load", is_masked ? Values{cells, mask, value} : Values{cells}));
    } else {
      d.emit("store", is_masked ? Values{cells, value, mask} : Values{cells, value});
    }
  };
  for (std::int64_t left = d.choices.between(2, 4); left > 0; --left) {
    if (d.choices.percent(15)) {
      const ValueId outer = mask;
      either(
          d,
          [&] {
            access();
            return Values();
          },
          [] { return Values(); });
      mask = outer;
    } else {
      access();
    }
    d.emit("barrier", {});
  }
  return first;
}

// An op on tiles that each repeat their elements, or on literals, which the compiler may compute only once.
ValueId op_on_repeats(Draft& d) {
  const DType dtype = d.type(any_value(d, d.target.arithmetic)).dtype;
  const Shape& shape = d.policy.shape;
  const auto repeated = [&] {
    Shape own = d.choices.percent(25) ? Shape() : shape;
    if (!own.empty()) own[d.choices.below(own.size())] = 1;
    const Fill fill = any_fill(d);
    return broadcast(
        d,
        d.choices.percent(35) ? notable_constant(d, dtype) : load_plainly(d, dtype, own, fill_formula(d, dtype, fill)),
        shape);
  };
  const ValueId first = repeated();
  if (d.choices.percent(30))
    return d.emit(pick_op(d, dtype, is_fold).name, {first}, {{"axis", d.choices.between(0, std::ssize(shape) - 1)}});
  const ValueId second = repeated();
  return with(d, pick_op(d, dtype, d.choices.percent(25) ? is_comparison : is_arithmetic), first, second);
}

// Changes of shape in a row, and then perhaps an op that the order of the elements matters to.
ValueId view_chain(Draft& d) {
  const Values outer = std::exchange(d.pool, {any_value(d, kAllTypes)});
  for (std::int64_t left = d.choices.between(2, 3); left > 0; --left) d.pool = {varied(d, reshape(d))};
  const ValueId value = d.choices.percent(40) ? fold(d) : d.pool[0];
  d.pool = outer;
  return value;
}

// A load whose mask is a literal, or is what a `where` then selects by.
ValueId masked_load(Draft& d) {
  const DType dtype = d.choices.pick(d.policy.types);
  const Shape shape = any_shape(d);
  const auto any_condition = [&] {
    return d.choices.percent(20) ? d.constant(DType::I1, d.choices.below(2))
                                 : any_mask(d, d.choices.percent(60) ? Shape() : shape);
  };
  const ValueId mask = any_condition();
  const ValueId base = d.buffer_parameter(dtype, fill_formula(d, dtype, any_fill(d)));
  const ValueId cells = pointers(d, base, distinct_index(d, shape));
  const ValueId loaded = varied(d, d.emit("load", {cells, mask, partner(d, dtype, shape)}));
  if (d.choices.percent(25)) store(d, loaded, any_condition());
  const ValueId condition = d.choices.percent(65) ? mask : any_condition();
  Values sides{loaded, partner(d, dtype, shape)};
  if (d.choices.percent(30)) std::swap(sides[0], sides[1]);
  return d.emit("where", {condition, sides[0], sides[1]});
}

// An earlier statement again, with one thing changed, so that the two must not be merged.
ValueId near_copy(Draft& d) {
  std::vector<Statement> earlier;
  std::ranges::copy_if(d.statements(), std::back_inserter(earlier), [](const Statement& each) {
    return each.results.size() == 1 && each.regions.empty() && !each.op->has_effect && !each.op->annotates &&
           (!each.op->is_plumbing || is_op<"load">(each.op)) && each.operands.size() + each.attrs.items.size() > 1;
  });
  if (earlier.empty()) reject();
  const std::size_t drawn = d.choices.below(earlier.size());
  Statement copy = earlier[std::max(drawn, d.choices.below(earlier.size()))];
  const std::size_t last = copy.operands.size() - 1;
  if (copy.op->family == Family::Scan && d.choices.percent(60)) {
    copy.attrs.items["reverse"] = copy.attrs.flag("reverse") ? 0 : 1;
  } else if (copy.attrs.has("axis") && is_fold(*copy.op)) {
    copy.attrs.items["axis"] = (copy.attrs.number("axis") + 1) % std::ssize(d.type(copy.operands[0]).shape);
  } else if (last == 0 || d.type(copy.operands[last]).pointer ||
             (copy.op->elementwise == nullptr && !is_op<"load">(copy.op))) {
    reject();
  } else if (d.choices.percent(50)) {
    std::swap(copy.operands[last - 1], copy.operands[last]);
  } else {
    copy.operands[last] = any_other(d, d.type(copy.operands[last]));
  }
  const ValueId value = d.emit(copy.op->name, copy.operands, copy.attrs);
  if (d.type(value).pointer) reject();
  return value;
}

// Selects and branches on one condition, or on its opposite, which the compiler may merge.
ValueId shared_condition(Draft& d) {
  const ValueId condition = any_mask(d, {});
  ValueId value = any_value(d, kAllTypes);
  const Type type = d.type(value);
  for (std::int64_t left = d.choices.between(2, 3); left > 0; --left) {
    const ValueId own = d.choices.percent(25) ? d.emit("not", {condition}) : condition;
    const auto changed = [&] {
      if (d.choices.percent(40)) store(d, value);
      return Values{next_value(d, value)};
    };
    if (d.choices.percent(40)) {
      value = d.emit("where", {own, value, partner(d, type.dtype, type.shape)});
    } else {
      value = either_by(d, own, changed, [&] { return d.choices.percent(60) ? Values{value} : changed(); })[0];
    }
  }
  return value;
}

}  // namespace

ValueId tempt_rewrite(Draft& d) {
  constexpr std::array kKinds{two_ops,   compare_and_select, cast_chain,    op_on_repeats, view_chain, masked_load,
                              near_copy, shared_condition,   op_on_widened, fold_of_op,    same_cells};
  return kKinds.at(d.choices.weighted({5, 3, 3, 2, 3, 2, 2, 2, 3, 2, 2}))(d);
}

}  // namespace tridiff
