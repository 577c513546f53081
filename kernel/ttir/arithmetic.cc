// Imports the ops that work element by element.
#include <algorithm>
#include <array>

#include "kernel/ops/casts.h"
#include "kernel/ops/elementwise.h"
#include "kernel/ops/unprinted.h"
#include "kernel/ttir/importer.h"
#include "support/text.h"

namespace tridiff::ttir {
namespace {

using enum DType;

enum class Sign : std::uint8_t { Either, Signed, Unsigned };

struct Rule {
  std::string_view theirs;
  std::string_view ours;
  Sign sign = Sign::Either;
};

constexpr std::array<Rule, 45> kRules{{
    {"arith.addi", "add"},
    {"arith.subi", "sub"},
    {"arith.muli", "mul"},
    {"arith.andi", "and"},
    {"arith.ori", "or"},
    {"arith.xori", "xor"},
    {"arith.shli", "shl"},
    {"arith.divsi", "div", Sign::Signed},
    {"arith.divui", "div", Sign::Unsigned},
    {"arith.remsi", "rem", Sign::Signed},
    {"arith.remui", "rem", Sign::Unsigned},
    {"arith.shrsi", "shr", Sign::Signed},
    {"arith.shrui", "shr", Sign::Unsigned},
    {"arith.minsi", "min", Sign::Signed},
    {"arith.minui", "min", Sign::Unsigned},
    {"arith.maxsi", "max", Sign::Signed},
    {"arith.maxui", "max", Sign::Unsigned},
    {"math.absi", "abs", Sign::Signed},
    {"tt.mulhiui", "umulhi", Sign::Unsigned},
    {"arith.addf", "fadd"},
    {"arith.subf", "fsub"},
    {"arith.mulf", "fmul"},
    {"arith.divf", "fdiv"},
    {"arith.remf", "frem"},
    {"arith.negf", "fneg"},
    {"arith.minnumf", "fmin"},
    {"arith.maxnumf", "fmax"},
    {"arith.minimumf", "fmin_nan"},
    {"arith.maximumf", "fmax_nan"},
    {"math.absf", "fabs"},
    {"math.fma", "fma"},
    {"math.sqrt", "sqrt"},
    {"math.rsqrt", "rsqrt"},
    {"math.floor", "floor"},
    {"math.ceil", "ceil"},
    {"math.exp", "exp"},
    {"math.exp2", "exp2"},
    {"math.log", "log"},
    {"math.log2", "log2"},
    {"math.sin", "sin"},
    {"math.cos", "cos"},
    {"math.erf", "erf"},
    {"tt.precise_sqrt", "sqrt_rn"},
    {"tt.precise_divf", "div_rn"},
    {"tt.clampf", "clamp"},
}};

// By the number of their predicate.
constexpr std::array<std::string_view, 10> kIntegerRelations{"eq", "ne", "lt", "le", "gt",
                                                             "ge", "lt", "le", "gt", "ge"};
constexpr std::array<std::string_view, 14> kFloatRelations{"", "eq", "gt", "ge", "lt", "le", "",
                                                           "", "",   "",   "",   "",   "",   "ne"};

// An int1 that is taken as signed is 0 or -1.
ValueId extended(Importer& im, ValueId id, DType to, bool is_signed) {
  if (im.dtype(id) != I1) return im.converted(im.as(id, with_sign(im.dtype(id), is_signed)), to);
  if (!is_signed) return im.converted(id, to);
  return im.emit("where", {id, im.literal(to, all_ones(to)), im.literal(to, 0)});
}

ValueId lowest_bit(Importer& im, ValueId id) {
  return im.converted(im.emit("and", {id, im.literal(im.dtype(id), 1)}), I1);
}

// Gives them the type of the first that is no literal, with the sign that is asked for.
void unify(Importer& im, Ids& operands, Sign sign) {
  const auto leader = std::ranges::find_if(operands, [&](ValueId id) { return !im.program().is_constant(id); });
  DType type = im.dtype(leader == operands.end() ? item(operands, 0) : *leader);
  if (sign != Sign::Either && !is_float(type)) type = with_sign(type, sign == Sign::Signed);
  for (ValueId& id : operands) id = im.as(id, type);
}

ValueId apply(Importer& im, const Operation& op, std::string_view name, Sign sign = Sign::Either) {
  const Op& ours = find_op(name);
  Ids operands;
  for (std::size_t i = 0; i < op.operands.size(); ++i) operands.push_back(im.operand(op, i));
  const bool on_flags = im.dtype(item(operands, 0)) == I1 && !ours.types.has(I1);
  for (ValueId& id : operands) id = on_flags ? extended(im, id, I8, sign == Sign::Signed) : id;
  unify(im, operands, sign);
  const ValueId divisor = operands.back();
  const bool is_guarded = im.is_of_launch() && is_op<"div", "rem">(&ours) && !im.program().is_constant(divisor);
  if (is_guarded) operands.back() = im.emit({&kDivisor, {divisor}})[0];
  // Triton's tests pin down that the smallest integer modulo -1 is 0.
  if (const DType type = im.dtype(divisor); im.is_of_launch() && is_op<"rem">(&ours) && is_signed(type)) {
    const ValueId is_minus_one = im.emit("eq", {operands.back(), im.literal(type, all_ones(type))});
    operands.back() = im.emit("where", {is_minus_one, im.literal(type, 1), operands.back()});
  }
  ValueId result = im.emit(name, operands, im.checks_overflow() && ours.attrs == "wrap" ? Attrs{{"wrap", 1}} : Attrs());
  if (is_guarded) result = im.emit({&kQuotient, {result, divisor}})[0];
  return on_flags && im.dtype(result) != I1 ? lowest_bit(im, result) : result;
}

ValueId compare(Importer& im, const Operation& op, std::span<const std::string_view> relations) {
  const auto predicate = static_cast<std::size_t>(op.number("predicate"));
  if (op.name == "arith.cmpf" && (predicate == 7 || predicate == 14)) {  // ordered, and unordered
    const auto test = [&](std::size_t i) {
      return im.emit(predicate == 7 ? "eq" : "ne", {im.operand(op, i), im.operand(op, i)});
    };
    const ValueId first = test(0);
    return im.emit(predicate == 7 ? "and" : "or", {first, test(1)});
  }
  require(predicate < relations.size() && !relations[predicate].empty(), "the model has no such comparison");
  const bool equality = op.name == "arith.cmpf" || predicate < 2;
  return apply(im, op, relations[predicate], equality ? Sign::Either : predicate < 6 ? Sign::Signed : Sign::Unsigned);
}

// "3 : i32", "true", "0xFF800000 : f32" or "dense<1.500000e+00> : tensor<4xf16>".
ValueId constant(Importer& im, const Operation& op) {
  const DType type = read_type(item(op.result_types, 0)).dtype;
  const Words words = split(op.text("value"), "<> ");
  const std::string_view text = item(words, item(words, 0) == "dense" ? 1 : 0);
  if (text == "true" || text == "false") return im.literal(type, text == "true" ? 1 : 0);
  if (text.starts_with("0x")) return im.literal(type, parse_number<Bits>(text.substr(2), 16) & all_ones(type));
  return im.literal(
      type, is_float(type) ? encode(type, parse_number<double>(text)) : wrap(type, parse_number<std::int64_t>(text)));
}

std::optional<ValueId> convert(Importer& im, const Operation& op) {
  constexpr std::array<std::string_view, 10> kCasts{"arith.extsi",  "arith.extui",  "arith.trunci", "arith.sitofp",
                                                    "arith.uitofp", "arith.fptosi", "arith.fptoui", "arith.extf",
                                                    "arith.truncf", "tt.fp_to_fp"};
  if (std::ranges::count(kCasts, op.name) == 0) return {};
  const ValueId from = im.operand(op, 0);
  const DType to = read_type(item(op.result_types, 0)).dtype;
  if (op.name == "arith.extsi" || op.name == "arith.sitofp") {
    return is_float(to) && im.dtype(from) == I1 ? im.converted(extended(im, from, I8, true), to)
                                                : extended(im, from, to, true);
  }
  if (op.name == "arith.uitofp") return extended(im, from, to, false);
  if (op.name == "arith.extui") return extended(im, from, with_sign(to, im.dtype(from) == I1), false);
  if (op.name == "arith.trunci")
    return to == I1 ? lowest_bit(im, from) : im.converted(from, with_sign(to, is_signed(im.dtype(from))));
  require(to != I1, "it gives an int1");
  if (op.name == "arith.fptoui") return im.converted(from, with_sign(to, false));
  require(!op.has("roundingmode") && op.operands.size() == 1, "the model does not round in that way");
  if (!op.has("rounding") || op.number("rounding") == 1) return im.converted(from, to);
  require(op.number("rounding") == 0, "the model does not round in that way");
  return im.emit("cast", {from}, {{"to", std::string(name_of(to))}, {"rounding", "rtz"}});
}

ValueId call_libdevice(Importer& im, const Operation& op) {
  const std::string symbol = unquoted(op.text("symbol"));
  std::string name = symbol.starts_with("__nv_") ? symbol.substr(5) : "";
  const DType type = im.dtype(im.operand(op, 0));
  // The functions of fp32 end in f, and a few of fp64 in d.
  if (name.ends_with(type == F32 ? "f" : "isnand") || name == "isinfd" || name == "signbitd") name.pop_back();
  name = name == "rint" ? "libdevice.nearbyint" : name == "fabs" || name == "fma" ? name : "libdevice." + name;
  if (!is_float(type) || std::ranges::count(all_ops(), name, &Op::name) == 0)
    throw BadInput("the model has no function {:.60}", symbol);
  const ValueId result = apply(im, op, name);
  // All that Triton does with the integer of a predicate is to compare it with zero.
  return im.converted(result, read_type(item(op.result_types, 0)).dtype);
}

// Only the pieces of PTX that the model has an op for.
ValueId call_assembly(Importer& im, const Operation& op) {
  const std::string call = fmt::format("({}, {},", op.text("asm_string"), op.text("constraints"));
  for (const Op* ours : all_ops()) {
    if (ours->family != Family::Custom || ours->elementwise == nullptr ||
        ours->elementwise->spelling.find(call) == std::string::npos)
      continue;
    Ids operands;
    for (std::size_t i = 0; i < op.operands.size(); ++i)
      operands.push_back(im.as(im.whole(op, i), ours->types.list()[0]));
    return im.emit(ours->name, operands);
  }
  throw BadInput("the model does not run PTX");
}

// A pointer keeps its type too, unless the size of its elements changes.
Imported reinterpret(Importer& im, const Operation& op, Imported value) {
  const Type to = read_type(item(op.result_types, 0));
  const DType from = im.dtype(value.id);
  // The range of a float would not survive a cast to the bits of another type.
  const bool needs_own_type = im.is_of_launch() && is_float(to.dtype);
  if (to.pointer && (size_of(to.dtype) != size_of(from) || needs_own_type)) value.id = im.as(value.id, to.dtype);
  return value;
}

// An address may only be moved by some bytes, and become a pointer again.
std::optional<Imported> address(Importer& im, const Operation& op) {
  const auto is_address = [&](std::size_t i) { return im.imported(op, i).kind == Imported::Kind::Address; };
  if (op.name == "tt.ptr_to_int") return Imported{im.bits(op, 0), Imported::Kind::Address};
  if (op.name == "arith.addi" && (is_address(0) || is_address(1))) {
    Imported moved = im.imported(op, is_address(0) ? 0 : 1);
    const ValueId bytes = im.as(im.bits(op, is_address(0) ? 1 : 0), I64);
    moved.bytes = moved.bytes ? im.emit("add", {*moved.bytes, bytes}) : bytes;
    return moved;
  }
  if (op.name != "tt.int_to_ptr") return {};
  require(is_address(0), "its address does not come from an argument");
  const Imported from = im.imported(op, 0);
  if (!from.bytes) return reinterpret(im, op, {from.id});
  const DType to = read_type(item(op.result_types, 0)).dtype;
  const DType own = im.dtype(from.id);
  return Imported{im.emit("cast_pointer", {from.id, *from.bytes}, cast_to(size_of(own) == size_of(to) ? own : to))};
}

ValueId select(Importer& im, const Operation& op) {
  const ValueId condition = im.operand(op, 0);
  Ids choices{im.bits(op, 1), im.bits(op, 2)};
  if (im.dtype(choices[0]) != im.dtype(choices[1])) choices = {im.operand(op, 1), im.operand(op, 2)};
  unify(im, choices, Sign::Either);
  return im.emit("where", {condition, choices[0], choices[1]});
}

// The quotient is one more than the truncated one if it is positive and not whole.
ValueId divide_upward(Importer& im, const Operation& op) {
  const ValueId quotient = apply(im, op, "div", Sign::Signed);
  const ValueId rest = apply(im, op, "rem", Sign::Signed);
  const ValueId zero = im.literal(im.dtype(rest), 0);
  const auto is_negative = [&](ValueId id) { return im.emit("lt", {im.as(id, im.dtype(rest)), zero}); };
  const ValueId is_positive = im.emit("eq", {is_negative(rest), is_negative(im.operand(op, 1))});
  const ValueId goes_up = im.emit("and", {im.emit("ne", {rest, zero}), is_positive});
  return im.emit("add", {quotient, im.converted(goes_up, im.dtype(quotient))},
                 im.checks_overflow() ? Attrs{{"wrap", 1}} : Attrs());
}

std::optional<ValueId> compute(Importer& im, const Operation& op) {
  if (op.name == "arith.constant") return constant(im, op);
  if (op.name == "arith.ceildivsi") return divide_upward(im, op);
  if (op.name == "arith.select") return select(im, op);
  if (op.name == "arith.cmpi") return compare(im, op, kIntegerRelations);
  if (op.name == "arith.cmpf") return compare(im, op, kFloatRelations);
  if (op.name == "tt.extern_elementwise") return call_libdevice(im, op);
  if (op.name == "tt.elementwise_inline_asm") return call_assembly(im, op);
  const auto* const rule = std::ranges::find(kRules, op.name, &Rule::theirs);
  if (rule == kRules.end()) return convert(im, op);
  const ValueId result = apply(im, op, rule->ours, rule->sign);
  if (op.name != "tt.clampf" || op.number("propagateNan") == 0) return result;
  const ValueId x = im.operand(op, 0);
  return im.emit("where", {im.emit("ne", {x, x}), im.literal(im.dtype(x), nan_bits(im.dtype(x))), result});
}

}  // namespace

bool import_arithmetic(Importer& im, const Operation& op) {
  if (op.name == "tt.splat" || op.name == "tt.bitcast" || op.name == "arith.bitcast") {
    im.bind(op, 0, reinterpret(im, op, im.imported(op, 0)));
  } else if (const std::optional<Imported> pointer = address(im, op)) {
    im.bind(op, 0, *pointer);
  } else if (const std::optional<ValueId> result = compute(im, op)) {
    im.bind(op, {*result});
  } else {
    return false;
  }
  return true;
}

}  // namespace tridiff::ttir
