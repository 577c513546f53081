// Where a launch's wrong elements lie in the tile that stored them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernel/program/case.h"
#include "oracles/failure.h"

namespace tridiff {

struct TileMap {
  static constexpr char kWrong = 'x';
  static constexpr char kRight = '.';
  static constexpr char kNotStored = ' ';
  // A tile of one axis is cut into rows of a warp's width. Further axes stack their matrices.
  static constexpr std::int64_t kLineWidth = 32;
  static constexpr std::int64_t kMostCells = 128;  // along a side

  // Of the tile. Empty if no store through a tile of pointers wrote the element, and the map is of the buffer.
  Shape shape;
  std::int64_t wrong = 0;  // elements on the map
  // The elements that a cell stands for. It is wrong if any of them is.
  std::int64_t cell_height = 1;
  std::int64_t cell_width = 1;
  std::vector<std::string> rows = {};
};

// Nothing if the mismatch does not say which elements are wrong.
std::optional<TileMap> map_of(const Case& c, std::size_t set, const Mismatch& mismatch);

}  // namespace tridiff
