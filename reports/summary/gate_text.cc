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

std::string side_text(const Toolchain& toolchain) {
  return fmt::format("Triton {} in {}{}, fingerprint {}", toolchain.triton_version, toolchain.python,
                     toolchain.environment.empty() ? "" : " with " + toolchain.environment, toolchain.fingerprint);
}

std::string progress_text(const std::vector<GateReport::Progress>& list) {
  std::vector<std::string> parts;
  parts.reserve(list.size());
  for (const auto& [name, done, of] : list)
    parts.push_back(fmt::format("{} {}{}", name, done, of && *of != done ? fmt::format(" of {}", *of) : ""));
  return fmt::format("{}", fmt::join(parts, ", "));
}

// What was tested, as labels and texts.
std::vector<std::pair<std::string_view, std::string>> scope_of(const GateReport& report) {
  std::vector<std::pair<std::string_view, std::string>> rows;
  const Summary& summary = report.summary;
  if (report.backends.empty()) return rows;
  for (const std::size_t side : {kBaseline, kCandidate})
    rows.emplace_back(kSideNames.at(side), side_text(report.sides.at(side).toolchain));
  rows.emplace_back("device",
                    summary.device.empty() ? fmt::format("none; the target is {}", report.arch) : summary.device);
  if (!report.bundle.empty()) rows.emplace_back("bundle", report.bundle);
  rows.emplace_back("cases",
                    fmt::format("{}; seed {}, {:.0f} s", progress_text(report.suites), summary.seed, summary.seconds));
  rows.emplace_back("compared", progress_text(report.backends));
  if (report.kernels != 0) {
    rows.emplace_back(
        "kernels",
        fmt::format("{} of {} have other code; compiling them took {:.0f} s, and now {:.0f} s", report.kernels_differ,
                    report.kernels, report.sides[kBaseline].compile_seconds, report.sides[kCandidate].compile_seconds));
  }
  for (const std::size_t side : {kBaseline, kCandidate}) {
    for (const auto& [reason, count] : report.sides.at(side).skips)
      rows.emplace_back("skipped",
                        fmt::format("{} by the {} on {}", counted(count, "case"), kSideNames.at(side), reason));
  }
  return rows;
}

std::string waiver_text(const Waiver& waiver) {
  if (waiver.expired) return fmt::format("its waiver expired on {}", waiver.expires);
  return fmt::format("waived{}: {}", waiver.expires.empty() ? "" : " until " + waiver.expires, waiver.reason);
}

// The first `most` items, each as `show` writes it, and then how many are left.
template <typename Item, typename Show>
std::string some_of(const std::vector<Item>& items, std::size_t most, std::string_view prefix, const Show& show) {
  std::string text;
  for (std::size_t i = 0; i < std::min(most, items.size()); ++i) text += show(*items[i]);
  return items.size() > most ? fmt::format("{}{}and {} more in verdict.json\n", text, prefix, items.size() - most)
                             : text;
}

std::string line_of(const GateFinding& entry) {
  return fmt::format("{} on {}: {:.200}", entry.finding.id, entry.finding.backend, entry.finding.title);
}

std::string regression_text(const GateFinding& entry) {
  return fmt::format("  {}: {:.200}\n    {}\n{}    {}\n", entry.finding.id, entry.finding.title, facts_of(entry),
                     entry.waiver ? fmt::format("    {}\n", waiver_text(*entry.waiver)) : "",
                     entry.finding.dir.string());
}

std::string regression_markdown(const GateFinding& entry) {
  std::string text = fmt::format("\n### {}\n\n{}\n\n", code_span(entry.finding.id),
                                 code_span(fmt::format("{:.200}", entry.finding.title)));
  if (entry.waiver) text += code_span(waiver_text(*entry.waiver)) + "\n\n";
  return text + code_block("text", fmt::format("{}\nfirst in {}\n{}\n\n{:.1000}", facts_of(entry), entry.cases.front(),
                                               entry.finding.dir.string(), entry.detail));
}

}  // namespace

std::string facts_of(const GateFinding& entry) {
  const Finding& finding = entry.finding;
  std::string text = fmt::format("{} on {}, {}", kind_of(entry), finding.backend, counted(finding.count, "case"));
  const auto& [baseline, candidate] = entry.tallies;
  if (baseline.failed % std::max(baseline.rounds, 1) != 0 || candidate.failed % std::max(candidate.rounds, 1) != 0) {
    text += fmt::format(", flaky (the baseline failed {} of {} repeats, the candidate {})", baseline.failed,
                        baseline.rounds, candidate.failed);
  }
  if (finding.blame)
    text += fmt::format(", {}, blame: {}", counted(finding.statements, "statement"), finding.blame->culprit);
  if (!finding.blame && !entry.named && finding.statements != 0)
    text += fmt::format(", {}, not reduced", counted(finding.statements, "statement"));
  return entry.remark.empty() ? text : fmt::format("{}; {}", text, entry.remark);
}

std::string gate_text(const GateReport& report) {
  constexpr std::size_t kMostShown = 10;
  std::string text;
  for (const auto& [label, value] : scope_of(report)) text += fmt::format("{:<10} {}\n", label, value);
  for (const Change change : {Change::Regression, Change::Fixed, Change::Undecided}) {
    const std::vector<const GateFinding*> entries = report.with(change);
    if (entries.empty()) continue;
    text += fmt::format("\n{} ({}):\n", kHeadings.at(static_cast<std::size_t>(change)), entries.size());
    text += some_of(entries, kMostShown, "  ", [&](const GateFinding& entry) {
      return change == Change::Regression ? regression_text(entry) : fmt::format("  {}\n", line_of(entry));
    });
  }
  std::string also;
  if (const std::size_t both = report.with(Change::Both).size(); both != 0)
    also += fmt::format("  In both: {}\n", both);
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    const std::vector<const Notice*> notices = report.about(static_cast<Topic>(t));
    if (notices.empty() || notices.front()->topic == Topic::Undecided) continue;
    also += fmt::format("  {}: {}, such as {}\n", kTopicHeadings.at(t), notices.size(), notices.front()->subject);
  }
  if (!report.unused_waivers.empty())
    also += fmt::format("  Waivers that matched nothing: {}\n", fmt::join(report.unused_waivers, ", "));
  if (!also.empty()) text += "\nAlso:\n" + also;
  if (!report.untested.empty()) text += fmt::format("\nNot tested:\n  {}\n", fmt::join(report.untested, "\n  "));
  text += fmt::format("\n{}\n", report.headline());
  for (const std::string& obstacle : report.obstacles) text += fmt::format("  {}\n", obstacle);
  return printable(text);
}

// It stays below the 65,536 characters that a comment on GitHub may have.
std::string gate_markdown(const GateReport& report) {
  constexpr std::size_t kMostInFull = 10;
  constexpr std::size_t kMostListed = 30;
  constexpr std::size_t kMostNotices = 10;
  const auto item = [](std::string_view line) { return fmt::format("- {}\n", code_span(line)); };
  const auto folded = [](std::string_view heading, std::size_t count, const std::string& list) {
    return count == 0 ? ""
                      : fmt::format("\n<details><summary>{} ({})</summary>\n\n{}\n</details>\n", heading, count, list);
  };
  std::string text = fmt::format("# tridiff gate: {}\n\n", report.headline());
  for (const std::string& obstacle : report.obstacles) text += code_block("text", obstacle) + "\n";
  for (const auto& [label, value] : scope_of(report)) text += fmt::format("- **{}** {}\n", label, code_span(value));
  if (const std::vector<const GateFinding*> entries = report.with(Change::Regression); !entries.empty())
    text += fmt::format("\n## Regressions ({})\n{}", entries.size(),
                        some_of(entries, kMostInFull, "\n", regression_markdown));
  if (!report.untested.empty()) text += "\n## Not tested\n\n";
  for (const std::string& sentence : report.untested) text += item(sentence);
  std::string also;
  for (const Change change : {Change::Fixed, Change::Both}) {
    const std::vector<const GateFinding*> entries = report.with(change);
    also += folded(kHeadings.at(static_cast<std::size_t>(change)), entries.size(),
                   some_of(entries, kMostListed, "- ", [&](const GateFinding& entry) { return item(line_of(entry)); }));
  }
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    const std::vector<const Notice*> notices = report.about(static_cast<Topic>(t));
    also +=
        folded(kTopicHeadings.at(t), notices.size(), some_of(notices, kMostNotices, "- ", [&](const Notice& notice) {
                 return item(fmt::format("{}: {:.200}", notice.subject, notice.text));
               }));
  }
  std::string unused;
  for (const std::string& id : report.unused_waivers) unused += item(id);
  also += folded("Waivers that matched nothing", report.unused_waivers.size(), unused);
  return also.empty() ? text : fmt::format("{}\n## Also\n{}", text, also);
}

}  // namespace tridiff
