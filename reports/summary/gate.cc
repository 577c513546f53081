// A gate's verdict for programs. gate_text.cc and gate_page.cc have the forms for people.
#include "reports/summary/gate.h"

#include <algorithm>

#include "reports/formats/junit.h"
#include "reports/formats/template.h"
#include "reports/store/conclusion.h"
#include "reports/store/record_json.h"
#include "reports/summary/gate_parts.h"
#include "reports/summary/summary.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGateKind = "tridiff-gate";
constexpr int kGateFormat = 1;
constexpr std::size_t kMaxVerdictBytes = std::size_t{64} << 20;

StoredCampaign parse_verdict(const Json& json, const fs::path& folder) {
  const std::string verdict = text_at(json, "verdict");
  if (verdict != "pass" && verdict != "fail" && verdict != "could-not-test")
    throw BadInput("there is no verdict '{:.40}'", verdict);
  StoredCampaign campaign{.setup = {.command = CommandName::Gate, .target = json.at("arch")},
                          .gate = parse_gate_record(json)};
  Summary& summary = campaign.summary;
  read_counts(json, summary);
  if (json.at("device").is_string()) summary.device = json["device"];
  if (json.value("simulated", Json()).is_string()) summary.simulated = json["simulated"];
  for (const Json& each : list_member(json, "findings")) {
    Finding& finding = summary.findings.emplace_back(parse_finding(each));
    if (!finding.difference) throw BadInput("the finding {:.80} has no \"change\"", finding.id);
    // The verdict names the folder as the gate's command line did, and the results may have moved since.
    const fs::path change = finding.dir.parent_path();
    finding.dir = path_inside(folder, change.parent_path().filename() / change.filename() / finding.dir.filename());
  }
  summary.seed = json.at("seed");
  summary.seconds = json.at("seconds");
  json.at("backends").get_to(summary.backends);
  // The file has neither the counts behind its verdict and its `exact_share`, nor always the topics that failed it.
  summary.judged = verdict == "could-not-test" ? 0 : 1;
  summary.written = std::int64_t{1} << 53;
  summary.tight = static_cast<std::int64_t>(std::clamp<double>(json.at("exact_share"), 0, 1) * 0x1p53);
  if (verdict == "fail" && !conclude(campaign).has_failure) {
    for (const Notice& notice : campaign.gate->notices) campaign.gate->fail_on.push_back(notice.topic);
    summary.judged = 0;
  }
  return campaign;
}

}  // namespace

std::string gate_junit(const StoredCampaign& gate) {
  using enum TestSuite::Result;
  const GateRecord& record = gate.gate.value();
  TestSuite suite("gate");
  for (const std::string& obstacle : conclude(gate).obstacles)
    suite.add("coverage", "could not test", Errored, obstacle);
  for (const auto& [name, done, of] : record.compared)
    suite.add("coverage", name, done != 0 ? Passed : Skipped,
              fmt::format("{} compared on both sides", counted(done, "case")));
  for (const std::string& sentence : record.untested) suite.add("untested", sentence, Skipped, sentence);
  for (const Finding& finding : gate.summary.findings) {
    const Difference& difference = finding.difference.value();
    suite.add(name_of(difference.change),
              fmt::format("{} on {}", finding.id, difference.kernel.empty() ? finding.backend : difference.kernel),
              fails(finding, CommandName::Gate) ? Failed
              : finding.is(Change::Fixed)       ? Passed
                                                : Skipped,
              difference.is_waived() ? "waived: " + difference.waiver->reason : finding.title,
              fmt::format("{}\n{}\n{}", facts_of(finding), finding.dir.string(), difference.detail));
  }
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    const auto topic = static_cast<Topic>(t);
    std::string lines;
    for (const Notice* notice : record.about(topic)) lines += fmt::format("{}: {}\n", notice->subject, notice->text);
    if (lines.empty()) continue;
    suite.add("notices", name_of(topic), record.fails_on(topic) ? Failed : Passed,
              counted(std::ssize(record.about(topic)), "notice"), lines);
  }
  return suite.text(gate.summary.seconds);
}

std::string gate_json(const StoredCampaign& gate) {
  const Conclusion conclusion = conclude(gate);
  Json json{{"format", kGateKind},
            {"version", kGateFormat},
            {"verdict", name_of(conclusion.status())},
            {"obstacles", conclusion.obstacles},
            {"arch", gate.setup.target}};
  json.update(gate_record_json(gate.gate.value()));
  const Json common = summary_json(gate.summary);
  for (const char* const key : {"seed", "device", "simulated", "backends", "cases", "executions", "seconds", "invalid",
                                "exact_share", "findings"})
    json[key] = common.at(key);
  for (std::size_t n = 0; n < gate.summary.findings.size(); ++n) {
    if (const std::string entry = entry_to_waive(gate.summary.findings[n], gate); !entry.empty())
      json["findings"].at(n)["waiver_entry"] = Json::parse(entry);
  }
  return json_text(json, 2);
}

void write_verdict(const StoredCampaign& gate, const fs::path& folder) {
  make_folders(folder);
  write_synced(folder / "tridiff.css", render("tridiff.css", {}));
  write_synced(folder / "verdict.html", gate_page(gate));
  write_synced(folder / "verdict.md", gate_markdown(gate));
  write_synced(folder / "junit.xml", gate_junit(gate));
  write_synced(folder / kVerdictFile, gate_json(gate) + "\n");
}

StoredCampaign read_verdict(const fs::path& folder) {
  const fs::path file = path_inside(folder, kVerdictFile);
  const std::string text = read_file(file, kMaxVerdictBytes);
  try {
    return parse_verdict(parse_versioned(text, kGateKind, kGateFormat), folder);
  } catch (const std::exception& error) {
    throw BadInput("{}: {}", file.string(), error.what());
  }
}

}  // namespace tridiff
