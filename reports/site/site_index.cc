// The report's first page.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "reports/site/figures.h"
#include "reports/site/site.h"
#include "support/text.h"

namespace tridiff {
namespace {

using enum TestSuite::Result;

constexpr std::size_t kMostUnfolded = 10;  // entries of a section
constexpr std::size_t kMostInFull = 3;     // a longer list shows no kernels

std::string_view tone_of(TestSuite::Result result) {
  constexpr std::array<std::string_view, 4> kTones{"good", "bad", "doubtful", "plain"};
  return kTones.at(static_cast<std::size_t>(result));
}

Markup folded(const Markup& summary, const Markup& contents) {
  return markup("<details><summary>{}</summary>\n{}</details>\n", summary, contents);
}

Markup list_of(const std::vector<std::string>& sentences) {
  Markup items;
  for (const std::string& sentence : sentences) items += markup("<li>{}</li>\n", sentence);
  return items.empty() ? items : markup("<ul>\n{}</ul>\n", items);
}

Markup entries_list(std::span<const Entry> entries, bool in_full) {
  Markup items;
  for (const Entry& entry : entries) {
    const std::optional<Blame>& blame = entry.finding.blame;
    items += markup("<li><a href='pages/{}/index.html'>{}</a><p class='aside'>{}{}</p>{}</li>\n", entry.page,
                    entry.finding.title, blame ? markup("<b class='blame'>{}</b> ", blame->culprit) : Markup(),
                    entry.line(), in_full ? finding_details(entry, "") : Markup());
  }
  return markup("<ol class='findings'>\n{}</ol>\n", items);
}

// " By blame: ptxas 12, LLVM 3."
std::string blames_of(const std::vector<Entry>& entries) {
  constexpr std::size_t kMost = 6;
  std::map<std::string, std::int64_t> counts;
  for (const Entry& entry : entries) {
    if (entry.finding.blame) ++counts[entry.finding.blame->culprit];
  }
  std::vector<std::pair<std::string, std::int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::sort(sorted, {}, [](const auto& each) { return std::pair(-each.second, each.first); });
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < std::min(kMost, sorted.size()); ++i)
    parts.push_back(fmt::format("{} ({})", sorted[i].first, tallied(sorted[i].second)));
  if (sorted.size() > kMost) parts.emplace_back("others");
  return parts.empty() ? "" : fmt::format(" By blame: {}.", fmt::join(parts, ", "));
}

Markup section_part(const Section& section, const std::string& id) {
  const std::span entries(section.entries);
  const bool is_long = entries.size() > kMostUnfolded;
  const Markup meaning =
      markup("<p class='aside'>{}{}</p>\n", section.meaning, is_long ? blames_of(section.entries) : "");
  const Markup heading = markup("{} <span class='count'>{}</span>", section.heading, tallied(std::ssize(entries)));
  if (!section.urgent) {
    return markup("<section id='{}' class='{}'><details><summary><h3>{}</h3></summary>\n{}{}</details></section>\n", id,
                  tone_of(section.result), heading, meaning, entries_list(entries, false));
  }
  Markup lists = entries_list(entries.first(std::min(entries.size(), kMostUnfolded)),
                              section.result == Failed && entries.size() <= kMostInFull);
  if (is_long) {
    const std::span rest = entries.subspan(kMostUnfolded);
    lists += folded(tallied(std::ssize(rest)) + " more", entries_list(rest, false));
  }
  return markup("<section id='{}' class='{}'><h3>{}</h3>\n{}{}</section>\n", id, tone_of(section.result), heading,
                meaning, lists);
}

Markup findings_part(const Overview& overview) {
  Markup part;
  for (const Section& section : overview.sections) part += section_part(section, section.name);
  return part;
}

Markup gates_part(const Overview& overview) {
  Markup part;
  for (std::size_t g = 0; g < overview.gates.size(); ++g) {
    const StoredGate& gate = overview.gates[g];
    part += markup("<p class='banner {}'><b>{} {}.</b> {}</p>\n{}{}",
                   tone_of(gate.verdict == "pass"   ? Passed
                           : gate.verdict == "fail" ? Failed
                                                    : Errored),
                   gate.name, gate.headline(), gate.sides, list_of(gate.obstacles), facts_list(gate.facts));
    for (const Section& section : gate.sections)
      part += section_part(section, fmt::format("gate-{}-{}", g + 1, section.name));
    if (!gate.notices.empty()) part += folded(tallied(std::ssize(gate.notices), "notice"), list_of(gate.notices));
    if (!gate.untested.empty()) part += markup("<h4>Not tested</h4>\n{}", list_of(gate.untested));
  }
  return part;
}

Markup sweep_cell(const StoredSweep::Cell& cell, const std::map<std::string, std::string>& pages) {
  const auto page = pages.find(cell.folder);
  const std::string word = cell.known ? cell.status + " (known)" : cell.status;
  return markup("<td class='{}'>{} <span class='aside'>{}</span></td>",
                tone_of(cell.failed()            ? (cell.known ? Errored : Failed)
                        : cell.status == "right" ? Passed
                                                 : Skipped),
                page == pages.end() ? markup("<b>{}</b>", word)
                                    : markup("<a href='pages/{}/index.html'>{}</a>", page->second, word),
                cell.detail);
}

Markup sweep_part(const Overview& overview) {
  if (!overview.sweep) {
    if (std::ranges::count(overview.results.campaigns, "sweep", &StoredCampaign::command) == 0) return {};
    return markup("<p class='aside'>No table was kept. The cells that failed are among the findings.</p>\n");
  }
  const StoredSweep& sweep = *overview.sweep;
  std::map<std::string, std::string> pages;
  for (const Section& section : overview.sections) {
    for (const Entry& entry : section.entries) pages[entry.finding.dir.filename()] = entry.page;
  }
  Markup head;
  std::vector<std::string> totals;
  for (std::size_t b = 0; b < sweep.backends.size(); ++b) {
    head += markup("<th>{}</th>", sweep.backends[b]);
    std::map<std::string, std::int64_t> counts;
    for (const StoredSweep::Row& row : sweep.rows) ++counts[row.cells[b].status];
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [status, count] : counts) parts.push_back(fmt::format("{} {}", tallied(count), status));
    totals.push_back(fmt::format("{}: {}", sweep.backends[b], fmt::join(parts, ", ")));
  }
  constexpr std::array<std::string_view, 3> kGroups{"with a failure that no known issue explains",
                                                    "with known issues only", "without a failure"};
  std::array<Markup, kGroups.size()> rows;
  std::array<std::int64_t, kGroups.size()> sizes{};
  for (const StoredSweep::Row& row : sweep.rows) {
    Markup cells;
    std::size_t group = 2;
    for (const StoredSweep::Cell& cell : row.cells) {
      cells += sweep_cell(cell, pages);
      if (cell.failed()) group = std::min<std::size_t>(group, cell.known ? 1 : 0);
    }
    rows.at(group) += markup("<tr><th>{}</th>{}</tr>\n", row.name, cells);
    ++sizes.at(group);
  }
  Markup part = markup("<p>The latest sweep that finished, on Triton {}.</p>\n{}", sweep.triton, list_of(totals));
  for (std::size_t group = 0; group < kGroups.size(); ++group) {
    if (sizes.at(group) == 0) continue;
    part += markup(
        "<details{}><summary>{} {}</summary><div class='scroll'><table class='sweep'>\n<thead><tr><th>Operation</th>{}"
        "</tr></thead>\n{}</table></div></details>\n",
        group == 0 && std::cmp_less_equal(sizes[0], kMostUnfolded) ? markup(" open") : Markup(),
        tallied(sizes.at(group), "row"), kGroups.at(group), head, rows.at(group));
  }
  return part;
}

Markup coverage_part(const Overview& overview) {
  if (overview.covered.empty()) return {};
  const Summary total = overview.total();
  std::set<std::string_view> ops;
  for (const auto& [feature, count] : total.features) {
    const std::vector<std::string_view> words = split(feature, " ");
    if (words.size() > 1 && words[0] == "op") ops.insert(words[1]);
  }
  const auto names = [](const std::string& summary, const auto& all) {
    return all.empty() ? Markup()
                       : folded(summary, markup("<p class='aside'>{}</p>\n", fmt::format("{}", fmt::join(all, ", "))));
  };
  return markup("<div class='pair'><div><h3>Covered</h3>\n{}{}{}</div><div><h3>Not covered</h3>\n{}</div></div>\n",
                list_of(overview.covered), names(tallied(std::ssize(ops), "op") + " in the compiled kernels", ops),
                names("Known issues that did not show", total.fixed), list_of(overview.uncovered));
}

// Samples that are close together would give a rate that is mostly noise.
std::vector<Point> rates_of(const StoredCampaign& campaign) {
  constexpr double kMostPoints = 40;
  const double end = campaign.samples.back().seconds;
  std::vector<Point> rates;
  double seconds = 0;
  std::int64_t cases = 0;
  for (const auto& sample : campaign.samples) {
    const bool is_close = std::min(sample.seconds - seconds, end - sample.seconds) < end / kMostPoints;
    if (sample.seconds <= seconds || (is_close && sample.seconds != end)) continue;
    rates.push_back({sample.seconds, static_cast<double>(sample.cases - cases) / (sample.seconds - seconds)});
    seconds = sample.seconds;
    cases = sample.cases;
  }
  return rates;
}

Markup charts_part(const Overview& overview) {
  std::vector<std::vector<Point>> rates;
  std::vector<std::vector<Point>> findings;
  for (const StoredCampaign* campaign : overview.tonight()) {
    if (campaign->samples.size() < 2 || campaign->samples.back().seconds <= 0) continue;
    rates.push_back(rates_of(*campaign));
    findings.emplace_back();
    double found = 0;
    for (const auto& sample : campaign->samples) {
      findings.back().push_back({sample.seconds, found});
      found = static_cast<double>(sample.findings);
    }
    findings.back().push_back({campaign->samples.back().seconds, found});
  }
  if (rates.empty()) return {};
  return markup("<div class='pair'>\n{}{}</div>\n", chart_figure("Cases a second", rates),
                chart_figure("Distinct findings, triaged or known", findings));
}

Markup history_part(const Overview& overview) {
  std::map<std::int64_t, std::int64_t> first;
  std::map<std::int64_t, std::int64_t> fixed;
  for (const FindingHistory& history : overview.results.findings) {
    if (!history.finding.known) ++first[history.first.campaign];
    if (history.fixed) ++fixed[history.fixed->campaign];
  }
  std::array<Markup, 2> rows;  // the latest, and the rest
  const std::vector<StoredCampaign>& campaigns = overview.results.campaigns;
  for (std::size_t i = 0; i < campaigns.size(); ++i) {
    const StoredCampaign& campaign = campaigns[campaigns.size() - 1 - i];
    const Summary& summary = campaign.summary;
    rows.at(i < kMostUnfolded ? 0 : 1) += markup(
        "<tr><th>{}</th><td>{}{}</td><td>{} <span "
        "class='aside'>{}</span></td><td>{}</td><td>{}</td><td>{}</td><td>{}</td>"
        "<td>{}</td><td>{}</td></tr>\n",
        time_text(campaign.started), campaign.command, campaign.finished ? "" : ", unfinished", summary.triton,
        campaign.fingerprint.substr(0, 8), duration_text(summary.seconds), tallied(summary.cases),
        fmt::format("{:.1f}", summary.seconds > 0 ? static_cast<double>(summary.cases) / summary.seconds : 0),
        tallied(std::ssize(summary.findings)), tallied(first[campaign.id]), tallied(fixed[campaign.id]));
  }
  const auto table = [](const Markup& body) {
    return markup(
        "<div class='scroll'><table "
        "class='history'>\n<thead><tr><th>Started</th><th>Run</th><th>Triton</th><th>Time</th>"
        "<th>Cases</th><th>Cases/s</th><th>Findings</th><th>New</th><th>Fixed</th></tr></thead>\n{}</table></div>\n",
        body);
  };
  if (rows[0].empty()) return {};
  return markup("{}{}{}", charts_part(overview), table(rows[0]),
                rows[1].empty() ? Markup() : folded("Earlier runs", table(rows[1])));
}

}  // namespace

Markup index_page(const Overview& overview) {
  const std::array<std::tuple<std::string_view, std::string_view, Markup>, 5> parts{
      {{"findings", "Findings", findings_part(overview)},
       {"gates", "Gates", gates_part(overview)},
       {"sweep", "Sweep", sweep_part(overview)},
       {"coverage", "Coverage", coverage_part(overview)},
       {"history", "Over time", history_part(overview)}}};
  Markup links;
  Markup body;
  for (const auto& [id, heading, part] : parts) {
    if (part.empty()) continue;
    links += markup(" <a href='#{}'>{}</a>", id, heading);
    body += markup("<h2 id='{}'>{}</h2>\n{}", id, heading, part);
  }
  return markup("<nav><b>tridiff report</b>{}</nav>\n<header class='banner {}'><h1>{}</h1><p>{}</p>\n{}</header>\n{}",
                links, tone_of(overview.verdict()), overview.headline(), overview.subtitle(),
                list_of(overview.obstacles), body);
}

}  // namespace tridiff
