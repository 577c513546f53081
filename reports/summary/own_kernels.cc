#include "reports/summary/own_kernels.h"

#include <algorithm>
#include <cmath>

#include "reports/formats/markdown.h"
#include "reports/formats/numbers.h"
#include "support/json.h"
#include "support/lists.h"

namespace tridiff {
namespace {

using Speed = Timing::Speed;

// From the worst.
enum class Rank : std::uint8_t { Regression, Undecided, WrongOnBoth, LostInstructions, Other };

Rank rank_of(const OwnLaunch& launch) {
  if (launch.change == Change::Regression || launch.timing.speed == Speed::Slower) return Rank::Regression;
  if (launch.change == Change::Undecided || launch.timing.speed == Speed::CouldNotTell) return Rank::Undecided;
  if (launch.change == Change::Both) return Rank::WrongOnBoth;
  return launch.instructions_only_on(kBaseline).empty() ? Rank::Other : Rank::LostInstructions;
}

// Launches that are alike stay in their order.
bool is_worse(const OwnLaunch* one, const OwnLaunch* other) {
  return std::tuple(rank_of(*one), -one->timing.significant_ratio(), one) <
         std::tuple(rank_of(*other), -other->timing.significant_ratio(), other);
}

std::string from_to(const BySide<std::string>& texts) {
  const auto& [before, now] = texts;
  return before == now || before.empty() ? now : now.empty() ? before : fmt::format("{} -> {}", before, now);
}

std::string result_cell(const OwnLaunch& launch) {
  const auto text = [](const std::optional<OwnLaunch::Side>& side) -> std::string {
    if (!side) return "not launched";
    if (side->verdict == "compiler" && !side->code) return "compiler fails";
    return side->verdict == "compiler" ? "miscompiled" : side->verdict == "kernel" ? "kernel's fault" : side->verdict;
  };
  return from_to({text(launch.sides[kBaseline]), text(launch.sides[kCandidate])});
}

std::string bits_cell(const OwnLaunch& launch) {
  const auto [kind, largest] = launch.bits;
  if (kind == BitsChange::Kind::NotCompared) return "";
  if (kind == BitsChange::Kind::Same) return launch.has_same_code() ? "same code" : "same";
  if (kind == BitsChange::Kind::Vary) return "vary between runs";
  return largest == 0 ? "changed" : fmt::format("changed by {:.1e}", largest);
}

std::string time_cell(const OwnLaunch& launch) {
  const Timing& timing = launch.timing;
  const std::string_view word = timing.speed == Speed::Slower         ? "SLOWER"
                                : timing.speed == Speed::CouldNotTell ? "could not tell"
                                                                      : "";
  if (!timing.is_measured()) return std::string(word);
  const double percent = std::round(100 * (timing.significant_ratio() - 1));
  return fmt::format("{:.1f} -> {:.1f}{}{}{}", 1e6 * timing.seconds[kBaseline], 1e6 * timing.seconds[kCandidate],
                     percent == 0 ? "" : fmt::format(" ({:+.0f}%)", percent), word.empty() ? "" : " ", word);
}

template <std::int64_t CodeFacts::* kFact>
std::string code_cell(const OwnLaunch& launch) {
  const auto text = [](const std::optional<OwnLaunch::Side>& side) {
    return side && side->code ? std::to_string((*side->code).*kFact) : "";
  };
  const std::string cell = from_to({text(launch.sides[kBaseline]), text(launch.sides[kCandidate])});
  return cell == "0" ? "" : cell;
}

std::string instructions_cell(const OwnLaunch& launch) {
  std::vector<std::string> parts;
  for (const std::size_t side : {kBaseline, kCandidate}) {
    if (const std::vector<std::string> only = launch.instructions_only_on(side); !only.empty())
      parts.push_back(fmt::format("{} {}", side == kBaseline ? "lost" : "gained", fmt::join(only, ", ")));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

// Without its file.
std::string test_cell(const OwnLaunch& launch) {
  const std::size_t end_of_file = launch.test.find("::");
  return launch.test.substr(end_of_file == std::string::npos ? 0 : end_of_file + 2, 60);
}

struct Column {
  std::string_view heading;
  std::string (*cell)(const OwnLaunch&);
};

constexpr std::array<Column, 10> kColumns{{
    {"kernel", [](const OwnLaunch& launch) { return fmt::format("{:.48}", launch.kernel); }},
    {"tensors", [](const OwnLaunch& launch) { return fmt::format("{:.80}", launch.shapes); }},
    {"result", result_cell},
    {"bits", bits_cell},
    {"time (us)", time_cell},
    {"registers", code_cell<&CodeFacts::registers>},
    {"spills (B)", code_cell<&CodeFacts::spilled_bytes>},
    {"shared (B)", code_cell<&CodeFacts::shared_bytes>},
    {"instructions", instructions_cell},
    {"test", test_cell},
}};

std::string caption_of(const std::vector<OwnLaunch>& launches) {
  std::set<std::string_view> kernels;
  double times = 0;
  double logarithms = 0;
  for (const OwnLaunch& launch : launches) {
    kernels.insert(launch.kernel);
    if (launch.timing.speed != Speed::Slower && launch.timing.speed != Speed::NoSlower) continue;
    ++times;
    logarithms += std::log(launch.timing.significant_ratio());
  }
  const auto right = std::ranges::count_if(launches, [](const OwnLaunch& each) {
    return each.sides[kCandidate] && each.sides[kCandidate]->verdict == "right";
  });
  std::string caption =
      fmt::format("{} {} of {}, with {} right on the candidate.", tallied(std::ssize(launches)),
                  launches.size() == 1 ? "launch" : "launches", tallied(std::ssize(kernels), "kernel"), tallied(right));
  if (times > 1)
    caption +=
        fmt::format(" The time changed by {:+.1f}% in the geometric mean.", 100 * std::expm1(logarithms / times));
  return caption;
}

std::string rest_text(const OwnTable& table) {
  return table.left_out == 0 ? ""
                             : fmt::format("{} more are in verdict.html and verdict.json.", tallied(table.left_out));
}

std::string_view tone_of(const OwnLaunch& launch) {
  const Rank rank = rank_of(launch);
  return rank == Rank::Regression ? "bad" : rank == Rank::Other ? "good" : "doubtful";
}

// A line for each launch, on a logarithmic axis of the ratio. The numbers are in the viewBox of the template.
Values plot_of(const GateRecord& gate) {
  constexpr std::size_t kMostLines = 60;
  constexpr int kLineHeight = 18;
  std::vector<const OwnLaunch*> timed;
  for (const OwnTable::Row& row : own_table(gate, kMostLines).rows) {
    if (row.launch->timing.is_measured()) timed.push_back(row.launch);
  }
  if (timed.empty()) return {};
  const double limit = 1 + static_cast<double>(gate.slower_by) / 100;
  double least = 0.9;
  double most = 1.05 * limit;
  for (const OwnLaunch* launch : timed) {
    least = std::min(least, launch->timing.ratio / 1.05);
    most = std::max(most, launch->timing.ratio * 1.05);
  }
  const auto x = [&](double ratio) {
    return std::lround(380 + 540 * std::log(std::clamp(ratio, least, most) / least) / std::log(most / least));
  };
  const auto bottom = kLineHeight * std::ssize(timed) + 8;
  Values plot{{"bottom", bottom},
              {"height", bottom + 22},
              {"limit", x(limit)},
              {"slower_by", gate.slower_by},
              {"confidence", fmt::format("{:g}", 100 * kTimingConfidence)}};
  for (const OwnLaunch* launch : timed) {
    const Timing& timing = launch->timing;
    plot["lines"].push_back({{"y", kLineHeight * (plot["lines"].size() + 1) - 6},
                             {"label", fmt::format("{:.54}", fmt::format("{} {}", launch->kernel, launch->shapes))},
                             {"tone", timing.speed == Speed::Slower     ? "bad"
                                      : timing.speed == Speed::NoSlower ? "good"
                                                                        : "doubtful"},
                             {"x", x(timing.ratio)},
                             {"low", x(timing.low)},
                             {"high", x(timing.high)}});
  }
  std::vector<long> taken;
  for (const int percent : {0, 100, -50, 50, -25, 25, 10, -10, 300, -75, 200, 900, -90, 5, -5}) {
    const double ratio = 1 + percent / 100.0;
    const auto is_near = [&](long other) { return std::abs(other - x(ratio)) < 44; };
    if (ratio < least || ratio > most || std::ranges::any_of(taken, is_near)) continue;
    taken.push_back(x(ratio));
    plot["ticks"].push_back({{"x", x(ratio)}, {"label", percent == 0 ? "same" : fmt::format("{:+}%", percent)}});
  }
  return plot;
}

}  // namespace

OwnTable own_table(const GateRecord& gate, std::size_t most) {
  std::vector<const OwnLaunch*> launches;
  launches.reserve(gate.own_launches.size());
  for (const OwnLaunch& launch : gate.own_launches) launches.push_back(&launch);
  std::ranges::sort(launches, is_worse);
  std::map<std::string_view, int> counts;
  std::map<const OwnLaunch*, std::pair<int, std::size_t>> turns;
  for (std::size_t n = 0; n < launches.size(); ++n) turns[launches[n]] = {counts[launches[n]->kernel]++, n};
  std::ranges::sort(launches, {}, [&](const OwnLaunch* each) { return turns[each]; });
  launches.resize(std::min(launches.size(), most));
  std::ranges::sort(launches, is_worse);

  OwnTable table{caption_of(gate.own_launches), {}, {}, std::ssize(gate.own_launches) - std::ssize(launches)};
  for (const OwnLaunch* launch : launches) table.rows.push_back({launch, {}});
  for (const Column& column : kColumns) {
    if (std::ranges::all_of(launches, [&](const OwnLaunch* each) { return column.cell(*each).empty(); })) continue;
    table.headings.emplace_back(column.heading);
    for (auto& [launch, cells] : table.rows) cells.push_back(column.cell(*launch));
  }
  return table;
}

std::string own_table_text(const GateRecord& gate) {
  if (gate.own_launches.empty()) return "";
  OwnTable table = own_table(gate, 20);
  table.rows.insert(table.rows.begin(), {nullptr, table.headings});
  std::vector<std::size_t> widths(table.headings.size());
  for (const OwnTable::Row& row : table.rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row.cells[i].size());
  }
  std::string text = fmt::format("Your kernels: {}\n", table.caption);
  for (const OwnTable::Row& row : table.rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) text += fmt::format("  {:{}}", row.cells[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += "\n";
  }
  return text + (table.left_out == 0 ? "\n" : fmt::format("  {}\n\n", rest_text(table)));
}

std::string own_table_markdown(const GateRecord& gate) {
  if (gate.own_launches.empty()) return "";
  const OwnTable table = own_table(gate, 30);
  std::string text =
      fmt::format("## Your kernels\n\n{}\n\n| {} |\n|{}\n", table.caption, fmt::join(table.headings, " | "),
                  fmt::join(std::vector<std::string_view>(table.headings.size(), "---|"), ""));
  for (const auto& [launch, cells] : table.rows) {
    for (const std::string& cell : cells) text += fmt::format("| {} ", plain_text(cell));
    text += "|\n";
  }
  return text + (table.left_out == 0 ? "\n" : fmt::format("\n{}\n\n", rest_text(table)));
}

Values own_table_values(const GateRecord& gate) {
  constexpr std::size_t kFirstRows = 20;
  if (gate.own_launches.empty()) return {};
  const auto table_values = [&](std::size_t most) {
    const OwnTable table = own_table(gate, most);
    Values values{{"headings", table.headings}};
    for (const auto& [launch, cells] : table.rows)
      values["rows"].push_back(
          {{"tone", tone_of(*launch)},
           {"place", launch->test.empty() ? launch->script : launch->test.substr(0, launch->test.find("::"))},
           {"cells", cells}});
    return values;
  };
  const std::size_t count = gate.own_launches.size();
  return {{"caption", caption_of(gate.own_launches)},
          {"first", table_values(kFirstRows)},
          {"all", count > kFirstRows ? table_values(count) : Values()},
          {"count", count},
          {"plot", plot_of(gate)}};
}

std::vector<std::string> exposure_lines(const GateRecord& gate) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<Exposure> exposures = gate.exposures;
  std::ranges::sort(exposures, {}, [](const Exposure& each) { return std::tie(each.is_in_baseline, each.id); });
  std::vector<std::string> lines;
  for (const auto& [id, title, is_in_baseline] : exposures) {
    std::vector<std::string> kernels;
    for (const OwnLaunch& launch : gate.own_launches) {
      if (contains(launch.exposed_to, id)) add_once(kernels, fmt::format("{:.48}", launch.kernel));
    }
    if (const std::size_t count = kernels.size(); count > kMostNamed) {
      kernels.resize(kMostNamed);
      kernels.back() = fmt::format("{} more", count - kMostNamed + 1);
    }
    lines.push_back(fmt::format("{} ({}) in {}: {:.200}", id, is_in_baseline ? "also in the baseline" : "new",
                                fmt::join(kernels, ", "), title));
  }
  return lines;
}

}  // namespace tridiff
