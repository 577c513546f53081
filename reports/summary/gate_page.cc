// A gate's verdict as a page.
#include <fmt/format.h>

#include "reports/summary/gate.h"
#include "reports/summary/gate_parts.h"
#include "reports/summary/own_kernels.h"
#include "support/json.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostInBanner = 3;

Values folded(std::string_view heading, const std::vector<std::string>& lines) {
  return {{"heading", heading}, {"count", lines.size()}, {"lines", lines}};
}

Values section_of(const StoredCampaign& gate, Change change) {
  Values section{{"heading", heading_of(change)}, {"tone", change == Change::Regression ? "bad" : "doubtful"}};
  for (const Finding* finding : findings_with(gate, change)) {
    section["findings"].push_back({{"name", finding->title},
                                   {"id", finding->id},
                                   {"facts", facts_and_blame(*finding)},
                                   {"detail", finding->difference.value().detail},
                                   {"folder", finding->dir.string()},
                                   {"waiver", waiver_text(*finding)},
                                   {"entry", entry_to_waive(*finding, gate)}});
  }
  section["count"] = section["findings"].size();
  return section;
}

}  // namespace

std::string gate_page(const StoredCampaign& gate) {
  const GateRecord& record = gate.gate.value();
  const Conclusion conclusion = conclude(gate);
  const auto& [baseline, candidate] = record.sides;
  const ExitStatus status = conclusion.status();
  Values values{
      {"root", ""},
      {"title", headline_of(gate, conclusion)},
      {"tone", status == ExitStatus::Pass   ? "good"
               : status == ExitStatus::Fail ? "bad"
                                            : "doubtful"},
      {"sides", baseline.triton.empty() ? "" : fmt::format("Triton {} to {}", baseline.triton, candidate.triton)},
      {"obstacles", conclusion.obstacles},
      {"own", own_table_values(record)},
      {"untested", record.untested},
      {"has_untested", !record.untested.empty()},
      {"worst", Values::array()},
      {"sections", Values::array()},
      {"lists", Values::array()},
      {"scope", Values::array()}};
  for (const Change change : {Change::Regression, Change::Undecided}) {
    if (!findings_with(gate, change).empty()) values["sections"].push_back(section_of(gate, change));
  }
  for (const Finding& finding : gate.summary.findings) {
    if (fails(finding, CommandName::Gate) && values["worst"].size() < kMostInBanner)
      values["worst"].push_back(finding.title);
  }
  const auto add_list = [&](std::string_view heading, const std::vector<std::string>& lines) {
    if (!lines.empty()) values["lists"].push_back(folded(heading, lines));
  };
  add_list(kExposureHeading, exposure_lines(record));
  for (const Change change : {Change::Fixed, Change::Both}) {
    std::vector<std::string> lines;
    for (const Finding* finding : findings_with(gate, change)) lines.push_back(line_of(*finding));
    add_list(heading_of(change), lines);
  }
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    std::vector<std::string> lines;
    for (const Notice* notice : record.about(static_cast<Topic>(t)))
      lines.push_back(fmt::format("{}: {}", notice->subject, notice->text));
    if (static_cast<Topic>(t) != Topic::Undecided) add_list(heading_of(static_cast<Topic>(t)), lines);
  }
  add_list("Waivers that matched nothing", record.unused_waivers);
  for (const auto& [label, text] : scope_of(gate)) values["scope"].push_back({{"label", label}, {"text", text}});
  values["has_scope"] = !values["scope"].empty();
  return render("verdict.html", values);
}

}  // namespace tridiff
