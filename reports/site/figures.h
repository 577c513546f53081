// The pictures of a report. They take their colours from its style sheet.
#pragma once

#include <string>
#include <vector>

#include "reports/finding/evidence.h"
#include "reports/formats/markup.h"

namespace tridiff {

// The model's result and each backend's, with the bits marked in which a wrong one differs.
Markup results_figure(const WrongElement& element);

Markup map_figure(const TileMap& map);

struct Point {
  double seconds;
  double value;
};
// Each point's value holds since the point before it.
Markup chart_figure(std::string_view title, const std::vector<std::vector<Point>>& lines);

}  // namespace tridiff
