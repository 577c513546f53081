#include "reports/summary/summary.h"

#include <algorithm>
#include <array>

#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr int kMostUntriagedShown = 5;

// The paths that the compile workers mark as reached, and how people call them.
struct Path {
  std::string_view key;
  std::string_view name;
  bool on_ascend = false;
};

constexpr std::array<Path, 7> kPaths{{{"wgmma", "wgmma"},
                                      {"async_copy", "async copies"},
                                      {"tma", "TMA"},
                                      {"vector_load", "vector loads"},
                                      {"layout_conversion", "layout conversions"},
                                      {"linalg", "linalg", true},
                                      {"hivm", "HIVM", true}}};

bool is_on_ascend(const Summary& summary) {
  return std::ranges::any_of(summary.backends, [](const std::string& name) { return name.starts_with("ascend"); });
}

std::int64_t reached(const Summary& summary, std::string_view path) {
  const auto found = summary.features.find(fmt::format("reached {}", path));
  return found == summary.features.end() ? 0 : found->second;
}

std::string features_text(const Summary& summary) {
  if (summary.compiled == 0) return {};
  std::vector<std::string> shares;
  shares.reserve(kPaths.size());
  for (const auto& [path, name, on_ascend] : kPaths) {
    if (on_ascend != is_on_ascend(summary)) continue;
    // There the question is how far a kernel gets, so those that get nowhere count too.
    const std::int64_t all = on_ascend ? summary.cases : summary.compiled;
    const std::int64_t count = reached(summary, path);
    shares.push_back(
        fmt::format("{} {} ({:.1f}%)", name, count, 100 * static_cast<double>(count) / static_cast<double>(all)));
  }
  return fmt::format("{} had {}.\nKernels that reached {}.\n", counted(summary.compiled, "compiled kernel"),
                     counted(std::ssize(summary.features), "distinct feature"), fmt::join(shares, ", "));
}

Json finding_json(const Finding& finding) {
  Json json{{"id", finding.id},
            {"title", finding.title},
            {"kind", name_of(finding.kind)},
            {"backend", finding.backend},
            {"status", finding.known ? "known" : "new"},
            {"count", finding.count},
            {"dir", finding.dir.string()}};
  if (finding.blame) {
    json.update({{"blame", finding.blame->culprit},
                 {"evidence", finding.blame->evidence},
                 {"statements", finding.statements},
                 {"flaky", finding.failure_rate < 1},
                 {"failure_rate", finding.failure_rate},
                 {"reduce_seconds", finding.reduce_seconds}});
  }
  if (!finding.first_seen.empty()) json["first_seen"] = finding.first_seen;
  if (finding.limitation) json["limitation"] = true;
  if (!finding.upstream.empty()) json["upstream"] = finding.upstream;
  return json;
}

std::string findings_text(const Summary& summary) {
  std::string known;
  std::string fresh;
  int untriaged = 0;
  for (const Finding& finding : summary.findings) {
    if (finding.known) {
      known += fmt::format("  {:>6}  {}: {}{}\n", finding.count, finding.backend, finding.title,
                           finding.limitation ? " (documented)" : "");
    } else if (finding.blame || ++untriaged <= kMostUntriagedShown) {
      fresh += finding_text(finding);
    }
  }
  if (untriaged > kMostUntriagedShown)
    fresh += fmt::format("  and {} more that were not triaged\n", untriaged - kMostUntriagedShown);
  std::string text;
  if (!known.empty()) text += "\nCases that met a known issue:\n" + known;
  if (!summary.fixed.empty()) {
    text += fmt::format("\n{} did not show on this toolchain and architecture; --json has the ids.\n",
                        counted(std::ssize(summary.fixed), "known issue"));
  }
  if (!summary.now_fixed.empty())
    text += fmt::format("\nEarlier findings whose cases now pass: {}\n", fmt::join(summary.now_fixed, ", "));
  return text + (fresh.empty() ? "\nNothing new.\n"
                               : fmt::format("\n{}:\n{}", counted(summary.new_findings(), "new finding"), fresh));
}

}  // namespace

std::int64_t Summary::new_findings() const { return std::ranges::count(findings, false, &Finding::known); }

void Summary::sort_findings() {
  std::ranges::sort(findings, {}, [](const Finding& f) {
    return std::tuple(f.backend == "interpreter", !f.blame, -f.count, std::string_view(f.id));
  });
}

void Summary::add_counts(const Summary& other) {
  for (const auto count : {&Summary::cases, &Summary::executions, &Summary::invalid, &Summary::trapped,
                           &Summary::unconfirmed, &Summary::compiled, &Summary::written, &Summary::tight}) {
    this->*count += other.*count;
  }
  for (const auto& [reason, count] : other.skips) skips[reason] += count;
  for (const auto& [feature, count] : other.features) features[feature] += count;
}

std::string finding_text(const Finding& finding) {
  std::string facts =
      fmt::format("{} on {}, {}", name_of(finding.kind), finding.backend, counted(finding.count, "case"));
  if (finding.failure_rate < 1) facts += fmt::format(", flaky ({:.0f}% of runs)", 100 * finding.failure_rate);
  if (finding.limitation) facts += ", a documented limitation";
  if (!finding.first_seen.empty()) facts += fmt::format(", first seen {:.10}", finding.first_seen);
  facts += finding.blame
               ? fmt::format(", {}, blame: {}", counted(finding.statements, "statement"), finding.blame->culprit)
               : ", not triaged";
  return fmt::format("  {}\n    {}\n    {}\n", finding.title, facts, finding.dir.string());
}

std::string summary_text(const Summary& summary) {
  std::string text = fmt::format("{} and {} in {:.0f} s on Triton {} ({}).\n", counted(summary.cases, "case"),
                                 counted(summary.executions, "execution"), summary.seconds, summary.triton,
                                 fmt::join(summary.backends, ", "));
  text += summary.device.empty() ? "Nothing ran on a device.\n" : fmt::format("Device: {}.\n", summary.device);
  if (summary.written != 0) {
    text += fmt::format("{:.1f}% of the written elements were held to one bit pattern or to NaN.\n",
                        100 * summary.exact_share());
  }
  text += features_text(summary);
  if (summary.corpus) text += fmt::format("The corpus has {}.\n", counted(*summary.corpus, "input"));
  for (const auto& [reason, count] : summary.skips)
    text += fmt::format("Skipped {} on {}.\n", counted(count, "case"), reason);
  if (summary.unconfirmed != 0)
    text += fmt::format("{} did not recur in a fresh worker; see unconfirmed/ in the results.\n",
                        counted(summary.unconfirmed, "failure"));
  if (summary.invalid != 0)
    text += fmt::format("The generator made {}; that is a bug in tridiff.\n", counted(summary.invalid, "invalid case"));
  return printable(text + findings_text(summary));
}

std::string summary_json(const Summary& summary) {
  Json findings = Json::array();
  for (const Finding& finding : summary.findings) findings.push_back(finding_json(finding));
  Json paths;
  for (const Path& path : kPaths) {
    if (path.on_ascend == is_on_ascend(summary)) paths[std::string(path.key)] = reached(summary, path.key);
  }
  return json_text({{"seed", summary.seed},
                    {"triton", summary.triton},
                    {"device", summary.device.empty() ? Json() : Json(summary.device)},
                    {"backends", summary.backends},
                    {"cases", summary.cases},
                    {"executions", summary.executions},
                    {"seconds", summary.seconds},
                    {"invalid", summary.invalid},
                    {"exact_share", summary.exact_share()},
                    {"compiled", summary.compiled},
                    {"features", summary.features.size()},
                    {"reached", paths},
                    {"corpus", summary.corpus ? Json(*summary.corpus) : Json()},
                    {"trapped", summary.trapped},
                    {"unconfirmed", summary.unconfirmed},
                    {"skips", summary.skips},
                    {"fixed", summary.fixed},
                    {"now_fixed", summary.now_fixed},
                    {"findings", findings}},
                   2);
}

std::string progress_line(const Summary& summary) {
  const auto waiting = std::ranges::count_if(summary.findings, [](const Finding& f) { return !f.known && !f.blame; });
  return fmt::format("{:.0f} s: {} ({:.1f}/s), {}, {} new, {} known, {} awaiting triage", summary.seconds,
                     counted(summary.cases, "case"),
                     static_cast<double>(summary.cases) / std::max(summary.seconds, 1.0),
                     counted(summary.executions, "execution"), summary.new_findings() - waiting,
                     std::ssize(summary.findings) - summary.new_findings(), waiting);
}

}  // namespace tridiff
