// Gluon's choice of a layout: which thread holds which element. No value depends on it.
#include "kernel/ops/layouts.h"

#include <algorithm>
#include <numeric>

#include "kernel/model/frame.h"
#include "kernel/ops/lists.h"
#include "kernel/printing/source.h"
#include "support/text.h"

namespace tridiff {
namespace {

const Shape& powers_of_two(const Attrs& attrs, std::string_view name, std::size_t count) {
  const Shape& list = attrs.list(name);
  if (list.size() != count) throw BadInput("its \"{}\" needs {} numbers", name, count);
  check_shape(list);
  return list;
}

void check_registers(const TypeQuery& s) {
  const Attrs& attrs = s.attrs;
  const std::size_t rank = s.operands[0].shape.size() + (attrs.has("slice") ? 1 : 0);
  s.within("slice", 0, static_cast<std::int64_t>(rank) - 1);
  const Shape& warps = powers_of_two(attrs, "warps", rank);
  require(attrs.has("mma") || !attrs.has("operand"), "only the layout of an mma has operands");
  if (!attrs.has("mma")) {
    require(count_of(powers_of_two(attrs, "per_thread", rank)) <= 256, "a thread gets more than 256 elements");
    require(count_of(powers_of_two(attrs, "lanes", rank)) == 32, "its lanes must multiply to 32");
    s.order("order", rank);
    return;
  }
  s.within("mma", 2, 3);
  s.within("operand", 0, 1);
  require(rank == 2, "the layout of an mma has two axes");
  require(attrs.number("mma") == 2 || (warps[0] % 4 == 0 && !attrs.has("operand")),
          "the layout of a wgmma has groups of four warps along its rows, and no operands");
  if (!attrs.has("operand")) return;
  s.within("k_width", 1, 8);
  check_shape({attrs.number("k_width")});
}

void check_shared(const TypeQuery& s) {
  const Type& type = s.operands[0];
  if (!s.attrs.has("swizzle") && !s.attrs.has("padding")) return;
  require(!type.pointer && type.dtype != DType::I1, "shared memory holds no pointers and no int1");
  s.order("shared_order", type.shape.size());
  if (s.attrs.has("swizzle")) {
    powers_of_two(s.attrs, "swizzle", 3);
  } else {
    powers_of_two(s.attrs, "padding", 2);
  }
}

std::string register_layout(const Attrs& attrs) {
  const Shape& warps = attrs.list("warps");
  std::string layout = !attrs.has("mma")
                           ? blocked_layout(attrs.list("per_thread"), attrs.list("lanes"), warps, attrs.list("order"))
                           : fmt::format("gl.NVMMADistributedLayout([{}, 0], {}, {})", attrs.number("mma"), warps,
                                         attrs.number("mma") == 2 ? Shape{16, 8} : Shape{16, 16, 16});
  if (attrs.has("operand"))
    layout = fmt::format("gl.DotOperandLayout({}, {}, {})", attrs.number("operand"), layout, attrs.number("k_width"));
  return attrs.has("slice") ? fmt::format("gl.SliceLayout({}, {})", attrs.number("slice"), layout) : layout;
}

// Empty if the tile goes from registers to registers.
std::string shared_layout(const Attrs& attrs, const Shape& shape) {
  if (attrs.has("swizzle")) {
    return fmt::format("gl.SwizzledSharedLayout({}, {})", fmt::join(attrs.list("swizzle"), ", "),
                       attrs.list("shared_order"));
  }
  if (!attrs.has("padding")) return {};
  return fmt::format("gl.PaddedSharedLayout.with_identity_for([{}], {}, {})", attrs.list("padding"), shape,
                     attrs.list("shared_order"));
}

void print_conversion(Printer& p, const Statement& s) {
  KernelLayouts& layouts = p.layouts();
  const Type& type = p.type(s.operands[0]);
  const std::string tile = p.argument(s.operands[0]);
  const std::string to = layouts.declare(register_layout(s.attrs));
  layouts.of(s.results[0]) = {to, !s.attrs.has("mma") && !s.attrs.has("slice")};
  const std::string shared = shared_layout(s.attrs, type.shape);
  p.define(s, shared.empty()
                  ? fmt::format("gl.convert_layout({}, {})", tile, to)
                  : fmt::format("gl.allocate_shared_memory({}, {}, {}, {}).load({})", format_of(type.dtype).spelling,
                                type.shape, layouts.declare(shared), tile, to));
}

// convert_layout(x) is x. docs/case-format.md describes the attributes.
constexpr Op kConvertLayout{
    .name = "convert_layout",
    .attrs = "warps per_thread lanes order mma operand k_width slice swizzle padding shared_order",
    .needs = {Need{"gluon"}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(!s.operands[0].is_scalar(), "does not take a scalar");
      check_registers(s);
      check_shared(s);
      return {s.operands[0]};
    },
    .run = [](Frame& frame, const Statement& s) { frame.set(s.results[0], frame.get(s.operands[0])); },
    .print = print_conversion,
    .layouts = Layouts::Chooses,
};

constexpr std::array kOps{kConvertLayout};

}  // namespace

Attrs plain_layout(std::size_t rank, std::int64_t num_warps) {
  const auto along_last = [&](std::int64_t count) {
    Shape parts(rank, 1);
    parts.back() = count;
    return parts;
  };
  Shape order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return {{"per_thread", along_last(1)}, {"lanes", along_last(32)}, {"warps", along_last(num_warps)}, {"order", order}};
}

bool repeats_in_registers(const Program& program, const Statement& statement) {
  if (statement.op->layouts != Layouts::Chooses) return false;
  const Attrs& attrs = statement.attrs;
  Shape shape = program.type(statement.operands[0]).shape;
  if (attrs.has("mma")) return std::ranges::min(shape) < (attrs.has("operand") ? 8 * attrs.number("k_width") + 8 : 16);
  if (attrs.has("slice")) shape.insert(shape.begin() + attrs.number("slice"), 1);
  return !std::ranges::equal(attrs.list("per_thread"), shape, std::less_equal());
}

std::span<const Op> layout_ops() { return kOps; }

}  // namespace tridiff
