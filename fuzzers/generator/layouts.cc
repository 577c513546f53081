// Random layouts for a kernel in Gluon. They reach the lowering as they are, where Triton's passes choose only a few.
#include <algorithm>
#include <numeric>

#include "fuzzers/generator/steps.h"

namespace tridiff {
namespace {

Shape any_order(Draft& d, std::size_t rank) {
  Shape order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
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

Attrs any_registers(Draft& d, Shape room) {
  Attrs attrs;
  const std::int64_t warps = d.policy.options.num_warps;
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
  attrs.items["per_thread"] = spread(d, d.choices.pick({1, 2, 4, 4, 8, 16}), room);
  attrs.items["lanes"] = spread(d, 32, room);
  attrs.items["warps"] = spread(d, warps, room);
  attrs.items["order"] = any_order(d, room.size());
  return attrs;
}

}  // namespace

ValueId with_any_layout(Draft& d, ValueId tile) {
  const Type type = d.type(tile);
  Attrs attrs = any_registers(d, type.shape);
  if (!type.pointer && type.dtype != DType::I1 && d.choices.percent(30)) {
    attrs.items["shared_order"] = any_order(d, type.shape.size());
    if (d.choices.percent(25)) {
      attrs.items["padding"] = Shape{d.choices.pick({32, 4, 16, 128}), d.choices.pick({1, 2, 8})};
    } else {
      attrs.items["swizzle"] =
          Shape{d.choices.pick({1, 2, 4, 8, 16}), d.choices.pick({1, 2, 4}), d.choices.pick({1, 2, 4, 8})};
    }
  }
  return d.emit("convert_layout", {tile}, attrs);
}

}  // namespace tridiff
