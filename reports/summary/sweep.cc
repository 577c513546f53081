#include "reports/summary/sweep.h"

#include <algorithm>
#include <map>

#include "reports/summary/summary.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Status = SweepCell::Status;

constexpr std::size_t kNameWidth = 50;
constexpr std::size_t kCellWidth = 14;
constexpr std::array<std::string_view, 6> kStatusNames{"right", "compiled", "wrong", "crash", "unsupported", "skipped"};

std::string_view name_of(Status status) { return kStatusNames.at(static_cast<std::size_t>(status)); }

std::string word_for(const SweepCell& cell) {
  if (!cell.failed()) return std::string(name_of(cell.status));
  if (!cell.known.empty()) return fmt::format("{} (known)", name_of(cell.status));
  return cell.status == Status::Wrong ? "WRONG" : "CRASH";
}

std::string kind_text(const ErrorGroup& group) {
  return fmt::format("{}{}{}", name_of(group.kind), group.route.empty() ? "" : " ", group.route);
}

std::int64_t wrong_count(const SweepCell& cell) {
  std::int64_t count = 0;
  for (const ErrorGroup& group : cell.errors) count += group.count;
  return count;
}

std::string example_text(const Operation& operation, const Sample& sample) {
  std::vector<std::string> operands;
  operands.reserve(operation.arity());
  for (std::size_t k = 0; k < operation.arity(); ++k) {
    operands.push_back(describe(operation.operand_type(k), sample.input[k]));
  }
  return fmt::format("{} gives {}, not {}", fmt::join(operands, ", "), describe(operation.result, sample.actual),
                     describe(operation.result, sample.expected));
}

std::string failure_text(const SweepRow& row, const SweepCell& cell, std::string_view backend) {
  std::string text = fmt::format("    {}: ", backend);
  if (cell.wrong_blocks != 0) text += fmt::format("wrong in {}; in a sample, ", counted(cell.wrong_blocks, "block"));
  if (cell.errors.empty()) {
    text += cell.reason;
  } else {
    std::vector<std::string> kinds;
    kinds.reserve(cell.errors.size());
    for (const ErrorGroup& group : cell.errors) kinds.push_back(fmt::format("{} {}", group.count, kind_text(group)));
    text += fmt::format("{} of {}: {}", wrong_count(cell), cell.inputs, fmt::join(kinds, ", "));
  }
  if (!cell.only_at.empty()) text += fmt::format("; only with {} elements a thread", fmt::join(cell.only_at, " or "));
  if (!cell.known.empty()) text += fmt::format(" [{}]", fmt::join(cell.known, ", "));
  if (!cell.errors.empty()) text += "\n      " + example_text(row.operation, cell.errors.front().example);
  for (const ErrorGroup& group : cell.errors) {
    if (group.steps == 0) continue;
    text += fmt::format("\n      {}, up to {} outside the range: {}", kind_text(group),
                        group.steps == 1 ? "1 step" : fmt::format("{} steps", group.steps),
                        example_text(row.operation, group.farthest));
  }
  return text + "\n";
}

// A class's name stands for all its members but `source`, to which nothing is converted.
std::string types_text(DTypeSet types, DTypeSet source) {
  constexpr std::array<std::pair<DTypeSet, std::string_view>, 7> kClasses{{{kAllTypes, "every type"},
                                                                           {kIntegers, "integers"},
                                                                           {kSigned, "int8-64"},
                                                                           {kUnsigned, "uint8-64"},
                                                                           {kFloats, "floats"},
                                                                           {kFp8, "fp8"},
                                                                           {kStandardFloats, "fp16-64"}}};
  std::vector<std::string_view> names;
  while (!types.empty()) {
    const DType first = types.list().front();
    const auto* const whole = std::ranges::find_if(
        kClasses, [&](const auto& entry) { return entry.first.has(first) && (entry.first - types - source).empty(); });
    names.push_back(whole != kClasses.end() ? whole->second : tridiff::name_of(first));
    types = types - (whole != kClasses.end() ? whole->first : DTypeSet{first});
  }
  return fmt::format("{}", fmt::join(names, " "));
}

// One line of the table, and those that explain its failures.
struct Line {
  std::string stem;
  bool exhaustive;
  DTypeSet types;
  DTypeSet source = {};
  std::vector<std::string> words = {};
  std::string details = {};
};

std::string line_text(std::string_view name, const std::vector<std::string>& words) {
  std::string text = fmt::format("{:{}}", name, kNameWidth);
  if (name.size() > kNameWidth) text += fmt::format("\n{:{}}", "", kNameWidth);
  for (const std::string& word : words) text += fmt::format(" {:{}}", word, kCellWidth);
  return std::string(trim(text)) + "\n";
}

std::string table_text(const SweepTable& table, const std::vector<std::string>& backends) {
  std::vector<Line> lines;
  for (const SweepRow& row : table.rows) {
    Line line{row.operation.stem(), row.exhaustive, {row.operation.last_type()}};
    if (row.operation.changes_type()) line.source = {row.operation.type};
    for (std::size_t b = 0; b < backends.size(); ++b) {
      line.words.push_back(word_for(row.cells[b]));
      if (row.cells[b].failed()) line.details += failure_text(row, row.cells[b], backends[b]);
    }
    const auto alike = std::ranges::find_if(lines, [&](const Line& other) {
      return other.stem == line.stem && other.exhaustive == line.exhaustive && other.words == line.words &&
             other.details == line.details;
    });
    if (alike != lines.end()) {
      alike->types = alike->types | line.types;
    } else {
      lines.push_back(std::move(line));
    }
  }
  std::string text = line_text("op", backends);
  for (const Line& line : lines) {
    const std::string name =
        fmt::format("{} {}{}", line.stem, types_text(line.types, line.source), line.exhaustive ? ", exhaustive" : "");
    text += line_text(name, line.words) + line.details;
  }
  return text;
}

std::string totals_text(const SweepTable& table, std::size_t backend) {
  std::map<Status, int> counts;
  int fresh = 0;
  for (const SweepRow& row : table.rows) {
    const SweepCell& cell = row.cells[backend];
    if (cell.status != Status::Skipped || !row.exhaustive) ++counts[cell.status];
    if (cell.failed() && cell.known.empty()) ++fresh;
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [status, count] : counts) parts.push_back(fmt::format("{} {}", count, name_of(status)));
  return fmt::format("{}; {} new.", fmt::join(parts, ", "), fresh);
}

Json number_json(DType type, Bits bits) {
  return {{"bits", bits_text(type, bits)}, {"value", number_text(type, bits)}};
}

Json sample_json(const Operation& operation, const Sample& sample) {
  Json inputs = Json::array();
  for (std::size_t k = 0; k < operation.arity(); ++k) {
    inputs.push_back(number_json(operation.operand_type(k), sample.input[k]));
  }
  return {{"inputs", inputs},
          {"expected", number_json(operation.result, example_of(operation.result, sample.expected))},
          {"allowed", describe(operation.result, sample.expected)},
          {"actual", number_json(operation.result, sample.actual)}};
}

Json error_json(const Operation& operation, const ErrorGroup& group) {
  Json json{{"kind", name_of(group.kind)}, {"count", group.count}};
  if (!group.route.empty()) json["route"] = group.route;
  json["example"] = sample_json(operation, group.example);
  if (group.steps != 0) json.update({{"steps", group.steps}, {"farthest", sample_json(operation, group.farthest)}});
  return json;
}

Json cell_json(const Operation& operation, const SweepCell& cell) {
  Json json{{"status", name_of(cell.status)}};
  if (!cell.reason.empty()) json["reason"] = cell.reason;
  if (!cell.errors.empty()) json.update({{"wrong", wrong_count(cell)}, {"of", cell.inputs}});
  for (const ErrorGroup& group : cell.errors) json["errors"].push_back(error_json(operation, group));
  if (!cell.only_at.empty()) json["only_at"] = cell.only_at;
  if (cell.wrong_blocks != 0) json["wrong_blocks"] = cell.wrong_blocks;
  if (!cell.known.empty()) json["known"] = cell.known;
  if (!cell.dir.empty()) json["dir"] = cell.dir.string();
  return json;
}

Json row_json(const SweepRow& row, const std::vector<std::string>& backends) {
  const Operation& operation = row.operation;
  Json json{{"name", row.name()},
            {"op", operation.op->name},
            {"type", tridiff::name_of(operation.type)},
            {"result", tridiff::name_of(operation.result)}};
  if (operation.is_cast()) json["rounding"] = operation.rounding == Rounding::TowardZero ? "rtz" : "rtne";
  if (operation.wraps) json["wrap"] = true;
  if (!operation.flush_to_zero) json["flush_to_zero"] = false;
  if (operation.via) json["via"] = tridiff::name_of(*operation.via);
  if (row.exhaustive) json["exhaustive"] = true;
  json["inputs"] = row.inputs;
  for (std::size_t b = 0; b < backends.size(); ++b) json["cells"][backends[b]] = cell_json(operation, row.cells[b]);
  return json;
}

}  // namespace

std::string cell_title(const SweepRow& row, const SweepCell& cell) {
  if (cell.errors.empty()) return fmt::format("{}: {}", row.name(), cell.reason);
  std::vector<std::string_view> kinds;
  kinds.reserve(cell.errors.size());
  for (const ErrorGroup& group : cell.errors) kinds.push_back(name_of(group.kind));
  return fmt::format("{}: {}", row.name(), fmt::join(kinds, ", "));
}

std::string sweep_text(const SweepTable& table, const StoredCampaign& sweep) {
  const Summary& summary = sweep.summary;
  std::string text = table_text(table, summary.backends);
  text += fmt::format("\n{} and {} in {:.0f} s on Triton {}.\n", counted(std::ssize(table.rows), "row"),
                      counted(summary.executions, "execution"), summary.seconds, summary.triton);
  if (table.exhaustive_seconds != 0)
    text += fmt::format("The exhaustive rows took {:.1f} s.\n", table.exhaustive_seconds);
  text += caveats_text(summary);
  for (std::size_t b = 0; b < summary.backends.size(); ++b)
    text += fmt::format("{}: {}\n", summary.backends[b], totals_text(table, b));
  if (!summary.findings.empty()) {
    text += fmt::format("Each failing cell has a case under {}, and each new one also a blame and a script.\n",
                        summary.findings.front().dir.parent_path().string());
  }
  return printable(text + closing_text(summary, conclude(sweep)));
}

std::string sweep_json(const SweepTable& table, const StoredCampaign& sweep) {
  Json json{{"format", kSweepKind}, {"version", kSweepFormat}};
  json.update(summary_json(sweep.summary, conclude(sweep)));
  json["exhaustive_seconds"] = table.exhaustive_seconds;
  json["rows"] = Json::array();
  for (const SweepRow& row : table.rows) json["rows"].push_back(row_json(row, sweep.summary.backends));
  return json_text(json, 2);
}

}  // namespace tridiff
