// Random layouts for a kernel in Gluon. They reach the lowering as they are, where Triton's passes choose only a few.
#include "kernel/printing/layouts.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "fuzzers/generator/steps.h"
#include "kernel/program/gluon.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

Shape any_order(Draft& d, std::size_t rank) {
  Shape order = row_major_order(rank);
  if (d.choices.percent(50)) d.choices.shuffle(order);
  return order;
}

// Spreads `count` over the axes, and takes that from their `room`. Threads that find none hold copies.
Shape spread(Draft& d, std::int64_t count, Shape& room) {
  Shape parts(room.size(), 1);
  const bool fills = !d.choices.percent(20);
  while (count_of(parts) < count) {
    std::size_t axis = d.choices.below(room.size());
    if (fills && room[axis] == 1) axis = static_cast<std::size_t>(std::ranges::max_element(room) - room.begin());
    parts[axis] *= 2;
    room[axis] = std::max<std::int64_t>(room[axis] / 2, 1);
  }
  return parts;
}

std::int64_t bits_in(std::int64_t count) { return std::countr_zero(static_cast<std::uint64_t>(count)); }

// A few exchanges leave the runs that vectors and ldmatrix need, and many leave none.
Shape any_bits(Draft& d, std::int64_t count) {
  Shape bits(static_cast<std::size_t>(count));
  std::iota(bits.begin(), bits.end(), 0);
  if (count == 0) return bits;
  std::ranges::rotate(bits, bits.begin() + std::min(d.choices.between(0, 3), count));
  for (int n = d.choices.pick({1, 2, 4, 12}); n > 0; --n) {
    const std::size_t first = d.choices.below(bits.size());
    std::swap(bits[first], bits[d.choices.below(bits.size())]);
  }
  return bits;
}

// The axis that each bit of a block's number splits. The rank stands for none.
Shape any_split(Draft& d, std::size_t rank) {
  Shape axes;
  for (std::int64_t n = bits_in(d.policy.options.num_ctas); n > 0; --n)
    axes.push_back(static_cast<std::int64_t>(d.choices.percent(20) ? rank : d.choices.below(rank)));
  return axes;
}

Attrs any_blocked(Draft& d, Shape room) {
  Attrs attrs;
  attrs.items["per_thread"] = spread(d, d.choices.pick({1, 2, 4, 4, 8, 16}), room);
  attrs.items["lanes"] = spread(d, 32, room);
  attrs.items["warps"] = spread(d, d.policy.options.num_warps, room);
  attrs.items["order"] = any_order(d, room.size());
  return attrs;
}

Attrs any_registers(Draft& d, Shape room) {
  Attrs attrs;
  const std::int64_t warps = d.policy.options.num_warps;
  if (d.choices.percent(25)) {
    const std::int64_t bits = std::max(bits_in(count_of(room)), bits_in(32 * warps));
    return {{"bits", any_bits(d, bits + d.choices.pick({0, 0, 0, 1, 2}))}};
  }
  if (room.size() < 3 && d.choices.percent(20)) {
    const std::int64_t axis = d.choices.between(0, std::ssize(room));
    room.insert(room.begin() + axis, 2);
    attrs.items["slice"] = axis;
  }
  if (room.size() == 2 && d.choices.percent(35)) {
    const Shape parts = spread(d, warps, room);
    const bool is_wgmma = parts[0] % 4 == 0 && d.choices.percent(50);
    attrs.items.insert({{"warps", parts}, {"mma", is_wgmma ? 3 : 2}});
    if (is_wgmma || !d.choices.percent(50)) return attrs;
    attrs.items["operand"] = d.choices.between(0, 1);
    attrs.items["k_width"] = d.choices.pick({2, 1, 4, 8});
    return attrs;
  }
  attrs.items.merge(any_blocked(d, room).items);
  return attrs;
}

void add_shared_layout(Draft& d, const Shape& shape, Attrs::Items& attrs) {
  Choices& choices = d.choices;
  const std::int64_t bits = bits_in(count_of(shape));
  const std::size_t kind = choices.weighted({7, 4, 4, 5});
  if (kind == 3 || (kind == 1 && choices.percent(40))) {
    attrs["shared_bits"] = any_bits(d, bits);
  } else {
    attrs["shared_order"] = any_order(d, shape.size());
  }
  if (kind == 0) {
    attrs["swizzle"] = Shape{choices.pick({1, 2, 4, 8, 16}), choices.pick({1, 2, 4}), choices.pick({1, 2, 4, 8})};
  } else if (kind == 1) {
    Shape padding{choices.pick({32, 4, 16, 128}), choices.pick({16, 1, 2, 8})};
    if (choices.percent(30)) padding.insert(padding.end(), {choices.pick({64, 256}), choices.pick({16, 4, 32})});
    attrs["padding"] = padding;
  } else if (kind == 2) {
    attrs["nvmma"] = choices.pick({128, 64, 32, 0});
  } else if (choices.percent(60)) {
    Shape pairs;
    for (std::int64_t n = 2 * choices.between(1, 3); n > 0; --n) pairs.push_back(choices.between(0, bits));
    attrs["xor"] = pairs;
  }
}

void add_shared_memory(Draft& d, const Shape& shape, Attrs::Items& attrs) {
  Choices& choices = d.choices;
  add_shared_layout(d, shape, attrs);
  const auto any_axis = [&] { return static_cast<std::int64_t>(choices.below(shape.size())); };
  if (d.policy.options.num_ctas != 1) attrs["shared_blocks"] = any_split(d, shape.size());
  if (choices.percent(25)) attrs["buffers"] = Shape{choices.pick({3, 2}), choices.between(0, 1)};
  if (choices.percent(30)) attrs["parts"] = Shape{any_axis(), choices.pick({2, 4}), choices.between(0, 1)};
  if (choices.percent(35)) attrs[choices.percent(50) ? "permuted" : "reshaped"] = 1;
  if (d.target.missing.contains("gluon.gather")) return;
  if (choices.percent(15)) attrs["gather"] = any_axis();
  if (!choices.percent(20)) return;
  attrs["scatter"] = any_axis();
  if (choices.percent(50)) attrs["atomic"] = 1;
}

ValueId with_layout(Draft& d, ValueId tile, Attrs attrs) {
  const Type type = d.type(tile);
  if (d.policy.options.num_ctas != 1)
    attrs.items["blocks"] = any_split(d, type.shape.size() + (attrs.has("slice") ? 1 : 0));
  if (!type.pointer && type.dtype != DType::I1 && d.choices.percent(40)) add_shared_memory(d, type.shape, attrs.items);
  return d.emit("convert_layout", {tile}, attrs);
}

}  // namespace

ValueId with_any_layout(Draft& d, ValueId tile) { return with_layout(d, tile, any_registers(d, d.type(tile).shape)); }

void choose_dot_layouts(Draft& d, Statement& dot) {
  const Type result = infer_results(d.program(), dot).front();
  if (dot.operands.size() == 2) dot.operands.push_back(broadcast(d, d.constant(result.dtype, 0), result.shape));
  if (!gluon_has(d.program(), dot)) reject();
  if (is_dot_of_fmas(d.program(), dot)) {
    dot.operands[2] = with_layout(d, dot.operands[2], any_blocked(d, result.shape));
    return;
  }
  Shape room{result.shape[0] / 16 + 1, result.shape[1] / 8 + 1};
  const Attrs mma{{"mma", 2}, {"warps", spread(d, d.policy.options.num_warps, room)}};
  dot.operands[2] = with_layout(d, dot.operands[2], mma);
  const std::int64_t k_width = std::min(8, d.choices.pick({32, 32, 64, 128}) / width_of(d.type(dot.operands[0]).dtype));
  for (const std::size_t side : {0U, 1U}) {
    Attrs operand = mma;
    operand.items.insert({{"operand", static_cast<std::int64_t>(side)}, {"k_width", k_width}});
    dot.operands[side] = with_layout(d, dot.operands[side], operand);
  }
}

}  // namespace tridiff
