// Triage's records as JSON, for results.db and for other machines. Include it from .cc files only.
// The readers take what every release wrote, and throw BadInput or one of the JSON library's exceptions.
#pragma once

#include "harness/triage/executor.h"
#include "support/json.h"

namespace tridiff {

Json failing_json(const FailingCase& failing);
FailingCase parse_failing(const Json& json);

// Without its files.
Json record_json(const FailureRecord& record);
FailureRecord parse_record(const Json& json);

Json active_issues_json(const ActiveIssues& known);
ActiveIssues parse_active_issues(const Json& json);

Json config_json(const CampaignConfig& config);
CampaignConfig parse_config(const Json& json);

template <typename Item, typename Write>
Json list_json(const std::vector<Item>& items, const Write& write) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(write(item));
  return json;
}

// An absent list is empty.
template <typename Parse>
auto parse_list(const Json& json, const char* key, const Parse& parse) {
  std::vector<decltype(parse(json))> items;
  for (const Json& item : list_member(json, key)) items.push_back(parse(item));
  return items;
}

// For a text from results.db. Throws only BadInput.
template <typename Parse>
auto parse_stored(std::string_view text, const Parse& parse) {
  try {
    return parse(Json::parse(text));
  } catch (const std::exception& error) {
    throw BadInput("results.db is damaged: {}", error.what());
  }
}

}  // namespace tridiff
