#include "reports/finding/evidence.h"

#include <algorithm>

#include "kernel/case_file/case_file.h"
#include "kernel/program/own_source.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEvidenceKind = "tridiff-evidence";
constexpr std::array<std::string_view, 6> kAllowedKinds{"exact", "nan", "pair", "range", "any", "old"};

Bits parse_bits(DType type, std::string_view text) {
  const auto bits = parse_number<Bits>(text.substr(text.starts_with("0x") ? 2 : 0), 16);
  if (bits > all_ones(type)) throw BadInput("{:.40} does not fit the type {}", text, name_of(type));
  return bits;
}

// Of the ends of what is allowed, the one that is nearest to the first wrong result. A NaN has no ends.
Bits nearest_of(const WrongElement& element, const std::vector<Bits>& allowed) {
  const DType type = element.dtype;
  const auto wrong = std::ranges::find(element.results, true, &WrongElement::Result::wrong);
  const Bits actual = wrong == element.results.end() ? 0 : wrong->bits;
  if (allowed.empty() && !is_float(type)) return 0;
  if (allowed.empty()) {
    const Bits top_exponent = actual | (sign_bit(type) - (Bits{1} << format_of(type).fraction));
    return is_nan(type, top_exponent) ? top_exponent : nan_bits(type);
  }
  const auto rank = [&](Bits bits) { return is_float(type) ? Int{rank_of(type, bits)} : to_int(type, bits); };
  return std::ranges::min(allowed, {},
                          [&](Bits bits) { return std::max(rank(bits) - rank(actual), rank(actual) - rank(bits)); });
}

std::int64_t integer_in(const Json& json, const char* key) { return as_integer(member(json, key), key); }
const std::string& text_in(const Json& json, const char* key) { return as_text(member(json, key), key); }

Json element_json(const FailingCase& failing, const Mismatch& mismatch) {
  const DType type = failing.c.buffers[mismatch.buffer].dtype;
  const Allowed& allowed = mismatch.expected;
  Json results = Json::array();
  for (const auto& [backend, bits] : failing.results)
    results.push_back({{"backend", backend}, {"bits", bits_text(type, bits)}});
  return {{"buffer", shown_name(failing.c, mismatch.buffer)},
          {"type", name_of(type)},
          {"index", mismatch.index},
          {"input_set", failing.failure.set},
          {"wrong", mismatch.count},
          {"allowed", kAllowedKinds.at(static_cast<std::size_t>(allowed.kind))},
          {"lo", bits_text(type, allowed.is_unknown() ? 0 : allowed.lo)},
          {"hi", bits_text(type, allowed.is_unknown() ? 0 : allowed.hi)},
          {"or_nan", allowed.or_nan},
          {"results", results}};
}

WrongElement element_from(const Json& json) {
  const DType type = parse_dtype(text_in(json, "type"));
  const auto* const kind = std::ranges::find(kAllowedKinds, text_in(json, "allowed"));
  if (kind == kAllowedKinds.end()) throw BadInput("allowed must be one of {}", fmt::join(kAllowedKinds, ", "));
  const Allowed allowed{parse_bits(type, text_in(json, "lo")), parse_bits(type, text_in(json, "hi")),
                        static_cast<Allowed::Kind>(kind - kAllowedKinds.begin()),
                        as_flag(member(json, "or_nan"), "or_nan")};
  if (!is_float(type) && (allowed.kind == Allowed::Kind::Range || allowed.or_nan))
    throw BadInput("only a float may be allowed a range or a NaN");
  WrongElement element{element_text(text_in(json, "buffer"), type, integer_in(json, "index"),
                                    integer_in(json, "input_set"), integer_in(json, "wrong")),
                       type, describe(type, allowed)};
  for (const Json& result : list_member(json, "results")) {
    const Bits bits = parse_bits(type, text_in(result, "bits"));
    element.results.push_back({text_in(result, "backend"), bits, !allows(type, allowed, bits)});
  }
  const bool has_ends = allowed.kind != Allowed::Kind::Nan && !allowed.is_unknown();
  element.nearest = nearest_of(element, has_ends ? std::vector{allowed.lo, allowed.hi} : std::vector<Bits>());
  return element;
}

TileMap map_from(const Json& json) {
  TileMap map{{}, integer_in(json, "wrong"), integer_in(json, "cell_height"), integer_in(json, "cell_width")};
  for (const Json& size : list_member(json, "shape")) map.shape.push_back(as_integer(size, "a size"));
  for (const Json& row : list_member(json, "rows")) map.rows.push_back(as_text(row, "a row"));
  if (map.rows.empty() || map.rows.front().empty()) throw BadInput("its map is empty");
  if (!std::in_range<std::uint32_t>(map.cell_width)) throw BadInput("cell_width is out of range");
  return map;
}

}  // namespace

std::string evidence_json(const FailingCase& failing) {
  FailingCase whole = failing;
  const std::optional<Mismatch>& mismatch = failing.failure.mismatch;
  if (mismatch && whole.results.empty()) whole.results.emplace_back(failing.backend, mismatch->actual);
  Json json{{"format", kEvidenceKind},
            {"version", kEvidenceFormat},
            {"case", stable_hash(case_text(failing.c))},
            {"explanation", explain(whole)},
            {"rule", failing.failure.rule},
            {"messages", mismatch ? "" : failing.messages()}};
  if (mismatch) json["element"] = element_json(whole, *mismatch);
  // A case that was cut down to the failing input set keeps no other.
  const std::size_t set = std::min(failing.failure.set, failing.c.inputs.size() - 1);
  if (const std::optional<TileMap> map = mismatch ? map_of(failing.c, set, *mismatch) : std::nullopt) {
    json["map"] = {{"shape", map->shape},
                   {"wrong", map->wrong},
                   {"cell_height", map->cell_height},
                   {"cell_width", map->cell_width},
                   {"rows", map->rows}};
  }
  return json_text(json, 2) + "\n";
}

StoredEvidence parse_evidence(std::string_view text, std::string_view case_json) {
  const Json json = parse_versioned(text, kEvidenceKind, kEvidenceFormat);
  StoredEvidence evidence =
      json["version"] == 1
          ? parse_explanation(text_in(json, "explanation"))
          : StoredEvidence{std::string(trim(text_in(json, "rule") + "\n" + text_in(json, "messages")))};
  if (json.contains("element")) evidence.element = element_from(json["element"]);
  if (json.contains("map")) evidence.map = map_from(json["map"]);
  evidence.outdated = text_in(json, "case") != stable_hash(case_json);
  return evidence;
}

std::optional<StoredEvidence> load_evidence(const fs::path& folder) {
  const auto read = [&](std::string_view name) { return read_file(path_inside(folder, name), kMaxCaseFileBytes); };
  std::error_code absent;
  if (!fs::exists(path_inside(folder, kEvidenceFile), absent)) return {};
  try {
    return parse_evidence(read(kEvidenceFile), read("case.json"));
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", kEvidenceFile, error.what());
  }
}

StoredEvidence parse_explanation(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, "\n");
  const auto place = std::ranges::adjacent_find(lines, [](std::string_view line, std::string_view next) {
    return line.starts_with("Element ") && next.starts_with("  model ");
  });
  if (place == lines.end()) return {std::string(trim(text))};

  const std::string_view from_type = place->substr(place->rfind('(') + 1);
  WrongElement element{std::string(place->substr(0, place->rfind(':'))),
                       parse_dtype(from_type.substr(0, from_type.find(')'))),
                       std::string(trim(place[1].substr(std::string_view("  model").size())))};
  const auto patterns_in = [&](std::string_view line) {
    std::vector<Bits> patterns;
    for (const std::string_view word : split(line, " ")) {
      if (word.starts_with("0x")) patterns.push_back(parse_bits(element.dtype, word));
    }
    return patterns;
  };
  for (auto line = place + 2; line != lines.end() && line->starts_with("  ") && !patterns_in(*line).empty(); ++line)
    element.results.push_back({std::string(split(*line, " ")[0]), patterns_in(*line)[0], line->ends_with("  wrong")});
  element.nearest = nearest_of(element, patterns_in(place[1]));
  return {fmt::format("{}", fmt::join(lines.begin(), place, "\n")), std::move(element)};
}

}  // namespace tridiff
