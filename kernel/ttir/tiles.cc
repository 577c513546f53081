// Imports the ops that make, move, multiply and fold whole tiles.
#include <algorithm>
#include <array>

#include "kernel/ops/elementwise.h"
#include "kernel/ttir/importer.h"
#include "support/text.h"

namespace tridiff::ttir {
namespace {

using enum DType;

ValueId dot(Importer& im, const Operation& op) {
  const ValueId a = im.whole(op, 0);
  const ValueId b = im.whole(op, 1);
  return import_dot(im, op, a, b, im.as(im.operand(op, 2), read_type(item(op.result_types, 0)).dtype));
}

// Its operands are a, b, the accumulator, and the scales that there are.
ValueId dot_scaled(Importer& im, const Operation& op) {
  require(op.text("lhs_k_pack") != "false" && op.text("rhs_k_pack") != "false", "it is packed along another axis");
  const Shape present = op.list("operandSegmentSizes");
  Ids operands;
  for (const std::string_view attr : {"a_elem_type", "b_elem_type"}) {
    const std::int64_t format = op.number(attr);
    require(format == 0 || format == 1 || (format >= 4 && format <= 6), "the model does not take that format");
    const DType stored = format == 0 ? E4M3 : format == 1 ? E5M2 : format == 4 ? U8 : format == 5 ? BF16 : F16;
    operands.push_back(im.as(im.whole(op, operands.size()), stored));
  }
  Attrs attrs;
  if (op.text("fastMath") == "true") attrs.items["fast_math"] = 1;
  const std::int64_t k = item(im.type(operands[0]).shape, 1) * (im.dtype(operands[0]) == U8 ? 2 : 1);
  std::size_t next = 3;
  for (std::size_t side = 0; side < 2; ++side) {
    if (item(present, 3 + side) != 0) {
      require(!is_float(im.dtype(im.operand(op, next))), "its scales are floats");
      operands.push_back(im.as(im.whole(op, next++), U8));
    } else {
      attrs.items["unscaled"] = static_cast<std::int64_t>(side);
      operands.push_back(im.shaped(im.literal(U8, 127), {item(im.type(operands[side]).shape, side), k / 32}));
    }
  }
  if (!im.is_literal(im.bits(op, 2), 0)) operands.push_back(im.whole(op, 2));
  return im.emit("dot_scaled", operands, attrs);
}

// A reduction or a scan. A combiner has a meaning only if it is associative, so it must be one that the model knows. It
// is recognized by its formula, such as "add(a0,b0)", where a0 and b0 are two elements of the first operand.
class Fold {
 public:
  Fold(Importer& im, const Operation& op)
      : im_(im), is_scan_(op.name == "tt.scan"), along_{{"axis", op.number("axis")}} {
    if (op.text("reverse") == "true") along_.items["reverse"] = 1;
    Types params;
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      const Imported imported = im.imported(op, i);
      const Type declared = read_type(op.operand_types[i]);
      const bool shuffled = imported.kind == Imported::Kind::Shuffled && !is_scan_ && op.operands.size() == 1 &&
                            declared.shape.size() == 1;
      tiles_.push_back(shuffled ? imported.id : im.whole(op, i));
      if (is_float(declared.dtype) != is_float(im.dtype(tiles_.back())))
        tiles_.back() = im.as(imported.id, declared.dtype);
      params.push_back({im.dtype(tiles_.back())});
    }
    const Types one_side = params;
    params.insert(params.end(), one_side.begin(), one_side.end());
    combiner_ = im.import_region(item(op.regions, 0), params);
    require(!tiles_.empty() && combiner_.yields.size() == tiles_.size(), "its combiner is malformed");
    for (const ValueId id : combiner_.yields) formulas_.push_back(formula(id, 0));
  }

  Ids results() {
    const std::string share = "where(eq(0,fadd(a2,b2)),0,fdiv(b2,fadd(a2,b2)))";
    const std::vector<std::string> welford{
        "fadd(a0,fmul(fsub(b0,a0)," + share + "))",
        "fadd(fadd(a1,b1),fmul(fmul(a2,fmul(fsub(b0,a0),fsub(b0,a0)))," + share + "))", "fadd(a2,b2)"};
    if (!is_scan_ && formulas_ == welford)
      return im_.emit({kOpNamed<"reduce">, tiles_, {{"axis", along_.number("axis")}, {"combine", "welford"}}});
    if (std::optional<Ids> both = with_index()) return *both;
    Ids ids;
    for (std::size_t k = 0; k < tiles_.size(); ++k) ids.push_back(result(k));
    return ids;
  }

 private:
  // An op that depends on the sign of its operands has a u after its name if they have none.
  std::string formula(ValueId id, int depth) const {
    const auto param = static_cast<std::size_t>(std::ranges::find(combiner_.params, id) - combiner_.params.begin());
    if (param < combiner_.params.size())
      return fmt::format("{}{}", param < tiles_.size() ? 'a' : 'b', param % tiles_.size());
    if (const std::optional<Bits> constant = im_.program().values[id].constant) return std::to_string(*constant);
    const Statement* const maker = im_.maker(id);
    if (maker == nullptr || maker->operands.empty() || maker->operands.size() > 3 || depth > 8) return "?";
    const std::string_view name = maker->op->name;
    const DType type = im_.dtype(maker->operands[0]);
    if (name == "bitcast" && !is_float(type) && !is_float(im_.dtype(id))) return formula(maker->operands[0], depth + 1);
    std::vector<std::string> parts;
    parts.reserve(maker->operands.size());
    for (const ValueId operand : maker->operands) parts.push_back(formula(operand, depth + 1));
    if (is_among(name, "add mul and or xor min max eq ne fadd fmul fmin fmax fmin_nan fmax_nan"))
      std::ranges::sort(parts);
    const bool no_sign = kUnsigned.has(type) && is_among(name, "min max lt gt");
    return fmt::format("{}{}({})", name, no_sign ? "u" : "", fmt::join(parts, ","));
  }

  static bool is_among(std::string_view name, std::string_view names) {
    return std::ranges::count(split(names, " "), name) != 0;
  }

  // The type in which Triton checks the combiner for overflow, if it does.
  std::optional<DType> checked_type() const {
    const auto is = [](std::string_view name) { return [=](const Statement& each) { return each.op->name == name; }; };
    if (std::ranges::none_of(combiner_.body, is("assert"))) return {};
    const auto widening = std::ranges::find_if(combiner_.body, is("cast"));
    require(widening != combiner_.body.end() && tiles_.size() == 1, "its combiner has an assertion");
    return im_.dtype(widening->operands[0]);
  }

  ValueId fold(std::string_view reduction, std::string_view scan, ValueId tile) {
    return im_.emit(is_scan_ ? scan : reduction, {tile}, along_);
  }

  ValueId combine(const Ids& tiles, std::string combiners) {
    Statement statement{&find_op(is_scan_ ? "associative_scan" : "reduce"), tiles, along_};
    statement.attrs.items["combine"] = std::move(combiners);
    return im_.emit(std::move(statement)).back();
  }

  ValueId extreme(bool larger, ValueId tile) {
    return larger ? fold("reduce_max", "cummax", tile) : fold("reduce_min", "cummin", tile);
  }

  ValueId extreme_or_nan(bool larger, ValueId tile) {
    const DType type = im_.dtype(tile);
    const ValueId has_nan = combine({im_.emit("ne", {tile, tile})}, "or");
    return im_.emit("where", {has_nan, im_.literal(type, nan_bits(type)), extreme(larger, tile)});
  }

  ValueId signed_as(std::string_view name, ValueId tile) {
    const DType type = im_.dtype(tile);
    return is_float(type) ? tile : im_.as(tile, with_sign(type, !name.ends_with('u')));
  }

  // Triton's tests pin down that tl.sum(a[:, :, None] * b[None, :, :], 1) becomes a dot, and so is computed in tf32.
  std::optional<ValueId> as_dot(ValueId tile) {
    const Statement* const product = im_.maker(tile);
    const Shape shape = im_.type(tile).shape;
    if (!im_.is_of_launch() || im_.dtype(tile) != F32 || product == nullptr || !is_op<"fmul">(product->op) ||
        shape.size() != 3 || along_.number("axis") != 1 || std::ranges::min(shape) < 16)
      return {};
    const Ids sides = product->operands;
    if (im_.type(sides[0]).shape != Shape{shape[0], shape[1], 1} ||
        im_.type(sides[1]).shape != Shape{1, shape[1], shape[2]})
      return {};
    const ValueId a = im_.emit("reshape", {sides[0]}, {{"shape", Shape{shape[0], shape[1]}}});
    const ValueId b = im_.emit("reshape", {sides[1]}, {{"shape", Shape{shape[1], shape[2]}}});
    Statement dot{kOpNamed<"dot">, {a, b}, {{"input_precision", "tf32"}, {"from_sum", 1}}};
    return im_.emit(std::move(dot), {{F32, {shape[0], shape[2]}}})[0];
  }

  ValueId result(std::size_t k) {
    const ValueId tile = tiles_[k];
    const std::string& text = formulas_[k];
    const auto is = [&](std::string_view pattern) { return text == fmt::format(fmt::runtime(pattern), k, k - 1); };
    const std::string name = text.substr(0, text.find('('));
    const std::optional<DType> checked = checked_type();
    if (checked && is("add(a{0},b{0})")) return fold("sum", "cumsum", im_.as(tile, *checked));
    if (checked && is_scan_ && is("mul(a{0},b{0})")) return fold({}, "cumprod", im_.as(tile, *checked));
    require(!checked, "its combiner has an assertion");
    if (text == fmt::format("{1}(a{0},b{0})", k, name)) {
      if (const auto product = name == "fadd" && !is_scan_ ? as_dot(tile) : std::nullopt) return *product;
      if (name == "fadd" || (name == "add" && !im_.checks_overflow())) return fold("sum", "cumsum", tile);
      if (name == "fmul" && is_scan_ && !im_.is_of_launch()) return fold({}, "cumprod", tile);
      if (name == "xor") return fold("xor_sum", "cumxor", tile);
      if (is_among(name, "add mul and or")) return combine({tile}, name);
      if (is_among(name, "min minu max maxu fmin fmax"))
        return extreme(name.find("max") != std::string::npos, signed_as(name, tile));
      if (is_among(name, "fmin_nan fmax_nan")) return extreme_or_nan(name == "fmax_nan", tile);
    }
    // PyTorch spells its minimum and maximum so.
    for (const std::string relation : {"lt", "gt", "ltu", "gtu"}) {
      if (is("where(or(" + relation + "(a{0},b{0}),ne(a{0},a{0})),a{0},b{0})"))
        return extreme_or_nan(relation[0] == 'g', tile);
      if (!is_float(im_.dtype(tile)) && is("where(" + relation + "(a{0},b{0}),a{0},b{0})"))
        return extreme(relation[0] == 'g', signed_as(relation, tile));
    }
    const auto follows = [&](std::string_view before) {
      return k > 0 && formulas_[k - 1] == fmt::format("{1}(a{0},b{0})", k - 1, before);
    };
    if (follows("mul") && is("add(b{0},mul(a{0},b{1}))"))
      return combine({im_.as(tiles_[k - 1], im_.dtype(tile)), tile}, "mul,linear");
    if (follows("or") && is("where(b{1},b{0},add(a{0},b{0}))")) return combine({tiles_[k - 1], tile}, "or,segments");
    if (follows("or") && is("where(b{1},b{0},a{0})")) return combine({tiles_[k - 1], tile}, "or,latest");
    // A script's floats are no whole numbers, so launch_ops.cc does better for those.
    if (!im_.is_of_launch() && follows("fmul") && is("fadd(b{0},fmul(a{0},b{1}))"))
      return combine({tiles_[k - 1], tile}, "fmul,flinear");
    if (!im_.is_of_launch() && follows("or") && is("where(b{1},b{0},fadd(a{0},b{0}))"))
      return combine({tiles_[k - 1], tile}, "or,fsegments");
    throw BadInput("the model does not know the combiner {:.100}", text);
  }

  // Whether each element is its own position along the axis.
  bool counts_along_axis(ValueId id) const {
    const Statement* maker = im_.maker(id);
    if (maker != nullptr && is_op<"broadcast">(maker->op)) id = maker->operands[0];
    const Shape shape = im_.type(id).shape;
    const auto axis = static_cast<std::size_t>(along_.number("axis"));
    maker = im_.maker(id);
    while (maker != nullptr && is_op<"expand_dims">(maker->op)) maker = im_.maker(maker->operands[0]);
    return maker != nullptr && is_op<"arange">(maker->op) && maker->attrs.number("start") == 0 &&
           item(shape, axis) == count_of(shape) && count_of(shape) == item(im_.type(tiles_[0]).shape, axis);
  }

  // An extreme value, and the lowest index that it has. In PyTorch's form, a NaN is the most extreme.
  std::optional<Ids> with_index() {
    const auto chooses_by = [&](const std::string& first) {
      return formulas_[0] == "where(" + first + ",a0,b0)" && formulas_[1] == "where(" + first + ",a1,b1)";
    };
    if (is_scan_ || tiles_.size() != 2) return {};
    for (const std::string relation : {"lt", "gt", "ltu", "gtu"}) {
      const bool larger = relation[0] == 'g';
      const bool plain = chooses_by("or(and(eq(a0,b0),lt(a1,b1))," + relation + "(a0,b0))");
      const bool with_nan =
          chooses_by("or(and(lt(a1,b1),or(and(ne(a0,a0),ne(b0,b0)),eq(a0,b0))),or(and(ne(a0,a0),xor(1,ne(b0,b0)))," +
                     relation + "(a0,b0)))");
      if (!plain && !with_nan) continue;
      const ValueId tile = signed_as(relation, tiles_[0]);
      if (plain && counts_along_axis(tiles_[1])) {
        const ValueId index = im_.emit(larger ? "argmax" : "argmin", {tile}, along_);
        const ValueId value = extreme(larger, tile);
        // Where a NaN leaves the index open, the value is open too.
        return Ids{im_.emit("where", {im_.emit("ge", {index, im_.literal(I32, 0)}), value, value}), index};
      }
      if (plain && is_float(im_.dtype(tile))) return {};
      const ValueId value = with_nan ? extreme_or_nan(larger, tile) : extreme(larger, tile);
      const ValueId beside = im_.type(value).is_scalar() ? value : im_.emit("expand_dims", {value}, along_);
      const ValueId hit = im_.emit("or", {im_.emit("eq", {tile, beside}), im_.emit("ne", {tile, tile})});
      const ValueId indices = signed_as("lt", tiles_[1]);
      const ValueId last = im_.literal(im_.dtype(indices), sign_bit(im_.dtype(indices)) - 1);
      return Ids{value, extreme(false, im_.emit("where", {hit, indices, last}))};
    }
    return {};
  }

  Importer& im_;
  bool is_scan_;
  Attrs along_;
  Ids tiles_;
  Region combiner_;
  std::vector<std::string> formulas_;
};

// In its full shape, and in whatever type it has.
ValueId moved(Importer& im, const Operation& op, std::size_t i) {
  const ValueId id = im.bits(op, i);
  return im.shaped(id, read_type(op.operand_types[i]).shape);
}

ValueId joined(Importer& im, const Operation& op) {
  const ValueId first = im.whole(op, 0);
  return im.emit("join", {first, im.as(im.whole(op, 1), im.dtype(first))});
}

Imported reshape(Importer& im, const Operation& op) {
  const Shape shape = read_type(item(op.result_types, 0)).shape;
  const auto in_open_order = [&](ValueId id) {
    if (!im.order())
      return Imported{im.type(id).shape == shape ? id : im.emit("reshape", {id}, {{"shape", shape}}),
                      Imported::Kind::Shuffled};
    // With efficient_layout, the layouts say which order it is. They were chosen to keep what the next op needs.
    if (im.order() == OpenOrder::Reverse && !op.has("efficient_layout"))
      id = im.emit("flip", {im.emit("reshape", {id}, {{"shape", Shape{count_of(shape)}}})}, {{"axis", 0}});
    return Imported{im.emit("reshape", {id}, {{"shape", shape}})};
  };
  if (op.name == "tt.cat") return in_open_order(joined(im, op));
  const bool was_shuffled = im.imported(op, 0).kind == Imported::Kind::Shuffled;
  const ValueId from = was_shuffled ? im.imported(op, 0).id : moved(im, op, 0);
  const bool reorders = was_shuffled || (op.has("allow_reorder") && op.text("allow_reorder") != "false");
  if (reorders && count_of(shape) > 1) return in_open_order(from);
  return {im.type(from).shape == shape ? from : im.emit("reshape", {from}, {{"shape", shape}})};
}

std::optional<ValueId> tile_value_of(Importer& im, const Operation& op) {
  const auto axis = [&] { return Attrs{{"axis", op.number("axis")}}; };
  const auto shape = [&] { return read_type(item(op.result_types, 0)).shape; };
  if (op.name == "tt.get_program_id") return im.emit("program_id", {}, axis());
  if (op.name == "tt.get_num_programs") return im.emit("num_programs", {}, axis());
  if (op.name == "tt.make_range") return im.emit("arange", {}, {{"start", op.number("start")}, {"shape", shape()}});
  if (op.name == "tt.trans") return im.emit("permute", {moved(im, op, 0)}, {{"order", op.list("order")}});
  if (op.name == "tt.join") return joined(im, op);
  if (op.name == "tt.dot") return dot(im, op);
  if (op.name == "tt.dot_scaled") return dot_scaled(im, op);
  if (op.name == "tt.gather") return im.emit("gather", {moved(im, op, 0), im.whole(op, 1)}, axis());
  if (op.name == "tt.expand_dims") {
    const ValueId id = im.bits(op, 0);
    return im.type(id).is_scalar() ? id : im.emit("expand_dims", {id}, axis());
  }
  if (op.name == "tt.unsplat") return only_element(im, moved(im, op, 0));
  if (op.name != "tt.histogram") return {};
  Ids operands;
  for (std::size_t i = 0; i < op.operands.size(); ++i) operands.push_back(im.whole(op, i));
  return im.emit("histogram", operands, {{"shape", shape()}});
}

}  // namespace

ValueId only_element(Importer& im, ValueId tile) {
  return im.emit({kOpNamed<"split">, {im.shaped(im.emit("reshape", {tile}, {{"shape", Shape{1}}}), {2})}})[0];
}

ValueId import_dot(Importer& im, const Operation& op, ValueId a, ValueId b, ValueId accumulator) {
  Ids operands{a, b};
  const DType from = im.dtype(a);
  for (ValueId& id : operands) id = is_float(from) ? id : im.as(id, I8);
  Shape shape = im.type(a).shape;
  require(!shape.empty() && !im.type(b).shape.empty(), "it multiplies scalars");
  const std::int64_t k = std::exchange(shape.back(), im.type(b).shape.back());
  if (!im.is_literal(accumulator, 0)) operands.push_back(im.shaped(accumulator, shape));
  Attrs attrs;
  if (im.dtype(accumulator) == F16) attrs.items["half"] = 1;
  if (from == F32) {
    const auto precision = static_cast<std::size_t>(op.has("inputPrecision") ? op.number("inputPrecision") : 0);
    attrs.items["input_precision"] = std::string(item(Words{"tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"}, precision));
  }
  if (kFp8.has(from) && op.has("maxNumImpreciseAcc") && op.number("maxNumImpreciseAcc") <= k)
    attrs.items["max_num_imprecise_acc"] = op.number("maxNumImpreciseAcc");
  return im.emit("dot", operands, attrs);
}

bool import_tile_op(Importer& im, const Operation& op) {
  if (op.name == "tt.broadcast") {
    require(im.imported(op, 0).kind != Imported::Kind::Shuffled, "it takes elements that are in no defined order");
    im.bind(op, 0, im.imported(op, 0));
  } else if (op.name == "tt.reshape" || op.name == "tt.cat") {
    im.bind(op, 0, reshape(im, op));
  } else if (op.name == "tt.split") {
    im.bind(op, im.emit({kOpNamed<"split">, {moved(im, op, 0)}}));
  } else if (op.name == "tt.reduce" || op.name == "tt.scan") {
    im.bind(op, Fold(im, op).results());
  } else if (const std::optional<ValueId> value = tile_value_of(im, op)) {
    im.bind(op, {*value});
  } else {
    return false;
  }
  return true;
}

}  // namespace tridiff::ttir
