// A gate's verdict, and its forms for programs. gate_text.cc has those for people.
#include "reports/summary/gate.h"

#include <algorithm>

#include "reports/formats/junit.h"
#include "reports/summary/summary.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

Json side_json(const GateReport::Side& side) {
  return {{"python", side.toolchain.python},
          {"triton", side.toolchain.triton_version},
          {"fingerprint", side.toolchain.fingerprint},
          {"environment", side.toolchain.environment},
          {"skips", side.skips},
          {"compile_seconds", side.compile_seconds}};
}

Json progress_json(const std::vector<GateReport::Progress>& list) {
  Json json = Json::object();
  for (const auto& [name, done, of] : list) json[name] = {{"done", done}, {"of", of ? Json(*of) : Json()}};
  return json;
}

void extend(Json& json, const GateFinding& entry) {
  json.update({{"change", name_of(entry.change)},
               {"kind", kind_of(entry)},
               {"cases", entry.cases},
               {"detail", entry.detail},
               {"remark", entry.remark},
               {"waived", entry.is_waived()}});
  for (const std::size_t side : {kBaseline, kCandidate})
    json[kSideNames.at(side)] = {{"failed", entry.tallies.at(side).failed}, {"rounds", entry.tallies.at(side).rounds}};
  if (entry.waiver) json["waiver"] = {{"reason", entry.waiver->reason}, {"expires", entry.waiver->expires}};
}

}  // namespace

std::string_view name_of(Change change) {
  constexpr std::array<std::string_view, 4> kNames{"regression", "fixed", "both", "undecided"};
  return kNames.at(static_cast<std::size_t>(change));
}

std::string_view kind_of(const GateFinding& entry) { return entry.rejected ? "rejected" : name_of(entry.finding.kind); }

std::vector<const GateFinding*> GateReport::with(Change change) const {
  std::vector<const GateFinding*> found;
  for (const GateFinding& entry : findings) {
    if (entry.change == change) found.push_back(&entry);
  }
  return found;
}

std::vector<const Notice*> GateReport::about(Topic topic) const {
  std::vector<const Notice*> found;
  for (const Notice& notice : notices) {
    if (notice.topic == topic) found.push_back(&notice);
  }
  return found;
}

bool GateReport::fails_on(Topic topic) const {
  return std::ranges::count(fail_on, topic) != 0 && !about(topic).empty();
}

GateReport::Verdict GateReport::verdict() const {
  if (std::ranges::any_of(findings, &GateFinding::fails) ||
      std::ranges::any_of(fail_on, [&](Topic topic) { return fails_on(topic); }))
    return Verdict::Fail;
  return obstacles.empty() ? Verdict::Pass : Verdict::CouldNotTest;
}

std::string GateReport::headline() const {
  if (verdict() == Verdict::CouldNotTest) return "COULD NOT TEST";
  const std::int64_t failing = std::ranges::count_if(findings, &GateFinding::fails);
  const std::int64_t waived = std::ranges::count_if(findings, &GateFinding::is_waived);
  std::string text = verdict() == Verdict::Fail ? "FAIL: " : "PASS: ";
  text += failing != 0 ? counted(failing, "regression") : "no regression";
  if (waived != 0) text += fmt::format(" beyond {} waived", waived);
  for (const Topic topic : fail_on) {
    if (fails_on(topic)) text += fmt::format("; --fail-on {} applies", kTopicNames.at(static_cast<std::size_t>(topic)));
  }
  return summary.device.empty() ? text + ", and nothing ran on a device" : text;
}

void GateReport::apply(const std::vector<Waiver>& waivers) {
  for (const Waiver& waiver : waivers) {
    bool used = false;
    for (GateFinding& entry : findings) {
      if (entry.change != Change::Regression || entry.finding.id != waiver.id) continue;
      entry.waiver = waiver;
      used = true;
    }
    if (!used) unused_waivers.push_back(waiver.id);
  }
}

std::string gate_junit(const GateReport& report) {
  using enum TestSuite::Result;
  TestSuite suite("gate");
  for (const std::string& obstacle : report.obstacles) suite.add("coverage", "could not test", Errored, obstacle);
  for (const auto& [name, done, of] : report.backends)
    suite.add("coverage", name, Passed, fmt::format("{} compared on both sides", counted(done, "case")));
  for (const std::string& sentence : report.untested) suite.add("untested", sentence, Skipped, sentence);
  for (const GateFinding& entry : report.findings) {
    const Finding& finding = entry.finding;
    suite.add(name_of(entry.change), fmt::format("{} on {}", finding.id, finding.backend),
              entry.fails()                   ? Failed
              : entry.change == Change::Fixed ? Passed
                                              : Skipped,
              entry.is_waived() ? "waived: " + entry.waiver->reason : finding.title,
              fmt::format("{}\n{}\n{}", facts_of(entry), finding.dir.string(), entry.detail));
  }
  for (std::size_t t = 0; t < kTopicNames.size(); ++t) {
    const auto topic = static_cast<Topic>(t);
    std::string lines;
    for (const Notice* notice : report.about(topic)) lines += fmt::format("{}: {}\n", notice->subject, notice->text);
    if (lines.empty()) continue;
    suite.add("notices", kTopicNames.at(t), report.fails_on(topic) ? Failed : Passed,
              counted(std::ssize(report.about(topic)), "notice"), lines);
  }
  return suite.text(report.summary.seconds);
}

std::string gate_json(const GateReport& report) {
  constexpr std::array<std::string_view, 3> kVerdicts{"pass", "fail", "could-not-test"};
  Summary summary = report.summary;
  for (const GateFinding& entry : report.findings) summary.findings.push_back(entry.finding);
  Json common = Json::parse(summary_json(summary));
  for (std::size_t i = 0; i < report.findings.size(); ++i) extend(common["findings"][i], report.findings[i]);
  Json notices = Json::array();
  for (const auto& [topic, subject, text] : report.notices)
    notices.push_back(
        {{"topic", kTopicNames.at(static_cast<std::size_t>(topic))}, {"subject", subject}, {"text", text}});
  Json json{{"format", "tridiff-gate"},
            {"version", kGateFormat},
            {"verdict", kVerdicts.at(static_cast<std::size_t>(report.verdict()))},
            {"obstacles", report.obstacles},
            {"baseline", side_json(report.sides[kBaseline])},
            {"candidate", side_json(report.sides[kCandidate])},
            {"arch", report.arch},
            {"bundle", report.bundle.empty() ? Json() : Json(report.bundle)},
            {"suites", progress_json(report.suites)},
            {"compared", progress_json(report.backends)},
            {"kernels", report.kernels},
            {"kernels_that_differ", report.kernels_differ},
            {"untested", report.untested},
            {"unused_waivers", report.unused_waivers},
            {"notices", notices}};
  for (const char* const key :
       {"seed", "device", "backends", "cases", "executions", "seconds", "invalid", "exact_share", "findings"})
    json[key] = common.at(key);
  return json_text(json, 2);
}

}  // namespace tridiff
