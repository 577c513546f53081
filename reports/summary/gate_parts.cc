#include "reports/summary/gate_parts.h"

#include <algorithm>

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

std::string progress_text(const std::vector<GateRecord::Progress>& list) {
  std::vector<std::string> parts;
  parts.reserve(list.size());
  for (const auto& [name, done, of] : list)
    parts.push_back(fmt::format("{} {}{}", name, done, of && *of != done ? fmt::format(" of {}", *of) : ""));
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

std::string side_text(const GateRecord::Side& side) {
  return fmt::format("Triton {} in {}{}, fingerprint {}", side.triton, side.python,
                     side.environment.empty() ? "" : " with " + side.environment, side.fingerprint);
}

std::string_view heading_of(Topic topic) { return kTopicHeadings.at(static_cast<std::size_t>(topic)); }

std::string_view heading_of(Change change) { return kHeadings.at(static_cast<std::size_t>(change)); }

std::vector<const Finding*> findings_with(const StoredCampaign& gate, Change change) {
  std::vector<const Finding*> found;
  for (const Finding& finding : gate.summary.findings) {
    if (finding.is(change)) found.push_back(&finding);
  }
  return found;
}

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
  if (summary.cases != 0) rows.emplace_back("compared", progress_text(record.compared));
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

std::string waiver_text(const Finding& finding) {
  const std::optional<Waiver>& waiver = finding.difference->waiver;
  if (!waiver) return {};
  if (waiver->expired) return fmt::format("its waiver expired on {}", waiver->expires);
  return fmt::format("waived{}: {}", waiver->expires.empty() ? "" : " until " + waiver->expires, waiver->reason);
}

std::string line_of(const Finding& finding) {
  return fmt::format("{} on {}: {:.200}", finding.id, finding.backend, finding.title);
}

std::string facts_and_blame(const Finding& finding) {
  return facts_of(finding) + (finding.blame ? "; blame: " + finding.blame->culprit : "");
}

std::string entry_to_waive(const Finding& finding, const StoredCampaign& gate) {
  const bool needs_one =
      (finding.is(Change::Regression) || finding.is(Change::Undecided)) && !finding.difference->is_waived();
  return needs_one ? waiver_entry(finding, gate.setup.target) : "";
}

}  // namespace tridiff
