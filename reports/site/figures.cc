#include "reports/site/figures.h"

#include <algorithm>
#include <cmath>

#include "reports/site/overview.h"

namespace tridiff {
namespace {

// A float's bits are grouped as sign, exponent and fraction, and an integer's as bytes.
Markup bits_of(DType type, Bits bits, Bits marked) {
  const int top = width_of(type) - 1;
  Markup all;
  Markup group;
  for (int i = top; i >= 0; --i) {
    const Bits digit = (bits >> i) & 1;
    group += ((marked >> i) & 1) != 0 ? markup("<mark>{}</mark>", digit) : Markup(digit);
    if (i != 0 && !(is_float(type) ? i == top || i == format_of(type).fraction : i % 8 == 0)) continue;
    all += markup("<span>{}</span>", group);
    group = {};
  }
  return all;
}

// The path that covers the cells of one kind.
std::string cells_path(const TileMap& map, char kind, std::size_t across, std::size_t down) {
  std::string path;
  for (std::size_t y = 0; y < map.rows.size(); ++y) {
    const std::string& row = map.rows[y];
    for (std::size_t x = row.find(kind); x != std::string::npos;) {
      const std::size_t end = std::min(row.find_first_not_of(kind, x), row.size());
      path += fmt::format("M{} {}h{}v{}H{}z", x * across, y * down, (end - x) * across, down, x * across);
      x = row.find(kind, end);
    }
  }
  return path;
}

std::string map_caption(const TileMap& map) {
  std::string text =
      map.shape.empty() ? "the buffer" : fmt::format("the stored tile of {}", fmt::join(map.shape, " × "));
  text = fmt::format("{} in {}", tallied(map.wrong, "wrong element"), text);
  if (map.shape.size() <= 1 && map.rows.size() > 1)
    text += fmt::format(", in rows of {}", std::ssize(map.rows.front()) * map.cell_width);
  if (map.shape.size() > 2) text += ", its matrices one below the other";
  if (map.cell_height * map.cell_width > 1) text += fmt::format("; a cell is {} × {}", map.cell_height, map.cell_width);
  return text + ".";
}

// 1, 2 or 5 times a power of ten, such that at most five steps reach `most`.
double step_for(double most) {
  const double power = std::pow(10, std::floor(std::log10(most / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= most) return factor * power;
  }
  return 10 * power;
}

}  // namespace

Markup results_figure(const WrongElement& element) {
  const auto row = [&](std::string_view name, std::string_view verdict, const std::string& value, const Markup& bits) {
    return markup(
        "<tr class='{0}'><th>{1}</th><td class='verdict'>{0}</td><td>{2}</td><td class='bits'>{3}</td></tr>\n", verdict,
        name, value, bits);
  };
  Markup rows = row("model", "allows", element.allowed, bits_of(element.dtype, element.nearest, 0));
  for (const auto& [backend, bits, wrong] : element.results) {
    rows += row(backend, wrong ? "wrong" : "right", describe(element.dtype, bits),
                bits_of(element.dtype, bits, wrong ? bits ^ element.nearest : 0));
  }
  const auto interpreted = std::ranges::count(element.results, "interpreter", &WrongElement::Result::backend);
  if (interpreted == std::ssize(element.results)) rows += row("device", "no result", "", {});
  if (interpreted == 0) rows += row("interpreter", "no result", "", {});
  return markup(
      "<figure><figcaption>{}.</figcaption><div class='scroll'><table class='results'>\n{}</table></div></figure>\n",
      element.place, rows);
}

Markup map_figure(const TileMap& map) {
  const std::size_t columns = map.rows.front().size();
  // A cell is as near to 20 pixels each way as the page has room for.
  const std::size_t across = std::clamp<std::size_t>(768 / columns, 4, 20);
  const std::size_t down = std::clamp<std::size_t>(512 / map.rows.size(), 4, 20);
  const std::size_t width = columns * across;
  const std::size_t height = map.rows.size() * down;
  std::string grid;
  for (std::size_t x = across; across > 6 && x < width; x += across) grid += fmt::format("M{} 0v{}", x, height);
  for (std::size_t y = down; down > 6 && y < height; y += down) grid += fmt::format("M0 {}h{}", y, width);
  const std::string unstored = cells_path(map, TileMap::kNotStored, across, down);
  return markup(
      "<figure><figcaption>{2} <span class='key wrong'>wrong</span> <span class='key right'>right</span>{3}"
      "</figcaption><svg class='map' role='img' aria-label='{2}' width='{0}' height='{1}' viewBox='0 0 {0} {1}'>"
      "<path class='unstored' d='{4}'/><path class='right' d='{5}'/><path class='wrong' d='{6}'/>"
      "<path class='grid' d='{7}'/></svg></figure>\n",
      width, height, map_caption(map),
      unstored.empty() ? Markup() : markup(" <span class='key unstored'>not stored</span>"), unstored,
      cells_path(map, TileMap::kRight, across, down), cells_path(map, TileMap::kWrong, across, down), grid);
}

Markup chart_figure(std::string_view title, const std::vector<std::vector<Point>>& lines) {
  constexpr double kLeft = 44;
  constexpr double kRight = 400;
  constexpr double kTop = 10;
  constexpr double kBottom = 160;
  double seconds = 1;
  double most = 1;
  for (const std::vector<Point>& line : lines) {
    for (const Point& point : line) {
      seconds = std::max(seconds, point.seconds);
      most = std::max(most, point.value);
    }
  }
  const double step = std::max(1.0, step_for(most));
  const int steps = static_cast<int>(std::ceil(most / step));
  const auto x = [&](double time) { return std::lround(kLeft + (kRight - kLeft) * time / seconds); };
  const auto y = [&](double value) { return std::lround(kBottom - (kBottom - kTop) * value / (steps * step)); };
  Markup parts;
  for (int i = 0; i <= steps; ++i) {
    parts += markup("<path class='grid' d='M{} {}H{}'/><text class='value' x='{}' y='{}'>{}</text>", x(0), y(i * step),
                    x(seconds), x(0) - 6, y(i * step) + 4, tallied(std::llround(i * step)));
  }
  const double unit = seconds < 180 ? 1 : seconds < 3 * 3600 ? 60 : 3600;
  const double tick = std::max(1.0, step_for(seconds / unit));
  for (int i = 0; i * tick * unit <= seconds; ++i) {
    parts += markup("<text x='{}' y='178'>{} {}</text>", x(i * tick * unit), std::llround(i * tick),
                    unit == 1    ? "s"
                    : unit == 60 ? "min"
                                 : "h");
  }
  for (const std::vector<Point>& line : lines) {
    std::string path = fmt::format("M{} {}", x(0), y(line.front().value));
    for (const Point& point : line) path += fmt::format("V{}H{}", y(point.value), x(point.seconds));
    parts += markup("<path class='line' d='{}'/>", path);
  }
  return markup(
      "<figure><figcaption>{0}</figcaption><svg class='chart' role='img' aria-label='{0}' viewBox='0 0 424 184'>{1}"
      "</svg></figure>\n",
      title, parts);
}

}  // namespace tridiff
