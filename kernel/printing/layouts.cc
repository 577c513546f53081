#include "kernel/printing/layouts.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernel/model/tile.h"
#include "kernel/program/op.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {

Split::Split(const Shape& shape, const Shape& axes, std::int64_t blocks) : part(shape) {
  for (std::size_t bit = 0; blocks >> bit > 1; ++bit) {
    Shape& basis = in_parts.emplace_back(shape.size(), 0);
    const std::size_t axis = bit < axes.size() ? static_cast<std::size_t>(axes[bit]) : shape.size();
    if (axis >= shape.size() || part[axis] == 1) continue;
    basis[axis] = shape[axis] / part[axis];
    part[axis] /= 2;
  }
  in_elements = in_parts;
  for (Shape& basis : in_elements) std::ranges::transform(basis, part, basis.begin(), std::multiplies());
}

bool Split::has_copies() const { return std::ranges::count(in_parts, Shape(part.size(), 0)) != 0; }

std::string Split::keyword() const { return in_parts.empty() ? "" : fmt::format(", cga_layout={}", in_parts); }

Bases bases_of(const Shape& shape, const Shape& bits) {
  Shape all = bits;
  for (std::int64_t bit = 0; count_of(shape) >> bit > 1; ++bit) add_once(all, bit);
  const Shape strides = strides_of(shape);
  Bases bases;
  for (const std::int64_t bit : all) {
    Shape& basis = bases.emplace_back();
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      basis.push_back((std::int64_t{1} << bit) / strides[axis] % shape[axis]);
  }
  return bases;
}

Shape row_major_order(std::size_t rank) {
  Shape order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

Layout KernelLayouts::for_operands(const Statement& statement) {
  const Program& program = case_.program;
  std::vector<ValueId> tiles = statement.operands;
  std::erase_if(tiles, [&](ValueId id) { return program.type(id).is_scalar(); });
  if (tiles.empty() || !statement.regions.empty()) return {};
  const Layouts rule = statement.op->layouts;
  const Shape& shape = program.type(tiles.front()).shape;
  if (rule == Layouts::NeedsSlice) {
    return {fmt::format("gl.SliceLayout({}, {})", statement.attrs.number("axis"), text({}, shape.size() + 1))};
  }
  const auto has_other_shape = [&](ValueId id) { return program.type(id).shape != shape; };
  const bool broadcasts = std::ranges::any_of(tiles, has_other_shape) ||
                          (rule == Layouts::Keeps && std::ranges::any_of(statement.results, has_other_shape));
  for (const ValueId id : tiles) {
    const Layout& own = layouts_[id];
    if (!own.text.empty() && (own.fits_any_shape || !broadcasts) && (own.is_blocked || rule != Layouts::NeedsBlocked))
      return own;
  }
  return {};
}

std::string KernelLayouts::linear(const Shape& bits, const Shape& shape, const Split& blocks) const {
  const std::ptrdiff_t thread_bits = kLaneBits + std::countr_zero(static_cast<unsigned>(case_.options.num_warps));
  Bases bases = bases_of(blocks.part, bits);
  if (std::ssize(bases) < thread_bits) bases.resize(static_cast<std::size_t>(thread_bits), Shape(shape.size(), 0));
  const auto warps = bases.begin() + kLaneBits;
  const auto registers = bases.begin() + thread_bits;
  return fmt::format("gl.DistributedLinearLayout({}, {}, {}, {}, {})", Bases(registers, bases.end()),
                     Bases(bases.begin(), warps), Bases(warps, registers), blocks.in_elements, shape);
}

// For the kernel's largest tile of that rank, the lanes fill the last axes and the warps the first. Each element that
// a thread gets makes the code longer.
std::pair<Shape, Shape> KernelLayouts::default_threads(std::size_t rank) const {
  Shape room(rank, 1);
  // The program also keeps the values of statements that were erased.
  walk(case_.program.kernel, [&](const Statement& statement) {
    for (const ValueId id : statement.results) {
      const Shape& shape = case_.program.type(id).shape;
      if (shape.size() == rank && count_of(shape) > count_of(room)) room = shape;
    }
  });
  const auto spread = [&](std::int64_t count, const Shape& order) {
    Shape parts(rank, 1);
    for (const std::int64_t each : order) {
      const auto axis = static_cast<std::size_t>(each);
      parts[axis] = each == order.back() ? count : std::min(count, room[axis]);
      count /= parts[axis];
      room[axis] = std::max<std::int64_t>(1, room[axis] / parts[axis]);
    }
    return parts;
  };
  Shape order = row_major_order(rank);
  const Shape lanes = spread(32, order);
  std::ranges::reverse(order);
  return {lanes, spread(case_.options.num_warps, order)};
}

Layout KernelLayouts::chosen(const Attrs& attrs, Shape shape) {
  if (attrs.has("slice")) shape.insert(shape.begin() + attrs.number("slice"), 1);
  const std::size_t rank = shape.size();
  const Split blocks = split(shape, attrs.list_or("blocks", {}));
  if (attrs.has("bits")) return {declare(linear(attrs.list("bits"), shape, blocks)), false, false};
  const Shape ones(rank, 1);
  auto [lanes, warps] = default_threads(rank);
  warps = attrs.list_or("warps", warps);
  std::string layout = attrs.has("mma")
                           ? fmt::format("gl.NVMMADistributedLayout([{}, 0], {}, {}{})", attrs.number("mma"), warps,
                                         attrs.number("mma") == 2 ? Shape{16, 8} : Shape{16, 16, 16}, blocks.keyword())
                           : fmt::format("gl.BlockedLayout({}, {}, {}, {}{})", attrs.list_or("per_thread", ones),
                                         attrs.list_or("lanes", lanes), warps,
                                         attrs.list_or("order", row_major_order(rank)), blocks.keyword());
  if (attrs.has("operand"))
    layout = fmt::format("gl.DotOperandLayout({}, {}, {})", attrs.number("operand"), layout, attrs.number("k_width"));
  if (attrs.has("slice")) layout = fmt::format("gl.SliceLayout({}, {})", attrs.number("slice"), layout);
  Layout result{declare(layout), !attrs.has("mma") && !attrs.has("slice")};
  if (attrs.has("slice") || !attrs.has("mma") || attrs.number("mma") != 2) return result;
  result.is_mma = !attrs.has("operand");
  result.k_width = result.is_mma ? 0 : attrs.number("k_width");
  return result;
}

std::string KernelLayouts::text(const Layout& layout, std::size_t rank) {
  if (!layout.text.empty()) return layout.text;
  std::string& usual = default_texts_[rank];
  if (usual.empty()) usual = chosen({}, Shape(rank, 1)).text;
  return usual;
}

std::string KernelLayouts::declare(const std::string& expression) {
  const auto [named, is_new] = names_.emplace(expression, fmt::format("layout{}", names_.size()));
  if (is_new) declarations_.push_back(fmt::format("{}: gl.constexpr = {}", named->second, expression));
  return named->second;
}

}  // namespace tridiff
