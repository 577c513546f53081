#include "reports/summary/summary.h"

#include <algorithm>
#include <array>

#include "backends/core/backend_info.h"
#include "reports/formats/numbers.h"
#include "reports/store/record_json.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr int kMostUntriagedShown = 5;

// The paths that an implementation's compile workers mark as reached, and how people call them.
struct Path {
  std::string_view implementation;
  std::string_view key;
  std::string_view name;
};

constexpr std::array<Path, 7> kPaths{{{"cuda", "wgmma", "wgmma"},
                                      {"cuda", "async_copy", "async copies"},
                                      {"cuda", "tma", "TMA"},
                                      {"cuda", "vector_load", "vector loads"},
                                      {"cuda", "layout_conversion", "layout conversions"},
                                      {"ascend", "linalg", "linalg"},
                                      {"ascend", "hivm", "HIVM"}}};

std::string features_text(const Summary& summary) {
  if (summary.compiled == 0) return {};
  std::vector<std::string> shares;
  for (const auto& [key, name, kernels] : paths_of(summary)) {
    shares.push_back(fmt::format("{} {} ({:.1f}%)", name, kernels,
                                 100 * static_cast<double>(kernels) / static_cast<double>(summary.cases)));
  }
  return fmt::format("{} had {}.\nKernels that reached {}.\n", counted(summary.compiled, "compiled kernel"),
                     counted(std::ssize(summary.features), "distinct feature"), fmt::join(shares, ", "));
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
  return fresh.empty() ? text : fmt::format("{}\n{}:\n{}", text, counted(summary.new_findings(), "new finding"), fresh);
}

}  // namespace

std::vector<PathCount> paths_of(const Summary& summary) {
  // The interpreter alone counts as the first implementation, with no path reached.
  const auto compiler = std::ranges::find_if_not(summary.backends, is_interpreter);
  const std::string implementation(compiler != summary.backends.end() ? implementation_of(*compiler)
                                                                      : kPaths.front().implementation);
  std::vector<PathCount> paths;
  for (const Path& path : kPaths) {
    const auto found = summary.features.find(fmt::format("reached {}", path.key));
    if (path.implementation == implementation)
      paths.push_back({path.key, path.name, found == summary.features.end() ? 0 : found->second});
  }
  return paths;
}

std::vector<std::string> untested_parts(const Summary& summary) {
  const auto uses = [&](auto has_property) {
    return std::ranges::any_of(summary.backends, [&](const std::string& name) {
      return find_backend(name) != nullptr && std::invoke(has_property, backend_info(name));
    });
  };
  std::vector<std::string> parts;
  if (!uses(&BackendInfo::needs_device)) {
    parts.emplace_back(uses(&BackendInfo::simulates)
                           ? "The machine code that ptxas makes: the PTX was simulated, and nothing ran on a device."
                           : "What compiled kernels compute: nothing ran on a device.");
  }
  if (std::ranges::all_of(summary.backends, is_interpreter)) parts.emplace_back("The compiler.");
  if (!uses(&BackendInfo::interprets)) parts.emplace_back("The interpreter.");
  if (uses(&BackendInfo::needs_device) && !uses(&BackendInfo::uses_tritons_launcher))
    parts.emplace_back("Triton's own launcher (the backend cuda-jit).");
  return parts;
}

std::vector<std::string> losses_of(const Summary& summary) {
  std::vector<std::string> losses;
  // A backend may lack dozens of ops, which make one sentence.
  constexpr std::string_view kLacks = " does not implement ";
  std::map<std::string, std::pair<std::int64_t, std::vector<std::string>>> skips;  // by the start of the reason
  for (const auto& [reason, count] : summary.skip_reasons) {
    const std::size_t words = reason.find(kLacks);
    const std::size_t op = words == std::string::npos ? reason.size() : words + kLacks.size();
    auto& [cases, ops] = skips[reason.substr(0, op)];
    cases += count;
    ops.push_back(reason.substr(op));
  }
  losses.reserve(skips.size());
  for (const auto& [start, skip] : skips)
    losses.push_back(
        fmt::format("Skipped {} on {}{}.", tallied(skip.first, "case"), start, fmt::join(skip.second, ", ")));
  for (const auto& [reason, count] : summary.facts_not_checked)
    losses.push_back(fmt::format("Skipped the check of axis facts in {}: {}.", tallied(count, "kernel"), reason));
  const auto add = [&](std::int64_t count, std::string_view noun, std::string_view words) {
    if (count != 0) losses.push_back(fmt::format("{} {}.", tallied(count, noun), words));
  };
  add(summary.unconfirmed, "failure",
      "happened once and did not recur; a results folder keeps such cases in unconfirmed/");
  add(summary.invalid, "invalid case", "came from the generator, which is a bug in tridiff");
  add(summary.not_kept, "failing case", "could only be counted, since too many of one kind were stored already");
  return losses;
}

std::string facts_checked_text(const Summary& summary) {
  return fmt::format("The compiler's axis facts were checked in {}.", tallied(summary.facts_checked, "kernel"));
}

std::string facts_of(const Finding& finding) {
  const bool is_own = finding.difference && !finding.difference->kernel.empty();
  std::string facts = is_own ? fmt::format("{} {} on {}", tallied(finding.count),
                                           finding.count == 1 ? "launch" : "launches", finding.backend)
                             : fmt::format("{} on {}", finding.kind_name(), finding.backend);
  if (!is_own && finding.count != 0) facts += ", " + tallied(finding.count, "case");
  if (finding.failure_rate < 1) facts += fmt::format(", flaky ({:.2g}% of runs)", 100 * finding.failure_rate);
  if (finding.limitation) facts += ", a documented limitation";
  if (finding.statements != 0) facts += ", " + counted(finding.statements, "statement");
  if (finding.is_partly_reduced) facts += ", only partly reduced in the time allowed";
  if (finding.is_raw) facts += ", not triaged";
  if (finding.withheld) facts += ", case withheld";
  if (finding.difference && !finding.difference->remark.empty()) facts += "; " + finding.difference->remark;
  return facts;
}

std::string finding_text(const Finding& finding) {
  return fmt::format("  {}\n    {}{}{}\n    {}\n", finding.title, facts_of(finding),
                     finding.first_seen.empty() ? "" : fmt::format(", first seen {:.10}", finding.first_seen),
                     finding.blame ? ", blame: " + finding.blame->culprit : "", finding.dir.string());
}

std::string execution_text(const Summary& summary) {
  const std::string device =
      summary.device.empty() ? "Nothing ran on a device." : fmt::format("Device: {}.", summary.device);
  return summary.simulated.empty() ? device
                                   : fmt::format("The code for {} was simulated. {}", summary.simulated, device);
}

std::string caveats_text(const Summary& summary) {
  std::string text = execution_text(summary) + "\n";
  for (const std::string& sentence : losses_of(summary)) text += sentence + "\n";
  return text;
}

std::string closing_text(const Summary& summary, const Conclusion& conclusion) {
  if (!conclusion.obstacles.empty())
    return fmt::format("\nCould not test:\n  {}\n", fmt::join(conclusion.obstacles, "\n  "));
  if (!conclusion.has_failure) return "\nNothing new.\n";
  return summary.new_findings() != 0 ? "" : "\nSomething failed, but it is no new bug in Triton.\n";
}

std::string summary_text(const Summary& summary, const Conclusion& conclusion) {
  std::string text = fmt::format("{} and {} in {:.0f} s on Triton {} ({}).\n", counted(summary.cases, "case"),
                                 counted(summary.executions, "execution"), summary.seconds, summary.triton,
                                 fmt::join(summary.backends, ", "));
  text += caveats_text(summary);
  if (summary.written != 0) {
    text += fmt::format("{:.1f}% of the written elements were held to one bit pattern or to NaN.\n",
                        100 * summary.exact_share());
  }
  text += features_text(summary);
  if (summary.facts_checked != 0) text += facts_checked_text(summary) + "\n";
  if (summary.corpus) text += fmt::format("The corpus has {}.\n", counted(*summary.corpus, "input"));
  return printable(text + findings_text(summary) + closing_text(summary, conclusion));
}

Json summary_json(const Summary& summary) {
  Json json{{"seed", summary.seed},
            {"triton", summary.triton},
            {"device", summary.device.empty() ? Json() : Json(summary.device)},
            {"simulated", summary.simulated.empty() ? Json() : Json(summary.simulated)},
            {"backends", summary.backends},
            {"seconds", summary.seconds}};
  json.update(counts_json(summary));
  for (const char* const key : {"written", "tight", "obstacles"}) json.erase(key);
  json.update({{"exact_share", summary.exact_share()},
               {"features", summary.features.size()},
               {"reached", Json::object()},
               {"corpus", summary.corpus ? Json(*summary.corpus) : Json()},
               {"fixed", summary.fixed},
               {"now_fixed", summary.now_fixed},
               {"findings", Json::array()}});
  for (const PathCount& path : paths_of(summary)) json["reached"][path.key] = path.kernels;
  for (const Finding& finding : summary.findings) json["findings"].push_back(finding_json(finding));
  return json;
}

Json summary_json(const Summary& summary, const Conclusion& conclusion) {
  Json json{{"verdict", name_of(conclusion.status())}, {"obstacles", conclusion.obstacles}};
  json.update(summary_json(summary));
  return json;
}

std::string summary_output(const Summary& summary, const Conclusion& conclusion, bool as_json) {
  return as_json ? json_text(summary_json(summary, conclusion), 2) + "\n" : summary_text(summary, conclusion);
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
