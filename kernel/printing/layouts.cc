#include "kernel/printing/layouts.h"

#include <algorithm>
#include <numeric>

#include "kernel/program/op.h"
#include "support/text.h"

namespace tridiff {

std::string blocked_layout(const Shape& per_thread, const Shape& lanes, const Shape& warps, const Shape& order) {
  return fmt::format("gl.BlockedLayout({}, {}, {}, {})", per_thread, lanes, warps, order);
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

// The default gives each thread one element, the lanes to the last three axes, and the warps to the first.
std::string KernelLayouts::text(const Layout& layout, std::size_t rank) {
  if (!layout.text.empty()) return layout.text;
  const Shape ones(rank, 1);
  Shape lanes = rank == 1 ? Shape{32} : rank == 2 ? Shape{4, 8} : Shape{2, 4, 4};
  lanes.insert(lanes.begin(), rank - lanes.size(), 1);
  Shape warps = ones;
  warps.front() = case_.options.num_warps;
  Shape order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return declare(blocked_layout(ones, lanes, warps, order));
}

std::string KernelLayouts::declare(const std::string& expression) {
  const auto [named, is_new] = names_.emplace(expression, fmt::format("layout{}", names_.size()));
  if (is_new) declarations_.push_back(fmt::format("{}: gl.constexpr = {}", named->second, expression));
  return named->second;
}

}  // namespace tridiff
