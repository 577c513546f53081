#include "harness/campaign/state.h"

#include <algorithm>

#include "harness/triage/record_json.h"

namespace tridiff {

bool ShardProgress::continues(const ShardProgress& other) const {
  const auto has_run = [&](const auto& run) { return runs.contains(run.first) && runs.at(run.first) >= run.second; };
  return origin == other.origin && next >= other.next && seconds >= other.seconds &&
         std::ranges::all_of(other.runs, has_run);
}

std::string campaign_state_text(const CampaignState& state) {
  Json json{{"shards", Json::array()},    {"limits", state.limits},         {"renewed_after", state.renewed_after},
            {"in_order", state.in_order}, {"to_regroup", state.to_regroup}, {"build", state.build}};
  if (state.config) json["brief"] = config_json(*state.config);
  for (const auto& [number, shard] : state.shards) {
    json["shards"].push_back({number,
                              {{"run", shard.origin},
                               {"next", shard.next},
                               {"open", shard.open},
                               {"seconds", shard.seconds},
                               {"runs", shard.runs}}});
  }
  return json_text(json);
}

CampaignState parse_campaign_state(std::string_view text) {
  return parse_stored(text, [](const Json& json) {
    CampaignState state{.limits = json.at("limits"),
                        .renewed_after = json.at("renewed_after"),
                        .in_order = json.at("in_order"),
                        .to_regroup = json.at("to_regroup"),
                        .build = json.at("build")};
    if (json.contains("brief")) state.config = parse_config(json["brief"]);
    for (const Json& entry : json.at("shards")) {
      const Json& shard = entry.at(1);
      state.shards[entry.at(0)] = {shard.at("run"), shard.at("next"), shard.at("open"), shard.at("seconds"),
                                   shard.value("runs", std::map<std::string, double>())};
    }
    return state;
  });
}

}  // namespace tridiff
