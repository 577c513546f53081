// A gate's verdict for people: on a terminal, and in a pull request.
#include <algorithm>

#include "reports/formats/markdown.h"
#include "reports/summary/gate.h"
#include "reports/summary/summary.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::array<std::string_view, 4> kHeadings{"Regressions", "Fixed", "In both", "Undecided"};
constexpr std::array<std::string_view, kTopicNames.size()> kTopicHeadings{
    "Results that changed within what is allowed", "Language features that went away",
    "Cases that only the candidate skipped",       "Kernels whose compile time grew sharply",
    "Kernels whose shared memory grew sharply",    "Kernels whose register spills grew sharply",
    "Failures of the candidate that are undecided"};

std::string_view heading_of(Change change) { return kHeadings.at(static_cast<std::size_t>(change)); }

std::vector<const Finding*> findings_with(const StoredCampaign& gate, Change change) {
  std::vector<const Finding*> found;
  for (const Finding& finding : gate.summary.findings) {
    if (finding.is(change)) found.push_back(&finding);
  }
  return found;
}

// The verdict and its reason, in a line.
std::string headline_of(const StoredCampaign& gate, const Conclusion& conclusion) {
  if (conclusion.status() == ExitStatus::CouldNotTest) return "COULD NOT TEST";
  const std::vector<const Finding*> regressions = findings_with(gate, Change::Regression);
  const auto waived =
      std::ranges::count_if(regressions, [](const Finding* each) { return each->difference->is_waived(); });
  std::string text = conclusion.has_failure ? "FAIL: " : "PASS: ";
  text += std::ssize(regressions) != waived ? counted(std::ssize(regressions) - waived, "regression") : "no regression";
  if (waived != 0) text += fmt::format(" beyond {} waived", waived);
  for (const Topic topic : gate.gate->fail_on) {
    if (gate.gate->fails_on(topic)) text += fmt::format("; --fail-on {} applies", name_of(topic));
  }
  if (!gate.summary.simulated.empty()) text += fmt::format("; the code for {} was simulated", gate.summary.simulated);
  return gate.summary.device.empty() ? text + ", and nothing ran on a device" : text;
}

std::string progress_text(const std::vector<GateRecord::Progress>& list) {
  std::vector<std::string> parts;
  parts.reserve(list.size());
  for (const auto& [name, done, of] : list)
    parts.push_back(fmt::format("{} {}{}", name, done, of && *of != done ? fmt::format(" of {}", *of) : ""));
  return fmt::to_string(fmt::join(parts, ", "));
}

// What was tested, as labels and texts.
std::vector<std::pair<std::string_view, std::string>> scope_of(const StoredCampaign& gate) {
  std::vector<std::pair<std::string_view, std::string>> rows;
  const GateRecord& record = gate.gate.value();
  const Summary& summary = gate.summary;
  if (record.compared.empty()) return rows;
  for (const std::size_t side : {kBaseline, kCandidate})
    rows.emplace_back(kSideNames.at(side), side_text(record.sides.at(side)));
  rows.emplace_back("device", summary.device.empty() ? "none; the target is " + gate.setup.target : summary.device);
  if (!record.bundle.empty()) rows.emplace_back("bundle", record.bundle);
  rows.emplace_back("cases",
                    fmt::format("{}; seed {}, {:.0f} s", progress_text(record.suites), summary.seed, summary.seconds));
  rows.emplace_back("compared", progress_text(record.compared));
  if (record.kernels != 0) {
    rows.emplace_back(
        "kernels",
        fmt::format("The machine code changed for {} of {}. Compiling them took {:.0f} s, and now takes {:.0f} s.",
                    record.kernels_differ, counted(record.kernels, "kernel"), record.sides[kBaseline].compile_seconds,
                    record.sides[kCandidate].compile_seconds));
  }
  for (const std::size_t side : {kBaseline, kCandidate}) {
    for (const auto& [reason, count] : record.sides.at(side).skips)
      rows.emplace_back("skipped",
                        fmt::format("{} by the {} on {}", counted(count, "case"), kSideNames.at(side), reason));
  }
  return rows;
}

// Empty if the finding has no waiver.
std::string waiver_text(const Finding& finding) {
  const std::optional<Waiver>& waiver = finding.difference->waiver;
  if (!waiver) return {};
  if (waiver->expired) return fmt::format("its waiver expired on {}", waiver->expires);
  return fmt::format("waived{}: {}", waiver->expires.empty() ? "" : " until " + waiver->expires, waiver->reason);
}

// The first `most` items, each as `show` writes it, and then how many are left.
template <typename Item, typename Show>
std::string some_of(const std::vector<Item>& items, std::size_t most, std::string_view prefix, const Show& show) {
  std::string text;
  for (std::size_t i = 0; i < std::min(most, items.size()); ++i) text += show(*items[i]);
  return items.size() > most ? fmt::format("{}{}and {} more in verdict.json\n", text, prefix, items.size() - most)
                             : text;
}

std::string line_of(const Finding& finding) {
  return fmt::format("{} on {}: {:.200}", finding.id, finding.backend, finding.title);
}

std::string facts_and_blame(const Finding& finding) {
  return facts_of(finding) + (finding.blame ? "; blame: " + finding.blame->culprit : "");
}

std::string regression_text(const Finding& finding) {
  const std::string waiver = waiver_text(finding);
  return fmt::format("  {}: {:.200}\n    {}\n{}    {}\n", finding.id, finding.title, facts_and_blame(finding),
                     waiver.empty() ? "" : fmt::format("    {}\n", waiver), finding.dir.string());
}

std::string regression_markdown(const Finding& finding) {
  std::string text =
      fmt::format("\n### {}\n\n{}\n\n", code_span(finding.id), code_span(fmt::format("{:.200}", finding.title)));
  if (finding.difference->waiver) text += code_span(waiver_text(finding)) + "\n\n";
  return text + code_block("text", fmt::format("{}\nfirst in {}\n{}\n\n{:.1000}", facts_and_blame(finding),
                                               finding.cases.empty() ? "" : finding.cases.front(), finding.dir.string(),
                                               finding.difference->detail));
}

}  // namespace

std::string side_text(const GateRecord::Side& side) {
  return fmt::format("Triton {} in {}{}, fingerprint {}", side.triton, side.python,
                     side.environment.empty() ? "" : " with " + side.environment, side.fingerprint);
}

std::string gate_text(const StoredCampaign& gate) {
  constexpr std::size_t kMostShown = 10;
  const GateRecord& record = gate.gate.value();
  std::string text;
  for (const auto& [label, value] : scope_of(gate)) text += fmt::format("{:<10} {}\n", label, value);
  for (const Change change : {Change::Regression, Change::Fixed, Change::Undecided}) {
    const std::vector<const Finding*> findings = findings_with(gate, change);
    if (findings.empty()) continue;
    text += fmt::format("\n{} ({}):\n", heading_of(change), findings.size());
    text += some_of(findings, kMostShown, "  ", [&](const Finding& finding) {
      return change == Change::Regression ? regression_text(finding) : fmt::format("  {}\n", line_of(finding));
    });
  }
  std::string also;
  if (const std::size_t both = findings_with(gate, Change::Both).size(); both != 0)
    also += fmt::format("  Failures that both sides have: {}\n", both);
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    const std::vector<const Notice*> notices = record.about(static_cast<Topic>(t));
    if (notices.empty() || notices.front()->topic == Topic::Undecided) continue;
    also += fmt::format("  {}: {}, such as {}\n", kTopicHeadings.at(t), notices.size(), notices.front()->subject);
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

// It stays below the 65,536 characters that a comment on GitHub may have.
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
  for (const auto& [label, value] : scope_of(gate)) text += fmt::format("- **{}** {}\n", label, code_span(value));
  if (const std::vector<const Finding*> findings = findings_with(gate, Change::Regression); !findings.empty())
    text += fmt::format("\n## Regressions ({})\n{}", findings.size(),
                        some_of(findings, kMostInFull, "\n", regression_markdown));
  if (!record.untested.empty()) text += "\n## Not tested\n\n";
  for (const std::string& sentence : record.untested) text += item(sentence);
  std::string also;
  for (const Change change : {Change::Fixed, Change::Both}) {
    const std::vector<const Finding*> findings = findings_with(gate, change);
    also +=
        folded(heading_of(change), findings.size(),
               some_of(findings, kMostListed, "- ", [&](const Finding& finding) { return item(line_of(finding)); }));
  }
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    const std::vector<const Notice*> notices = record.about(static_cast<Topic>(t));
    also +=
        folded(kTopicHeadings.at(t), notices.size(), some_of(notices, kMostNotices, "- ", [&](const Notice& notice) {
                 return item(fmt::format("{}: {:.200}", notice.subject, notice.text));
               }));
  }
  std::string unused;
  for (const std::string& id : record.unused_waivers) unused += item(id);
  also += folded("Waivers that matched nothing", record.unused_waivers.size(), unused);
  return also.empty() ? text : fmt::format("{}\n## Also\n{}", text, also);
}

}  // namespace tridiff
