#include "reports/site/figures.h"

#include <algorithm>
#include <cmath>

#include "support/json.h"

namespace tridiff {
namespace {

// A float's fields are its sign, exponent and fraction, and an integer's are its bytes. Each is a list of runs of
// digits.
Values fields_of(DType type, Bits bits, Bits marked) {
  const int top = width_of(type) - 1;
  Values fields;
  Values runs;
  std::string digits;
  for (int i = top; i >= 0; --i) {
    digits += ((bits >> i) & 1) != 0 ? '1' : '0';
    const bool differs = ((marked >> i) & 1) != 0;
    const bool ends_field = i == 0 || (is_float(type) ? i == top || i == format_of(type).fraction : i % 8 == 0);
    if (ends_field || differs != (((marked >> (i - 1)) & 1) != 0))
      runs.push_back({{"digits", std::exchange(digits, {})}, {"differs", differs}});
    if (ends_field) fields.push_back(std::exchange(runs, {}));
  }
  return fields;
}

Values results_figure(const WrongElement& element) {
  Values rows;
  const auto add = [&](std::string_view name, std::string_view verdict, const std::string& value, Values fields) {
    rows.push_back({{"name", name}, {"verdict", verdict}, {"value", value}, {"fields", std::move(fields)}});
  };
  add("model", "allows", element.allowed, fields_of(element.dtype, element.nearest, 0));
  std::size_t interpreted = 0;
  for (const auto& [backend, bits, wrong] : element.results) {
    add(backend, wrong ? "wrong" : "right", describe(element.dtype, bits),
        fields_of(element.dtype, bits, wrong ? bits ^ element.nearest : 0));
    if (is_interpreter(backend)) ++interpreted;
  }
  if (interpreted == element.results.size()) add("device", "no result", "", {});
  if (interpreted == 0) add("interpreter", "no result", "", {});
  return {{"place", element.place}, {"rows", std::move(rows)}};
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
  if (map.cell_height > 1 || map.cell_width > 1)
    text += fmt::format("; a cell is {} × {}", map.cell_height, map.cell_width);
  return text + ".";
}

Values map_figure(const TileMap& map) {
  const std::size_t columns = map.rows.front().size();
  // A cell is as near to 20 pixels each way as the page has room for.
  const std::size_t across = std::clamp<std::size_t>(768 / columns, 4, 20);
  const std::size_t down = std::clamp<std::size_t>(512 / map.rows.size(), 4, 20);
  const std::size_t width = columns * across;
  const std::size_t height = map.rows.size() * down;
  std::string grid;
  for (std::size_t x = across; across > 6 && x < width; x += across) grid += fmt::format("M{} 0v{}", x, height);
  for (std::size_t y = down; down > 6 && y < height; y += down) grid += fmt::format("M0 {}h{}", y, width);
  return {{"caption", map_caption(map)},
          {"width", width},
          {"height", height},
          {"grid", grid},
          {"unstored", cells_path(map, TileMap::kNotStored, across, down)},
          {"right", cells_path(map, TileMap::kRight, across, down)},
          {"wrong", cells_path(map, TileMap::kWrong, across, down)}};
}

// 1, 2 or 5 times a power of ten, and at least 1, such that at most five steps reach `most`.
double step_for(double most) {
  const double power = std::pow(10, std::floor(std::log10(std::max(most / 5, 1.0))));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= most) return factor * power;
  }
  return 10 * power;
}

// Its value holds from one time to the other, in seconds.
struct Step {
  double from, to, value;
};

Values chart_figure(std::string_view caption, const std::vector<Step>& steps) {
  const double seconds = std::max(1.0, std::ranges::max(steps, {}, &Step::to).to);
  const double most = std::max(1.0, std::ranges::max(steps, {}, &Step::value).value);
  const double level = step_for(most);
  const double top = level * std::ceil(most / level);
  // In the viewBox of the template.
  const auto x = [&](double time) { return std::lround(44 + 356 * time / seconds); };
  const auto y = [&](double value) { return std::lround(160 - 150 * value / top); };
  std::string path;
  for (const auto& [from, to, value] : steps)
    path += fmt::format("{}{} {}H{}", from == 0 || path.empty() ? 'M' : 'L', x(from), y(value), x(to));
  Values chart{{"caption", caption}, {"path", path}};
  for (int i = 0; i * level <= top; ++i)
    chart["levels"].push_back({{"y", y(i * level)}, {"label", tallied(std::llround(i * level))}});
  const auto [unit, name] =
      seconds < 180 ? std::pair(1, "s") : (seconds < 3 * 3600 ? std::pair(60, "min") : std::pair(3600, "h"));
  const double tick = step_for(seconds / unit);
  for (int i = 0; i * tick * unit <= seconds; ++i)
    chart["ticks"].push_back({{"x", x(i * tick * unit)}, {"label", fmt::format("{:.0f} {}", i * tick, name)}});
  return chart;
}

}  // namespace

Values evidence_figures(const StoredEvidence& evidence) {
  const bool has_map = evidence.map && evidence.map->rows != std::vector{std::string(1, TileMap::kWrong)};
  return {{"rule", evidence.rule},
          {"element", evidence.element ? results_figure(*evidence.element) : Values()},
          {"map", has_map ? map_figure(*evidence.map) : Values()},
          {"outdated", evidence.outdated}};
}

Values chart_figures(const std::vector<const StoredCampaign*>& campaigns) {
  constexpr double kMostSteps = 40;  // samples that are closer together would give a rate that is mostly noise
  std::vector<Step> rates;
  std::vector<Step> findings;
  for (const StoredCampaign* campaign : campaigns) {
    if (campaign->samples.size() < 2) continue;
    const double end = campaign->samples.back().seconds;
    Checkpoint last;
    Checkpoint rated;
    for (const Checkpoint& now : campaign->samples) {
      findings.push_back({last.seconds, now.seconds, static_cast<double>(last.findings)});
      last = now;
      const double seconds = now.seconds - rated.seconds;
      if (seconds <= 0 || (std::min(seconds, end - now.seconds) < end / kMostSteps && now.seconds != end)) continue;
      rates.push_back({rated.seconds, now.seconds, static_cast<double>(now.cases - rated.cases) / seconds});
      rated = now;
    }
    findings.push_back({end, end, static_cast<double>(last.findings)});
  }
  if (rates.empty()) return {};
  return Values::array(
      {chart_figure("Cases a second", rates), chart_figure("Distinct findings, triaged or known", findings)});
}

}  // namespace tridiff
