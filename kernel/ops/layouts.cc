// Gluon's choice of a layout: which thread holds which element. No value depends on it.
#include "kernel/ops/layouts.h"

#include <algorithm>
#include <ranges>

#include "kernel/model/frame.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/shared_memory.h"
#include "kernel/printing/source.h"
#include "support/text.h"

namespace tridiff {
namespace {

void check_registers(const TypeQuery& s) {
  const Attrs& attrs = s.attrs;
  const std::size_t rank = s.operands[0].shape.size() + (attrs.has("slice") ? 1 : 0);
  s.within("slice", 0, static_cast<std::int64_t>(rank) - 1);
  for (const std::string_view name : {"warps", "per_thread", "lanes"}) s.powers_of_two(name, rank);
  require(count_of(attrs.list_or("per_thread", {})) <= 256, "a thread gets more than 256 elements");
  require(count_of(attrs.list_or("lanes", {32})) == 32, "its lanes must multiply to 32");
  if (attrs.has("order")) s.order("order", rank);
  s.bit_numbers("bits");
  require(attrs.list_or("bits", {}).size() <= 14, "its \"bits\" has more than 14 numbers");
  s.small_numbers("blocks");
  require(!attrs.has("bits") || (!attrs.has("mma") && !attrs.has("slice")), "a linear layout is no mma's and no slice");
  require(attrs.has("mma") || !attrs.has("operand"), "only the layout of an mma has operands");
  if (!attrs.has("mma")) return;
  s.within("mma", 2, 3);
  s.within("operand", 0, 1);
  require(rank == 2, "the layout of an mma has two axes");
  require(attrs.number("mma") == 2 || (attrs.list("warps")[0] % 4 == 0 && !attrs.has("operand")),
          "the layout of a wgmma has groups of four warps along its rows, and no operands");
  if (!attrs.has("operand")) return;
  s.within("k_width", 1, 8);
  check_shape({attrs.number("k_width")});
}

void print_conversion(Printer& p, const Statement& s) {
  const Layout to = p.layouts().chosen(s.attrs, p.type(s.operands[0]).shape);
  p.layouts().of(s.results[0]) = to;
  if (uses_shared_memory(s.attrs)) {
    print_through_shared_memory(p, s, to);
  } else {
    p.define(s, fmt::format("gl.convert_layout({}, {})", p.argument(s.operands[0]), to.text));
  }
}

bool needs_cluster(const Program& /*program*/, const Statement& s) { return splits_between_blocks(s.attrs); }

bool indexes_shared_memory(const Program& /*program*/, const Statement& s) {
  return uses_shared_memory(s.attrs) && (s.attrs.has("gather") || s.attrs.has("scatter"));
}

// convert_layout(x) is x. docs/case-format.md describes the attributes.
constexpr Op kConvertLayout{
    .name = "convert_layout",
    .attrs =
        "warps per_thread lanes order mma operand k_width slice bits blocks swizzle padding nvmma shared_bits xor "
        "shared_order shared_blocks buffers parts permuted reshaped gather scatter atomic",
    .needs = {Need{"gluon"}, Need{"gluon.cluster", needs_cluster}, Need{"gluon.gather", indexes_shared_memory}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(!s.operands[0].is_scalar(), "does not take a scalar");
      check_registers(s);
      check_shared_memory(s);
      return {s.operands[0]};
    },
    .run = [](Frame& frame, const Statement& s) { frame.set(s.results[0], frame.get(s.operands[0])); },
    .print = print_conversion,
    .layouts = Layouts::Chooses,
};

constexpr std::array kOps{kConvertLayout};

}  // namespace

bool repeats_in_registers(const Program& program, const Statement& statement) {
  if (statement.op->layouts != Layouts::Chooses) return false;
  const Attrs& attrs = statement.attrs;
  Shape shape = program.type(statement.operands[0]).shape;
  if (attrs.has("mma")) return std::ranges::min(shape) < (attrs.has("operand") ? 8 * attrs.number("k_width") + 8 : 16);
  if (attrs.has("bits")) {
    // With one warp, the registers start after the lane's bits.
    const auto is_copy = [&](std::int64_t bit) { return count_of(shape) >> bit <= 1; };
    return std::ranges::any_of(attrs.list("bits") | std::views::drop(kLaneBits), is_copy);
  }
  if (attrs.has("slice")) shape.insert(shape.begin() + attrs.number("slice"), 1);
  return !std::ranges::equal(attrs.list_or("per_thread", shape), shape, std::less_equal());
}

std::span<const Op> layout_ops() { return kOps; }

}  // namespace tridiff
