// The JSON that an overview is read from, and the JSON that it is written as.
#include <algorithm>
#include <map>

#include "kernel/case_file/case_file.h"
#include "reports/site/overview.h"
#include "reports/summary/gate.h"
#include "reports/summary/summary.h"
#include "reports/summary/sweep.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;
using enum TestSuite::Result;

// Empty if it is absent or null.
std::string text_at(const Json& json, const char* key) {
  return !json.contains(key) || json[key].is_null() ? "" : as_text(json[key], key);
}

std::int64_t integer_at(const Json& json, const char* key) {
  return json.contains(key) ? as_integer(json[key], key) : 0;
}

std::vector<std::string> texts_at(const Json& json, const char* key) {
  std::vector<std::string> texts;
  for (const Json& item : list_member(json, key)) texts.push_back(as_text(item, key));
  return texts;
}

template <typename Read>
auto read_json(const fs::path& file, std::string_view kind, int version, const Read& read) {
  std::string text = read_file(file, kMaxCaseFileBytes);
  try {
    auto value = read(parse_versioned(text, kind, version));
    value.json = std::move(text);
    return value;
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", file.string(), error.what());
  } catch (const Json::exception& error) {
    throw BadInput("{}: {}", file.string(), error.what());
  }
}

// The verdict names a folder as the gate's command line did, and the results may have moved since.
fs::path gate_folder(const fs::path& gate, const fs::path& named) {
  const fs::path change = named.parent_path();
  return gate / change.parent_path().filename() / change.filename() / named.filename();
}

Entry gate_entry(const Json& json, const fs::path& gate, const std::string& arch) {
  Entry entry{.finding = {.id = text_at(json, "id"),
                          .title = text_at(json, "title"),
                          .backend = text_at(json, "backend"),
                          .count = integer_at(json, "count"),
                          .dir = gate_folder(gate, text_at(json, "dir")),
                          .statements = static_cast<int>(integer_at(json, "statements")),
                          .failure_rate = json.value("failure_rate", 1.0),
                          .upstream = text_at(json, "upstream")},
              .kind = text_at(json, "kind"),
              .note = text_at(json, "remark"),
              .arch = arch};
  if (json.contains("blame")) entry.finding.blame = {text_at(json, "blame"), text_at(json, "evidence")};
  for (const auto& [side, label] : {std::pair("baseline", "Baseline"), std::pair("candidate", "Candidate")}) {
    const Json& tally = member(json, side);
    if (integer_at(tally, "rounds") == 0) continue;
    entry.facts.emplace_back(label, fmt::format("failed {} of {}", integer_at(tally, "failed"),
                                                counted(integer_at(tally, "rounds"), "repeat")));
  }
  if (const std::vector<std::string> cases = texts_at(json, "cases"); !cases.empty())
    entry.facts.emplace_back("First in", cases.front());
  if (json.contains("waiver")) {
    const std::string expires = text_at(json["waiver"], "expires");
    entry.facts.emplace_back("Waiver",
                             text_at(json["waiver"], "reason") + (expires.empty() ? "" : ", until " + expires));
  }
  if (const std::string detail = text_at(json, "detail"); !detail.empty()) entry.exhibit = parse_explanation(detail);
  return entry;
}

Facts gate_facts(const Json& json) {
  Facts facts;
  for (const auto& [key, label] : {std::pair("baseline", "Baseline"), std::pair("candidate", "Candidate")}) {
    const Json& side = member(json, key);
    const std::string environment = text_at(side, "environment");
    facts.emplace_back(
        label, fmt::format("Triton {} in {}{}, fingerprint {}", text_at(side, "triton"), text_at(side, "python"),
                           environment.empty() ? "" : " with " + environment, text_at(side, "fingerprint")));
  }
  const std::string device = text_at(json, "device");
  facts.emplace_back("Device", device.empty() ? "none; the target is " + text_at(json, "arch") : device);
  std::vector<std::string> compared;
  for (const auto& backend : member(json, "compared").items())
    compared.push_back(fmt::format("{} on {}", tallied(integer_at(backend.value(), "done"), "case"), backend.key()));
  facts.emplace_back("Compared", fmt::format("{}", fmt::join(compared, ", ")));
  return facts;
}

StoredGate gate_from(const Json& json, const fs::path& folder) {
  StoredGate gate{.name = {},
                  .verdict = text_at(json, "verdict"),
                  .sides = {},
                  .obstacles = texts_at(json, "obstacles"),
                  .untested = texts_at(json, "untested")};
  if (gate.verdict != "pass" && gate.verdict != "fail" && gate.verdict != "could-not-test")
    throw BadInput("there is no verdict '{:.40}'", gate.verdict);
  // One that could not start knows nothing of its sides.
  if (const std::string baseline = text_at(member(json, "baseline"), "triton"); !baseline.empty()) {
    gate.sides = fmt::format("Triton {} to {}", baseline, text_at(member(json, "candidate"), "triton"));
    gate.facts = gate_facts(json);
  }
  for (const Json& notice : list_member(json, "notices")) {
    gate.notices.push_back(
        fmt::format("{}: {}: {}", text_at(notice, "topic"), text_at(notice, "subject"), text_at(notice, "text")));
  }
  gate.sections = {
      {"regression", "Regressions", "They fail on the candidate, and pass on the baseline.", Failed, true},
      {"waived", "Waived regressions", "A waiver accepts them.", Skipped, false},
      {"undecided", "Undecided", "Too rare to tell from chance, or not run by the baseline.", Skipped, false},
      {"fixed", "Fixed by the candidate", "They fail on the baseline only.", Passed, false},
      {"both", "In both", "They fail on both sides.", Skipped, false}};
  for (const Json& finding : list_member(json, "findings")) {
    const std::string change = finding.value("waived", false) ? "waived" : text_at(finding, "change");
    const auto section = std::ranges::find(gate.sections, change, &Section::name);
    if (section == gate.sections.end()) throw BadInput("there is no change '{:.40}'", change);
    Entry& entry = section->entries.emplace_back(gate_entry(finding, folder, text_at(json, "arch")));
    const Json& failing = member(json, change == "fixed" ? "baseline" : "candidate");
    entry.python = text_at(failing, "python");
    if (const std::string environment = text_at(failing, "environment"); !environment.empty())
      entry.needs = fmt::format("First set up its environment: {}", environment);
  }
  std::erase_if(gate.sections, [](const Section& section) { return section.entries.empty(); });
  return gate;
}

std::string number_at(const Json& number) {
  return fmt::format("{} ({})", text_at(number, "bits"), text_at(number, "value"));
}

Bits bits_at(const Json& number) {
  const std::string text = text_at(number, "bits");
  return parse_number<Bits>(std::string_view(text).substr(text.starts_with("0x") ? 2 : 0), 16);
}

StoredSweep::Cell cell_from(const Json& row, const std::string& backend) {
  const Json& json = member(member(row, "cells"), backend);
  StoredSweep::Cell cell{text_at(json, "status"), text_at(json, "reason"), json.contains("known"),
                         fs::path(text_at(json, "dir")).filename()};
  const Json& errors = list_member(json, "errors");
  if (!errors.empty()) {
    std::vector<std::string> kinds;
    for (const Json& error : errors)
      kinds.push_back(fmt::format("{} {}", tallied(integer_at(error, "count")), text_at(error, "kind")));
    cell.detail = fmt::format("{} of {}: {}", tallied(integer_at(json, "wrong")),
                              tallied(integer_at(json, "of"), "input"), fmt::join(kinds, ", "));
    const Json& example = member(errors.front(), "example");
    std::vector<std::string> inputs;
    for (const Json& input : list_member(example, "inputs")) inputs.push_back(number_at(input));
    cell.exhibit = {"Wrong for " + cell.detail + ".",
                    WrongElement{fmt::format("The result for {}", fmt::join(inputs, ", ")),
                                 parse_dtype(text_at(row, "result")),
                                 text_at(example, "allowed"),
                                 bits_at(member(example, "expected")),
                                 {{backend, bits_at(member(example, "actual")), true}}}};
  } else if (cell.failed()) {
    cell.exhibit = {cell.detail};
  }
  if (cell.known) cell.detail += fmt::format(" [{}]", fmt::join(texts_at(json, "known"), ", "));
  return cell;
}

Json sighting_json(const Sighting& sighting) {
  return {{"campaign", sighting.campaign},
          {"time", sighting.time},
          {"triton", sighting.triton},
          {"fingerprint", sighting.fingerprint}};
}

Json campaign_json(const StoredCampaign& campaign) {
  Json json{{"id", campaign.id},           {"command", campaign.command},
            {"started", campaign.started}, {"finished", campaign.finished},
            {"latest", campaign.tonight},  {"fingerprint", campaign.fingerprint}};
  Summary counts = campaign.summary;
  counts.findings.clear();
  json.update(Json::parse(summary_json(counts)));
  for (const Finding& finding : campaign.summary.findings) json["findings"].push_back(finding.id);
  return json;
}

}  // namespace

StoredGate read_gate(const fs::path& folder) {
  return read_json(folder / "verdict.json", "tridiff-gate", kGateFormat,
                   [&](const Json& json) { return gate_from(json, folder); });
}

StoredSweep read_sweep(const fs::path& file) {
  return read_json(file, kSweepKind, kSweepFormat, [](const Json& json) {
    StoredSweep sweep{text_at(json, "triton"), texts_at(json, "backends")};
    for (const Json& row : list_member(json, "rows")) {
      sweep.rows.push_back({text_at(row, "name")});
      for (const std::string& backend : sweep.backends) sweep.rows.back().cells.push_back(cell_from(row, backend));
    }
    return sweep;
  });
}

Scope scope_of(const StoredCampaign& campaign) {
  const Json setup = Json::parse(campaign.setup, nullptr, false);
  if (!setup.contains("target")) return {};
  const Json& target = setup["target"];
  if (target.is_string()) return {as_text(target, "target")};
  return {text_at(target, "name"), texts_at(target, "missing"), std::ssize(list_member(target, "avoid"))};
}

std::vector<std::pair<std::string, std::int64_t>> paths_of(const Summary& summary) {
  const Json json = Json::parse(summary_json(summary));
  std::vector<std::pair<std::string, std::int64_t>> paths;
  for (const auto& path : member(json, "reached").items())
    paths.emplace_back(path.key(), as_integer(path.value(), "reached"));
  return paths;
}

std::string overview_json(const Overview& overview) {
  Summary total = overview.total();
  for (const FindingHistory& history : overview.results.findings) total.findings.push_back(history.finding);
  Json json = Json::parse(summary_json(total));
  for (std::size_t i = 0; i < total.findings.size(); ++i) {
    const FindingHistory& history = overview.results.findings[i];
    Json& finding = json["findings"][i];
    finding["standing"] = name_of(history.standing);
    finding["total"] = history.total;
    finding["first"] = sighting_json(history.first);
    finding["last"] = sighting_json(history.last);
    finding["passed"] = history.fixed ? sighting_json(*history.fixed) : Json();
  }
  json["headline"] = overview.headline();
  json["verdict"] = overview.verdict() == Passed ? "pass" : overview.verdict() == Failed ? "fail" : "could-not-test";
  json["obstacles"] = overview.obstacles;
  json["covered"] = overview.covered;
  json["untested"] = overview.uncovered;
  json["campaigns"] = Json::array();
  for (const StoredCampaign& campaign : overview.results.campaigns)
    json["campaigns"].push_back(campaign_json(campaign));
  json["gates"] = Json::object();
  for (const StoredGate& gate : overview.gates) json["gates"][printable(gate.name)] = Json::parse(gate.json);
  json["sweep"] = overview.sweep ? Json::parse(overview.sweep->json) : Json();
  return json_text(json, 2);
}

}  // namespace tridiff
