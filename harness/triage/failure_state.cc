#include "harness/triage/failure_state.h"

#include "harness/triage/cause_json.h"
#include "harness/triage/record_json.h"

namespace tridiff {

std::string FailureKey::text() const {
  return fmt::format("{} {}{}{}", implementation, index, part != 0 ? fmt::format(".{}", part) : "",
                     is_residual ? " rest" : "");
}

std::string state_text(const FailureState& state) {
  Json json{{"side", state.key.implementation},
            {"index", state.key.index},
            {"part", state.key.part},
            {"is_rest", state.key.is_residual},
            {"symptom", state.symptom},
            {"speaks", state.has_name},
            {"timeout", state.is_timeout},
            {"finding", state.finding},
            {"label", state.label},
            {"waiting", state.waiting},
            {"basis", state.dependency_hash},
            {"wrote", state.wrote_folder},
            {"bytes", state.bytes}};
  if (state.cause) json["lesson"] = cause_json(*state.cause);
  return json_text(json);
}

FailureState parse_failure_state(std::string_view text) {
  return parse_stored(text, [](const Json& json) {
    return FailureState{
        .key = {json.at("side"), json.at("index"), json.value("part", std::uint64_t{0}), json.at("is_rest")},
        .symptom = json.at("symptom"),
        .has_name = json.at("speaks"),
        .is_timeout = json.value("timeout", false),
        .finding = json.at("finding"),
        .label = json.value("label", ""),
        .waiting = json.at("waiting"),
        .dependency_hash = json.at("basis"),
        .cause = json.contains("lesson") ? std::optional(parse_cause(json["lesson"])) : std::nullopt,
        .wrote_folder = json.at("wrote"),
        .bytes = json.at("bytes")};
  });
}

std::string body_text(const FailureBody& body) {
  return json_text({{"lead", record_json(body.record)}, {"footprint", body.statements_seen}});
}

FailureBody parse_failure_body(std::string_view text) {
  return parse_stored(text, [](const Json& json) {
    return FailureBody{parse_record(json.at("lead")), json.at("footprint").get<std::set<Traits>>()};
  });
}

std::string causes_text(const std::vector<Cause>& causes) { return json_text(list_json(causes, cause_json)); }

}  // namespace tridiff
