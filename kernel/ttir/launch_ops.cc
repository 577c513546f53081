// Imports what only a script's launch can hold: any combiner, map_elementwise, addresses as integers, and the
// descriptor ops in more forms than the model's own have.
#include <algorithm>

#include "kernel/ops/casts.h"
#include "kernel/ops/unprinted.h"
#include "kernel/ttir/importer.h"
#include "support/text.h"

namespace tridiff::ttir {
namespace {

using enum DType;

// 0, 1, 2 and so on along one axis of a tile of this rank.
ValueId positions(Importer& im, std::size_t rank, std::size_t axis, std::int64_t count) {
  Shape along(rank, 1);
  along[axis] = count;
  return im.emit("reshape", {im.emit("arange", {}, {{"start", 0}, {"shape", Shape{count}}})}, {{"shape", along}});
}

Ids whole_operands(Importer& im, const Operation& op) {
  Ids ids;
  for (std::size_t i = 0; i < op.operands.size(); ++i) ids.push_back(im.whole(op, i));
  return ids;
}

// A reduction combines neighbours in a tree, and a scan each element with the one 1, 2, 4 and so on before it.
Ids fold_in_one_order(Importer& im, const Operation& op) {
  Ids tiles = whole_operands(im, op);
  Shape shape = im.type(item(tiles, 0)).shape;
  const auto axis = static_cast<std::size_t>(op.number("axis"));
  const Attrs along{{"axis", op.number("axis")}};
  const std::int64_t length = item(shape, axis);
  const auto number = [&](std::int64_t value) { return im.literal(I32, static_cast<Bits>(value)); };
  const auto combine = [&](ValueId left, ValueId right) {
    Ids sides;
    for (const ValueId index : {left, right}) {
      for (const ValueId tile : tiles) sides.push_back(im.emit("gather", {tile, im.shaped(index, shape)}, along));
    }
    Ids combined = im.for_each_element(item(op.regions, 0), sides, shape);
    for (std::size_t i = 0; i < tiles.size(); ++i) combined[i] = im.as(item(combined, i), im.dtype(tiles[i]));
    return combined;
  };
  if (op.name == "tt.reduce") {
    while (shape[axis] > 1) {
      const ValueId even = im.emit("shl", {positions(im, shape.size(), axis, shape[axis] /= 2), number(1)});
      tiles = combine(even, im.emit("or", {even, number(1)}));
    }
    const Shape result = read_type(item(op.result_types, 0)).shape;
    for (ValueId& id : tiles)
      id = result.empty() ? only_element(im, id) : im.emit("reshape", {id}, {{"shape", result}});
    return tiles;
  }
  const auto flip = [&] {
    for (ValueId& id : tiles) id = op.text("reverse") == "true" ? im.emit("flip", {id}, along) : id;
  };
  flip();
  const ValueId here = positions(im, shape.size(), axis, length);
  for (std::int64_t distance = 1; distance < length; distance *= 2) {
    const Ids combined = combine(im.emit("sub", {im.emit("max", {here, number(distance)}), number(distance)}), here);
    const ValueId has_left = im.emit("ge", {here, number(distance)});
    for (std::size_t i = 0; i < tiles.size(); ++i) tiles[i] = im.emit("where", {has_left, combined[i], tiles[i]});
  }
  flip();
  return tiles;
}

// The pointers and the mask of a descriptor's elements, given their coordinates along each axis.
std::pair<ValueId, ValueId> described(Importer& im, ValueId descriptor, const Ids& coordinates) {
  const Statement* const maker = im.maker(descriptor);
  require(maker != nullptr && maker->operands.size() == 2 * coordinates.size(), "its descriptor is carried by a loop");
  const Ids made = maker->operands;
  ValueId pointers = made[0];
  ValueId mask = im.literal(I1, 1);
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
    const ValueId at = im.converted(coordinates[axis], I64);
    const ValueId stride = axis + 1 < coordinates.size() ? made[1 + coordinates.size() + axis] : im.literal(I32, 1);
    pointers = im.emit("addptr", {pointers, im.emit("mul", {at, im.converted(stride, I64)})});
    const ValueId inside = im.emit("lt", {im.as(at, U64), im.as(im.converted(made[1 + axis], I64), U64)});
    mask = im.emit("and", {mask, inside});
  }
  return {pointers, mask};
}

void reduce_through_descriptor(Importer& im, const Operation& op) {
  const Ids at = window_operands(im, op, im.bits(op, 0), 2, op.operands.size());
  const Type block = im.type(at[0]);
  Ids coordinates;
  for (std::size_t axis = 0; axis < block.shape.size(); ++axis)
    coordinates.push_back(
        im.emit("add", {positions(im, block.shape.size(), axis, block.shape[axis]), item(at, 1 + axis)}));
  const auto [pointers, mask] = described(im, at[0], coordinates);
  im.emit("atomic_" + descriptor_update(op).text("combine"), {pointers, im.as(im.whole(op, 1), block.dtype), mask});
}

void gather_or_scatter(Importer& im, const Operation& op) {
  const Type block = im.type(im.bits(op, 0));
  const ValueId rows = im.emit("expand_dims", {im.whole(op, 1)}, {{"axis", 1}});
  const ValueId columns = im.emit("add", {positions(im, 2, 1, item(block.shape, 1)), im.as(im.operand(op, 2), I32)});
  const auto [pointers, mask] = described(im, im.bits(op, 0), {rows, columns});
  if (op.name == "tt.descriptor_gather") {
    im.bind(op, {im.emit("load", {pointers, mask, im.literal(block.dtype, 0)})});
  } else {
    im.emit("store", {pointers, im.as(im.whole(op, 3), block.dtype), mask});
  }
}

bool only_computes(const Operation& op) {
  if (op.name == "tt.elementwise_inline_asm") return op.text("asm_string").find('[') == std::string_view::npos;
  return op.name.starts_with("arith.") || op.name.starts_with("math.") ||
         std::ranges::count(
             split("tt.extern_elementwise tt.fp_to_fp tt.dot tt.dot_scaled tt.histogram tt.reduce tt.scan "
                   "tt.map_elementwise tt.clampf",
                   " "),
             op.name) != 0;
}

}  // namespace

bool import_launch_op(Importer& im, const Operation& op) {
  if (op.name == "tt.ptr_to_int") {
    im.bind(op, im.emit({&kAddressOf, {im.bits(op, 0)}}));
  } else if (op.name == "tt.int_to_ptr") {
    const DType to = read_type(item(op.result_types, 0)).dtype;
    im.bind(op, im.emit({&kRetype, {im.operand(op, 0)}, cast_to(to == I1 ? I8 : to)}));
  } else if (op.name == "tt.elementwise_inline_asm") {
    import_arithmetic(im, op);
  } else if (op.name == "tt.map_elementwise") {
    require(op.number("pack") == 1, "it takes several elements at once");
    const Ids operands = whole_operands(im, op);
    im.bind(op, im.for_each_element(item(op.regions, 0), operands, im.type(item(operands, 0)).shape));
  } else if (op.name == "tt.descriptor_reduce") {
    reduce_through_descriptor(im, op);
  } else if (op.name == "tt.descriptor_gather" || op.name == "tt.descriptor_scatter") {
    gather_or_scatter(im, op);
  } else {
    return false;
  }
  return true;
}

bool import_without_meaning(Importer& im, const Operation& op, std::string why) {
  if (!only_computes(op)) return false;
  if ((op.name == "tt.reduce" || op.name == "tt.scan") && im.attempt([&] { im.bind(op, fold_in_one_order(im, op)); })) {
    const bool has_floats =
        std::ranges::any_of(op.operand_types, [](auto type) { return is_float(read_type(type).dtype); });
    if (has_floats || op.name == "tt.reduce") im.assume_order("the order in which a combiner is applied");
    return true;
  }
  Statement opaque{&kOpaque, {}, {{"why", std::move(why)}}};
  if (op.name == "tt.elementwise_inline_asm") {
    opaque.operands = whole_operands(im, op);
    opaque.attrs.items.insert({{"text", unquoted(op.text("asm_string"))},
                               {"constraints", unquoted(op.text("constraints"))},
                               {"pack", op.number("packed_element")}});
  }
  Types results;
  for (const std::string_view type : op.result_types) results.push_back(read_type(type));
  im.bind(op, im.emit(std::move(opaque), results));
  return true;
}

}  // namespace tridiff::ttir
