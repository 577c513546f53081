#include "reports/finding/evidence.h"

#include <algorithm>

#include "kernel/case_file/case_file.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEvidenceKind = "tridiff-evidence";

// Empty if either end is missing.
std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + before.size());
  const std::size_t end = text.find(after);
  return end == std::string_view::npos ? std::string_view() : text.substr(0, end);
}

// The patterns among the words of a line.
std::vector<Bits> patterns_in(std::string_view line) {
  std::vector<Bits> patterns;
  for (const std::string_view word : split(line, " ")) {
    if (word.starts_with("0x")) patterns.push_back(parse_number<Bits>(word.substr(2), 16));
  }
  return patterns;
}

Bits nearest_of(DType type, const std::vector<Bits>& allowed, Bits actual) {
  if (allowed.empty() && !is_float(type)) return 0;
  if (allowed.empty()) {
    const Bits top_exponent = actual | (sign_bit(type) - (Bits{1} << format_of(type).fraction));
    return is_nan(type, top_exponent) ? top_exponent : nan_bits(type);
  }
  const auto rank = [&](Bits bits) { return is_float(type) ? Int{rank_of(type, bits)} : to_int(type, bits); };
  return std::ranges::min(allowed, {},
                          [&](Bits bits) { return std::max(rank(bits) - rank(actual), rank(actual) - rank(bits)); });
}

TileMap map_from(const Json& json) {
  TileMap map{{},
              as_integer(member(json, "wrong"), "wrong"),
              as_integer(member(json, "cell_height"), "cell_height"),
              as_integer(member(json, "cell_width"), "cell_width")};
  for (const Json& size : list_member(json, "shape")) map.shape.push_back(as_integer(size, "a size"));
  for (const Json& row : list_member(json, "rows")) map.rows.push_back(as_text(row, "a row"));
  if (map.rows.empty() || map.rows.front().empty()) throw BadInput("its map is empty");
  return map;
}

StoredEvidence read_evidence(const fs::path& folder) {
  const Json json =
      parse_versioned(read_file(folder / kEvidenceFile, kMaxCaseFileBytes), kEvidenceKind, kEvidenceFormat);
  StoredEvidence exhibit = parse_explanation(as_text(member(json, "explanation"), "explanation"));
  if (json.contains("map")) exhibit.map = map_from(json["map"]);
  exhibit.outdated = member(json, "case") != stable_hash(read_file(folder / "case.json", kMaxCaseFileBytes));
  return exhibit;
}

}  // namespace

std::string evidence_json(const FailingCase& evidence) {
  FailingCase whole = evidence;
  const std::optional<Mismatch>& mismatch = evidence.failure.mismatch;
  if (mismatch && whole.results.empty()) whole.results.emplace_back(evidence.backend, mismatch->actual);
  Json json{{"format", kEvidenceKind},
            {"version", kEvidenceFormat},
            {"case", stable_hash(case_text(evidence.c))},
            {"explanation", explain(whole)}};
  // A case that was cut down to the failing input set keeps no other.
  const std::size_t set = std::min(evidence.failure.set, evidence.c.inputs.size() - 1);
  if (const std::optional<TileMap> map = mismatch ? map_of(evidence.c, set, *mismatch) : std::nullopt) {
    json["map"] = {{"shape", map->shape},
                   {"wrong", map->wrong},
                   {"cell_height", map->cell_height},
                   {"cell_width", map->cell_width},
                   {"rows", map->rows}};
  }
  return json_text(json, 2) + "\n";
}

std::optional<StoredEvidence> load_evidence(const fs::path& folder) {
  for (const std::string_view name :
       {kEvidenceFile, std::string_view("issue.md"), std::string_view("limitation.txt")}) {
    if (!fs::exists(folder / name)) continue;
    try {
      if (name == kEvidenceFile) return read_evidence(folder);
      const std::string text = read_file(folder / name, kMaxCaseFileBytes);
      if (name != "issue.md") return parse_explanation(text);
      // The block ends with a fence as long as its first.
      const std::string_view section = std::string_view(text).substr(std::min(text.find("\n\n`"), text.size()));
      const std::string fence(between(section, "\n\n", "text\n"));
      return parse_explanation(between(section, "text\n", "\n" + fence));
    } catch (const BadInput& error) {
      throw BadInput("{}: {}", name, error.what());
    }
  }
  return {};
}

StoredEvidence parse_explanation(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, "\n");
  const auto place = std::ranges::adjacent_find(lines, [](std::string_view line, std::string_view next) {
    return line.starts_with("Element ") && next.starts_with("  model ");
  });
  if (place == lines.end()) return {std::string(trim(text))};

  const std::string_view type = between(place->substr(std::min(place->rfind('('), place->size())), "(", ")");
  WrongElement element{std::string(place->substr(0, place->rfind(':'))), parse_dtype(type),
                       std::string(trim(place[1].substr(std::string_view("  model").size())))};
  for (auto line = place + 2; line != lines.end() && line->starts_with("  "); ++line) {
    const std::vector<Bits> bits = patterns_in(*line);
    if (bits.empty()) break;
    element.results.push_back({std::string(split(*line, " ").front()), bits.front(), line->ends_with("  wrong")});
  }
  const auto wrong = std::ranges::find(element.results, true, &WrongElement::Result::wrong);
  element.nearest = nearest_of(element.dtype, patterns_in(place[1]), wrong == element.results.end() ? 0 : wrong->bits);
  return {fmt::format("{}", fmt::join(lines.begin(), place, "\n")), std::move(element)};
}

}  // namespace tridiff
