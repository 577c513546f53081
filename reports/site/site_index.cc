// The values for the report's first page and its summary.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "reports/formats/markdown.h"
#include "reports/site/figures.h"
#include "reports/site/site.h"
#include "reports/summary/own_kernels.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

using enum TestSuite::Result;
using Counts = std::map<std::string, std::int64_t>;

constexpr std::size_t kMostUnfolded = 10;  // items of a list
constexpr std::size_t kMostInFull = 3;     // a longer list of findings shows no kernels

// The class in the style sheet.
std::string_view tone_of(TestSuite::Result result) {
  constexpr std::array<std::string_view, 4> kTones{"good", "bad", "doubtful", "plain"};
  return kTones.at(static_cast<std::size_t>(result));
}

// A list's first items and the rest, or null if it is empty.
Values listing(Values items) {
  if (items.empty()) return {};
  const std::size_t more = items.size() - std::min(items.size(), kMostUnfolded);
  Values list{{"count", items.size()}, {"more", more == 0 ? Values() : Values(more)}, {"first", {}}, {"rest", {}}};
  for (std::size_t i = 0; i < items.size(); ++i)
    list[i < kMostUnfolded ? "first" : "rest"].push_back(std::move(items[i]));
  return list;
}

// "ptxas (12), LLVM (3)", with the most frequent first.
std::string counts_text(const Counts& counts) {
  constexpr std::size_t kMost = 6;
  std::vector<std::pair<std::string, std::int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::sort(sorted, {}, [](const auto& each) { return std::pair(-each.second, each.first); });
  std::vector<std::string> parts(std::min(kMost, sorted.size()));
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] = fmt::format("{} ({})", sorted[i].first, tallied(sorted[i].second));
  return fmt::format("{}{}", fmt::join(parts, ", "), sorted.size() > kMost ? ", others" : "");
}

// `gate` starts the anchors of a gate's sections.
Values sections_values(const Overview& overview, const std::vector<Section>& sections, const std::string& gate) {
  Values values = Values::array();
  for (const Section& section : sections) {
    const bool needs_action = section.urgent && section.result == Failed;
    Values entries;
    Counts blames;
    for (const Entry& entry : section.entries) {
      entries.push_back(finding_values(overview, entry, needs_action && section.entries.size() <= kMostInFull));
      if (entries.size() <= kMostUnfolded)
        entries.back()["command_span"] = verbatim(entry.has_case() ? code_span(entry.command()) : "");
      if (entry.finding.blame) ++blames[entry.finding.blame->culprit];
    }
    values.push_back({{"anchor", gate + section.name},
                      {"level", verbatim(gate.empty() ? "##" : "###")},
                      {"tone", tone_of(section.result)},
                      {"heading", verbatim(section.heading)},
                      {"count", verbatim(tallied(std::ssize(section.entries)))},
                      {"meaning", section.meaning},
                      {"blames", counts_text(blames)},
                      {"urgent", section.urgent},
                      {"listed", section.urgent || section.result == Failed},
                      {"with_commands", needs_action},
                      {"entries", listing(std::move(entries))}});
  }
  return values;
}

Values sweep_values(const Overview& overview, const StoredSweep& sweep) {
  constexpr std::array<std::string_view, 3> kGroups{"with a failure that no known issue explains",
                                                    "with known issues only", "without a failure"};
  std::map<std::string, std::string> pages;
  for (const Section& section : overview.sections) {
    for (const Entry& entry : section.entries) pages[entry.finding.dir.filename()] = entry.page;
  }
  std::vector<Counts> totals(sweep.backends.size());
  std::map<std::size_t, Values> groups;
  for (const StoredSweep::Row& row : sweep.rows) {
    Values cells;
    std::size_t group = 2;
    for (const StoredSweep::Cell& cell : row.cells) {
      ++totals.at(cells.size())[cell.status];
      if (cell.failed()) group = std::min<std::size_t>(group, cell.known ? 1 : 0);
      const auto result = cell.failed() ? (cell.known ? Errored : Failed) : (cell.status == "right" ? Passed : Skipped);
      cells.push_back({{"tone", tone_of(result)},
                       {"page", pages[cell.folder]},
                       {"status", cell.known ? cell.status + " (known)" : cell.status},
                       {"detail", cell.detail}});
    }
    groups[group].push_back({{"name", row.name}, {"cells", std::move(cells)}});
  }
  Values values{{"triton", sweep.triton}, {"backends", {}}, {"groups", {}}};
  for (std::size_t b = 0; b < totals.size(); ++b)
    values["backends"].push_back({{"name", sweep.backends[b]}, {"totals", counts_text(totals[b])}});
  for (const auto& [group, rows] : groups) {
    values["groups"].push_back({{"summary", fmt::format("{} {}", tallied(std::ssize(rows), "row"), kGroups.at(group))},
                                {"open", group == 0 && rows.size() <= kMostUnfolded},
                                {"rows", rows}});
  }
  return values;
}

Values history_values(const Overview& overview) {
  std::map<std::int64_t, std::int64_t> first;
  std::map<std::int64_t, std::int64_t> fixed;
  for (const FindingHistory& history : overview.results.findings) {
    if (!history.finding.known) ++first[history.first.campaign];
    if (history.fixed) ++fixed[history.fixed->campaign];
  }
  Values rows;
  for (const StoredCampaign& run : std::views::reverse(overview.results.campaigns)) {
    const Summary& summary = run.summary;
    const double rate = summary.seconds > 0 ? static_cast<double>(summary.cases) / summary.seconds : 0;
    const std::vector numbers{duration_text(summary.seconds), tallied(summary.cases),
                              fmt::format("{:.1f}", rate),    tallied(std::ssize(summary.findings)),
                              tallied(first[run.id]),         tallied(fixed[run.id])};
    rows.push_back({{"started", time_text(run.started)},
                    {"command", name_of(run.setup.command)},
                    {"finished", run.finished},
                    {"triton", summary.triton},
                    {"fingerprint", run.setup.fingerprint.substr(0, 8)},
                    {"numbers", numbers}});
  }
  return rows.empty() ? Values() : Values{{"rows", rows}, {"charts", chart_figures(overview.tonight())}};
}

}  // namespace

Values overview_values(const Overview& overview) {
  Values gates;
  for (const StoredGate& gate : overview.gates) {
    gates.push_back({{"name", gate.name},
                     {"tone", tone_of(result_of(gate))},
                     {"headline", verbatim(gate.headline())},
                     {"sides", gate.sides},
                     {"obstacles", listing(gate.obstacles)},
                     {"facts", facts_values(gate.facts)},
                     {"sections", sections_values(overview, gate.sections, fmt::format("gate-{}-", gates.size() + 1))},
                     {"own", own_table_values(gate.record)},
                     {"notices", listing(gate.notices)},
                     {"untested", listing(gate.untested)}});
  }
  const Summary total = overview.total();
  std::set<std::string_view> ops;
  for (const auto& [feature, count] : total.features) {
    if (feature.starts_with("op ")) ops.insert(std::string_view(feature).substr(3, feature.find(' ', 3) - 3));
  }
  return {{"root", ""},
          {"title", verbatim(overview.headline())},
          {"subtitle", overview.subtitle()},
          {"tone", tone_of(overview.verdict())},
          {"obstacles", listing(overview.obstacles)},
          {"has_findings", !overview.sections.empty()},
          {"sections", sections_values(overview, overview.sections, "")},
          {"has_gates", !gates.empty()},
          {"gates", gates},
          {"sweep", overview.sweep ? sweep_values(overview, *overview.sweep) : Values()},
          {"covered", listing(overview.covered)},
          {"uncovered", listing(overview.uncovered)},
          {"ops", fmt::format("{}", fmt::join(ops, ", "))},
          {"op_count", ops.size()},
          {"fixed", fmt::format("{}", fmt::join(total.fixed, ", "))},
          {"history", history_values(overview)}};
}

}  // namespace tridiff
