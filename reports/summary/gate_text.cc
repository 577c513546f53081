// A gate's verdict for people: on a terminal, and in a pull request.
#include <algorithm>

#include "reports/formats/markdown.h"
#include "reports/summary/gate.h"
#include "reports/summary/gate_parts.h"
#include "reports/summary/own_kernels.h"
#include "reports/summary/summary.h"
#include "support/text.h"

namespace tridiff {
namespace {

// The first `most` items, each as `show` writes it, and then how many are left.
template <typename Item, typename Show>
std::string some_of(const std::vector<Item>& items, std::size_t most, std::string_view prefix, const Show& show) {
  std::string text;
  for (std::size_t i = 0; i < std::min(most, items.size()); ++i) text += show(*items[i]);
  return items.size() > most ? fmt::format("{}{}and {} more in verdict.json\n", text, prefix, items.size() - most)
                             : text;
}

std::string full_text(const Finding& finding, const StoredCampaign& gate) {
  std::string text = fmt::format("  {}: {:.200}\n    {}\n", finding.id, finding.title, facts_and_blame(finding));
  if (finding.difference->waiver) text += fmt::format("    {}\n", waiver_text(finding));
  text += fmt::format("    {}\n", finding.dir.string());
  const std::string entry = entry_to_waive(finding, gate);
  return entry.empty() ? text : fmt::format("{}    To waive it: {}\n", text, entry);
}

std::string full_markdown(const Finding& finding, const StoredCampaign& gate) {
  std::string text =
      fmt::format("\n### {}\n\n{}\n\n", code_span(finding.id), code_span(fmt::format("{:.200}", finding.title)));
  if (finding.difference->waiver) text += code_span(waiver_text(finding)) + "\n\n";
  text += code_block("text", fmt::format("{:.300}\nfirst in {}\n{}\n\n{:.1000}", facts_and_blame(finding),
                                         finding.cases.empty() ? "" : finding.cases.front(), finding.dir.string(),
                                         finding.difference->detail));
  const std::string entry = entry_to_waive(finding, gate);
  return entry.empty() ? text : fmt::format("{}\nTo waive it: {}\n", text, code_span(entry));
}

}  // namespace

std::string gate_text(const StoredCampaign& gate) {
  constexpr std::size_t kMostShown = 10;
  const GateRecord& record = gate.gate.value();
  std::string text = own_table_text(record);
  for (const auto& [label, value] : scope_of(gate)) text += fmt::format("{:<10} {}\n", label, value);
  for (const Change change : {Change::Regression, Change::Fixed, Change::Undecided}) {
    const std::vector<const Finding*> findings = findings_with(gate, change);
    if (findings.empty()) continue;
    text += fmt::format("\n{} ({}):\n", heading_of(change), findings.size());
    text += some_of(findings, kMostShown, "  ", [&](const Finding& finding) {
      return change != Change::Fixed ? full_text(finding, gate) : fmt::format("  {}\n", line_of(finding));
    });
  }
  if (const std::vector<std::string> lines = exposure_lines(record); !lines.empty())
    text += fmt::format("\n{}:\n  {}\n", kExposureHeading, fmt::join(lines, "\n  "));
  std::string also;
  if (const std::size_t both = findings_with(gate, Change::Both).size(); both != 0)
    also += fmt::format("  Failures that both sides have: {}\n", both);
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    const std::vector<const Notice*> notices = record.about(static_cast<Topic>(t));
    if (notices.empty() || notices.front()->topic == Topic::Undecided) continue;
    also += fmt::format("  {}: {}, such as {}\n", heading_of(static_cast<Topic>(t)), notices.size(),
                        notices.front()->subject);
  }
  if (!record.unused_waivers.empty())
    also += fmt::format("  Waivers that matched nothing: {}\n", fmt::join(record.unused_waivers, ", "));
  if (!also.empty()) text += "\nAlso:\n" + also;
  if (!record.untested.empty()) text += fmt::format("\nNot tested:\n  {}\n", fmt::join(record.untested, "\n  "));
  const Conclusion conclusion = conclude(gate);
  text += fmt::format("\n{}\n", headline_of(gate, conclusion));
  for (const std::string& obstacle : conclusion.obstacles) text += fmt::format("  {}\n", obstacle);
  return printable(text);
}

std::string gate_markdown(const StoredCampaign& gate) {
  constexpr std::size_t kMostInFull = 10;
  constexpr std::size_t kMostListed = 30;
  constexpr std::size_t kMostNotices = 10;
  const GateRecord& record = gate.gate.value();
  const Conclusion conclusion = conclude(gate);
  const auto item = [](std::string_view line) { return fmt::format("- {}\n", code_span(line)); };
  const auto folded = [](std::string_view heading, std::size_t count, const std::string& list) {
    return count == 0 ? ""
                      : fmt::format("\n<details><summary>{} ({})</summary>\n\n{}\n</details>\n", heading, count, list);
  };
  std::string text = fmt::format("# tridiff gate: {}\n\n", headline_of(gate, conclusion));
  for (std::size_t i = 0; i < std::min(conclusion.obstacles.size(), kMostListed); ++i)
    text += code_block("text", conclusion.obstacles[i]) + "\n";
  text += own_table_markdown(record);
  for (const auto& [label, value] : scope_of(gate)) text += fmt::format("- **{}** {}\n", label, code_span(value));
  for (const Change change : {Change::Regression, Change::Undecided}) {
    const std::vector<const Finding*> findings = findings_with(gate, change);
    if (findings.empty()) continue;
    text += fmt::format("\n## {} ({})\n{}", heading_of(change), findings.size(),
                        some_of(findings, change == Change::Regression ? kMostInFull : kMostInFull / 2, "\n",
                                [&](const Finding& finding) { return full_markdown(finding, gate); }));
  }
  if (!record.untested.empty()) text += "\n## Not tested\n\n";
  for (const std::string& sentence : record.untested) text += item(sentence);
  std::string exposed;
  for (const std::string& line : exposure_lines(record)) exposed += item(line);
  std::string also = folded(kExposureHeading, record.exposures.size(), exposed);
  for (const Change change : {Change::Fixed, Change::Both}) {
    const std::vector<const Finding*> findings = findings_with(gate, change);
    also +=
        folded(heading_of(change), findings.size(),
               some_of(findings, kMostListed, "- ", [&](const Finding& finding) { return item(line_of(finding)); }));
  }
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    const std::vector<const Notice*> notices = record.about(static_cast<Topic>(t));
    also += folded(heading_of(static_cast<Topic>(t)), notices.size(),
                   some_of(notices, kMostNotices, "- ", [&](const Notice& notice) {
                     return item(fmt::format("{}: {:.200}", notice.subject, notice.text));
                   }));
  }
  std::string unused;
  for (const std::string& id : record.unused_waivers) unused += item(id);
  also += folded("Waivers that matched nothing", record.unused_waivers.size(), unused);
  return fit_comment(also.empty() ? text : fmt::format("{}\n## Also\n{}", text, also), "verdict.html");
}

}  // namespace tridiff
