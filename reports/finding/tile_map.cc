#include "reports/finding/tile_map.h"

#include <algorithm>

#include "kernel/model/model.h"
#include "kernel/ops/access.h"

namespace tridiff {
namespace {

char cell_for(const Mismatch& mismatch, std::size_t index, bool stored) {
  return mismatch.wrong[index] ? TileMap::kWrong : stored ? TileMap::kRight : TileMap::kNotStored;
}

// A cell for each lane of the statement, if it is a store of a tile that holds the first wrong element.
std::string lanes_of(const Case& c, const Mismatch& mismatch, const Frame& frame, const Statement& s) {
  constexpr std::size_t kMask = 2;
  if (!is_op<"store">(s.op)) return {};
  const Type& pointer = frame.type(s.operands[0]);
  if (pointer.is_scalar() || pointer.dtype != c.buffers[mismatch.buffer].dtype) return {};
  const Access access(frame, s, kMask);
  std::string lanes(access.size(), TileMap::kNotStored);
  bool holds_it = false;
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
    if (!access.is_on(lane) || access.target(lane).buffer != mismatch.buffer) continue;
    const std::int64_t index = access.target(lane).index;
    lanes[lane] = cell_for(mismatch, static_cast<std::size_t>(index), true);
    holds_it |= index == mismatch.index;
  }
  return holds_it ? lanes : std::string();
}

TileMap fold(const std::string& elements, const Shape& shape) {
  const auto divide_up = [](std::int64_t a, std::int64_t b) { return (a + b - 1) / b; };
  const std::int64_t count = std::ssize(elements);
  std::int64_t width = shape.size() > 1 ? shape.back() : std::min(count, TileMap::kLineWidth);
  while (shape.size() <= 1 && width * width < count) width *= 2;
  const std::int64_t height = divide_up(count, width);
  TileMap map{shape, std::ranges::count(elements, TileMap::kWrong), divide_up(height, TileMap::kMostCells),
              divide_up(width, TileMap::kMostCells)};
  map.rows.assign(static_cast<std::size_t>(divide_up(height, map.cell_height)),
                  std::string(static_cast<std::size_t>(divide_up(width, map.cell_width)), TileMap::kNotStored));
  for (std::int64_t i = 0; i < count; ++i) {
    char& cell = map.rows[static_cast<std::size_t>(i / width / map.cell_height)]
                         [static_cast<std::size_t>(i % width / map.cell_width)];
    static_assert(TileMap::kWrong > TileMap::kRight && TileMap::kRight > TileMap::kNotStored);
    cell = std::max(cell, elements[static_cast<std::size_t>(i)]);
  }
  return map;
}

}  // namespace

std::optional<TileMap> map_of(const Case& c, std::size_t set, const Mismatch& mismatch) {
  if (std::ssize(mismatch.wrong) != c.buffers[mismatch.buffer].size || std::ranges::count(mismatch.wrong, true) == 0)
    return {};
  std::optional<TileMap> map;
  // Of several stores, the last one's value stays.
  const Expectation expected = expect(c, set, [&](const Frame& frame, const Statement& s) {
    if (const std::string lanes = lanes_of(c, mismatch, frame, s); !lanes.empty())
      map = fold(lanes, frame.type(s.operands[0]).shape);
  });
  if (map) return map;
  const std::vector<bool>& written = expected.buffers[mismatch.buffer].written;
  std::string elements;
  for (std::size_t i = 0; i < mismatch.wrong.size(); ++i)
    elements += cell_for(mismatch, i, !written.empty() && written[i]);
  return fold(elements, {});
}

}  // namespace tridiff
