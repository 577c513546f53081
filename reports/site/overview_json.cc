// A sweep's stored table, and the JSON that an overview is written as.
#include "reports/site/overview.h"
#include "reports/summary/summary.h"
#include "reports/summary/sweep.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

std::int64_t integer_at(const Json& json, const char* key) {
  return json.contains(key) ? as_integer(json[key], key) : 0;
}

std::vector<std::string> texts_at(const Json& json, const char* key) {
  std::vector<std::string> texts;
  for (const Json& item : list_member(json, key)) texts.push_back(as_text(item, key));
  return texts;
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
  Json json{{"id", campaign.id},           {"command", name_of(campaign.setup.command)},
            {"started", campaign.started}, {"finished", campaign.finished},
            {"latest", campaign.tonight},  {"fingerprint", campaign.setup.fingerprint}};
  json.update(summary_json(campaign.summary));
  for (Json& finding : json["findings"]) finding = Json(finding["id"]);
  return json;
}

}  // namespace

StoredSweep parse_sweep(std::string text) {
  const Json json = parse_versioned(text, kSweepKind, kSweepFormat);
  StoredSweep sweep{text_at(json, "triton"), texts_at(json, "backends"), {}, std::move(text)};
  for (const Json& row : list_member(json, "rows")) {
    sweep.rows.push_back({text_at(row, "name")});
    for (const std::string& backend : sweep.backends) sweep.rows.back().cells.push_back(cell_from(row, backend));
  }
  return sweep;
}

std::string overview_json(const Overview& overview) {
  Summary total = overview.total();
  total.findings.clear();
  for (const FindingHistory& history : overview.results.findings) total.findings.push_back(history.finding);
  Json json = summary_json(total);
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
  json["verdict"] = name_of(overview.status);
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
