// Imports pointers, loads, stores and atomics.
#include <array>

#include "kernel/ttir/events.h"
#include "kernel/ttir/importer.h"
#include "support/text.h"

namespace tridiff::ttir {
namespace {

using enum DType;

constexpr std::string_view kUpdates = "and or xor add fadd max min umax umin xchg";

// For an attribute whose values are numbered from 1.
std::string choice(const Operation& op, std::string_view attr, std::string_view names) {
  return std::string(item(split(names, " "), static_cast<std::size_t>(op.number(attr)) - 1));
}

// It changes no meaning, and a statement takes only one such hint.
Attrs caching(const Operation& op, std::string_view modifiers) {
  std::string words(op.text("cachePolicy"));
  if (op.has("cache"))
    words = choice(op, "cache", "none ca cg wb cs wt cv") + " " + choice(op, "evict", "none evict_first evict_last");
  if (op.text("isVolatile") == "true") return {{"volatile", 1}};
  for (const std::string_view word : split(words, "<>,= ")) {
    if (word.size() == 2 && modifiers.find(word) != std::string_view::npos)
      return {{"cache_modifier", "." + std::string(word)}};
    if (word == "evict_first" || word == "evict_last") return {{"eviction_policy", std::string(word)}};
  }
  return {};
}

// Triton loads and stores an int1 as an int8.
ValueId loaded(Importer& im, const Operation& op, ValueId id) {
  return im.dtype(id) == I1 ? im.converted(id, read_type(item(op.result_types, 0)).dtype) : id;
}

ValueId stored(Importer& im, ValueId id, ValueId pointer) {
  if (im.dtype(pointer) != I1 || im.dtype(id) == I1) return im.as(id, im.dtype(pointer));
  if (im.is_literal(id, 0) || im.is_literal(id, 1)) return im.literal(I1, im.is_literal(id, 1) ? 1 : 0);
  const Statement* const cast = im.maker(id);
  require(cast != nullptr && is_op<"cast">(cast->op) && im.dtype(cast->operands[0]) == I1,
          "an int1 in memory may get a value other than 0 and 1");
  return cast->operands[0];
}

Attrs boundaries(const Operation& op) {
  Attrs attrs;
  if (const Shape axes = op.list("boundaryCheck"); !axes.empty()) attrs.items["boundary_check"] = axes;
  if (op.has("padding")) attrs.items["padding_option"] = choice(op, "padding", "zero nan");
  return attrs;
}

ValueId load(Importer& im, const Operation& op) {
  const ValueId pointer = im.whole(op, 0);
  if (im.type(pointer).window != Window::None) return im.emit("block_load", {pointer}, boundaries(op));
  Ids operands{pointer};
  if (op.operands.size() > 1) operands.push_back(im.operand(op, 1));
  if (im.is_in_partition()) im.emit(statement_of({Event::Kind::Read}, operands));
  if (op.operands.size() > 2) operands.push_back(stored(im, im.bits(op, 2), pointer));
  return loaded(im, op, im.emit("load", operands, caching(op, "ca cg cv")));
}

// A window takes a value in its full shape.
ValueId tile_for(Importer& im, const Operation& op, ValueId window) {
  return im.shaped(stored(im, im.bits(op, 1), window), im.type(window).shape);
}

void store(Importer& im, const Operation& op) {
  const ValueId pointer = im.whole(op, 0);
  if (im.type(pointer).window != Window::None) {
    im.emit("block_store", {pointer, tile_for(im, op, pointer)}, boundaries(op));
    return;
  }
  Ids operands{pointer};
  if (op.operands.size() > 2) operands.push_back(im.operand(op, 2));
  if (im.is_in_partition()) im.emit(statement_of({Event::Kind::Write}, operands));
  operands.insert(operands.begin() + 1, stored(im, im.bits(op, 1), pointer));
  im.emit("store", operands, caching(op, "wb cg cs wt"));
}

// Triton spells a float minimum or maximum as two masked atomics on the bits: a signed one for the values from +0 up,
// and the opposite unsigned one for the others.
std::string update_of(Importer& im, const Operation& op, DType held) {
  std::string kind = choice(op, "atomic_rmw_op", kUpdates);
  if (kind == "xchg") return kind;
  const bool extreme = kind.ends_with("max") || kind.ends_with("min");
  const bool is_unsigned = kind.starts_with('u');
  if (is_float(held) && extreme) {
    const Statement* const mask = im.maker(im.bits(op, 2));
    require(im.dtype(im.bits(op, 1)) == held && mask != nullptr && is_op<"and">(mask->op),
            "it compares floats as integers");
    return kind.ends_with("max") != is_unsigned ? "max" : "min";
  }
  require(is_float(held) == (kind == "fadd") && (!extreme || is_signed(held) != is_unsigned),
          "its pointer was cast to another kind of number");
  return is_unsigned || kind == "fadd" ? kind.substr(1) : kind;
}

// A launch may have cast an atomic's pointer to the kind of number that the op takes.
ValueId atomic_pointer(Importer& im, const Operation& op) {
  const ValueId pointer = im.whole(op, 0);
  if (!im.is_of_launch() || op.name == "tt.atomic_cas" || im.attempt([&] { update_of(im, op, im.dtype(pointer)); }))
    return pointer;
  const bool is_unsigned = choice(op, "atomic_rmw_op", kUpdates).starts_with('u');
  const DType declared = read_type(op.operand_types[0]).dtype;
  return im.as(pointer, is_float(declared) ? declared : with_sign(declared, !is_unsigned));
}

ValueId atomic(Importer& im, const Operation& op) {
  const ValueId pointer = atomic_pointer(im, op);
  const Type held = im.type(pointer);
  const Attrs attrs{{"sem", choice(op, "sem", "relaxed acquire release acq_rel")},
                    {"scope", choice(op, "scope", "gpu cta sys")}};
  const auto data = [&](std::size_t i) { return im.shaped(im.as(im.bits(op, i), held.dtype), held.shape); };
  Ids operands{pointer, data(1)};
  if (op.name == "tt.atomic_cas") {
    operands.push_back(data(2));
    return im.emit("atomic_cas", operands, attrs);
  }
  if (op.operands.size() > 2 && !im.is_literal(im.bits(op, 2), 1)) operands.push_back(im.operand(op, 2));
  return im.emit("atomic_" + update_of(im, op, held.dtype), operands, attrs);
}

// The first operand, and the others from `first` on.
Ids window_operands(Importer& im, const Operation& op, std::size_t first) {
  return ttir::window_operands(im, op, im.bits(op, 0), first, op.operands.size());
}

ValueId make_descriptor(Importer& im, const Operation& op) {
  Ids operands = window_operands(im, op, 1);
  require(im.is_literal(operands.back(), 1) || im.is_of_launch(), "its last stride is not the constant 1");
  require(!op.has("padding") || op.number("padding") == 1, "it pads with NaN");
  operands.pop_back();
  return im.emit("make_descriptor", operands, {{"shape", read_type(item(op.result_types, 0)).shape}});
}

// A case's own atomic loads and stores have no races. Those of a user's kernel may, which a plain access would be
// blamed for.
bool is_plain_atomic(const Importer& im, const Operation& op, std::string_view name) {
  return op.name == name && im.is_of_case();
}

std::optional<ValueId> access_value_of(Importer& im, const Operation& op) {
  if (op.name == "tt.load" || is_plain_atomic(im, op, "tt.atomic_load")) return load(im, op);
  if (op.name == "tt.atomic_rmw" || op.name == "tt.atomic_cas") return atomic(im, op);
  if (op.name == "tt.make_tensor_descriptor") return make_descriptor(im, op);
  if (op.name == "tt.descriptor_load" || op.name == "tt.descriptor_gather")
    return im.emit("descriptor_load", window_operands(im, op, 1));
  if (op.name == "tt.advance") return im.emit("advance", window_operands(im, op, 1));
  if (op.name == "tt.make_tensor_ptr") {
    return im.emit("make_block_ptr", window_operands(im, op, 1),
                   {{"shape", read_type(item(op.result_types, 0)).shape}, {"order", op.list("order")}});
  }
  if (op.name != "tt.addptr") return {};
  // An offset is signed, whatever it was made as.
  const ValueId offset = im.operand(op, 1);
  return im.emit("addptr", {im.bits(op, 0), im.as(offset, with_sign(im.dtype(offset), true))});
}

}  // namespace

// Larger ones would not fit a case's buffers.
Ids window_operands(Importer& im, const Operation& op, ValueId first, std::size_t from, std::size_t to) {
  Ids operands{first};
  for (std::size_t i = from; i < to; ++i) {
    const ValueId id = op.operand_types[i].starts_with("tensor<") ? im.whole(op, i) : im.operand(op, i);
    const Statement* const cast = im.maker(id);
    const bool widened = cast != nullptr && is_op<"cast">(cast->op) && im.dtype(cast->operands[0]) == I32;
    operands.push_back(widened ? cast->operands[0] : im.converted(id, I32));
  }
  return operands;
}

Attrs descriptor_update(const Operation& op) {
  if (!op.name.ends_with("reduce")) return {};
  return {{"combine", choice(op, "kind", "add min max inc dec and or xor")}};
}

bool import_access(Importer& im, const Operation& op) {
  if (const std::optional<ValueId> value = access_value_of(im, op)) {
    im.bind(op, {*value});
  } else if (op.name == "tt.store" || is_plain_atomic(im, op, "tt.atomic_store")) {
    store(im, op);
  } else if (op.name == "tt.descriptor_store" || op.name == "tt.descriptor_reduce") {
    Ids operands = window_operands(im, op, 2);
    operands.insert(operands.begin() + 1, tile_for(im, op, operands[0]));
    im.emit("descriptor_store", operands, descriptor_update(op));
  } else if (op.name == "tt.descriptor_scatter") {
    Ids operands = ttir::window_operands(im, op, im.bits(op, 0), 1, 3);
    operands.insert(operands.begin() + 1, im.as(im.whole(op, 3), im.dtype(operands[0])));
    im.emit("descriptor_store", operands);
  } else if (op.name == "gpu.barrier" || op.name == "ttg.barrier") {
    im.emit("barrier", {});
  } else {
    return false;
  }
  return true;
}

}  // namespace tridiff::ttir
