#include "harness/triage/cause_json.h"

#include <algorithm>

#include "support/error.h"
#include "support/lists.h"

namespace tridiff {
namespace {

const char* place_key(Blame::Stage stage) { return stage == Blame::Stage::Lowering ? "op" : "pass"; }

void write_evidence(const Evidence& evidence, Json& json) {
  if (evidence.stage != Blame::Stage::Unknown) json["stage"] = name_of(evidence.stage);
  if (!evidence.place.empty()) json[place_key(evidence.stage)] = evidence.place;
  if (evidence.flaw != Flaw::Unknown) json["flaw"] = kFlawNames.at(static_cast<std::size_t>(evidence.flaw));
}

Evidence parse_evidence(const Json& json) {
  Evidence evidence;
  if (json.contains("stage"))
    evidence.stage = parse_name<Blame::Stage>(kStageNames, as_text(json["stage"], "stage"), "a stage");
  if (json.contains(evidence.stage == Blame::Stage::Lowering ? "pass" : "op"))
    throw BadInput(R"(the "stage" lowering takes an "op", and any other a "pass")");
  evidence.place = optional_text(json, place_key(evidence.stage));
  if (json.contains("flaw")) evidence.flaw = parse_name<Flaw>(kFlawNames, as_text(json["flaw"], "flaw"), "a flaw");
  return evidence;
}

}  // namespace

std::string optional_text(const Json& json, const std::string& key) {
  return json.contains(key) ? as_text(json[key], key) : "";
}

const Optimizer& parse_optimizer(std::string_view variable) {
  const auto* const found = std::ranges::find(kOptimizers, variable, &Optimizer::off);
  if (found == kOptimizers.end())
    throw BadInput("\"goes_away_with\" must be {} or {}", kOptimizers[0].off, kOptimizers[1].off);
  return *found;
}

Json patterns_json(const std::vector<Pattern>& patterns) {
  Json json = Json::array();
  for (const Pattern& pattern : patterns) json.push_back(pattern.clauses);
  return json;
}

std::vector<Pattern> parse_patterns(const Json& json, const std::string& key) {
  std::vector<Pattern> patterns;
  for (const Json& clauses : list_member(json, key)) {
    if (!clauses.is_array()) throw BadInput("a pattern must be a list of clauses");
    Pattern& pattern = patterns.emplace_back();
    for (const Json& clause : clauses) pattern.clauses.push_back(as_text(clause, "a clause"));
    pattern.check();
  }
  return patterns;
}

void write_claims(const Cause& cause, Json& json) {
  json["kind"] = name_of(cause.kind);
  if (!cause.signature.empty()) json["signature"] = cause.signature;
  if (!cause.symptom.empty()) json["symptom"] = cause.symptom;
  for (const FailureKind kind : cause.also) json["also"].push_back(name_of(kind));
  if (!cause.messages.empty()) json["messages"] = cause.messages;
  for (const Deviation deviation : cause.deviations) json["deviations"].push_back(name_of(deviation));
  if (cause.varies) json["varies"] = true;
  if (cause.needs_setting) json["needs_setting"] = true;
  write_evidence(cause.evidence, json);
  if (!cause.patterns.empty()) json["patterns"] = patterns_json(cause.patterns);
}

void parse_claims(const Json& json, Cause& cause) {
  if (json.contains("kind")) cause.kind = parse_failure_kind(as_text(json["kind"], "kind"));
  cause.signature = optional_text(json, "signature");
  cause.symptom = optional_text(json, "symptom");
  for (const Json& kind : list_member(json, "also")) cause.also.push_back(parse_failure_kind(as_text(kind, "a kind")));
  for (const Json& message : list_member(json, "messages")) cause.messages.push_back(as_text(message, "a message"));
  for (const Json& name : list_member(json, "deviations"))
    cause.deviations.push_back(parse_deviation(as_text(name, "a deviation")));
  cause.varies = json.contains("varies") && as_flag(json["varies"], "varies");
  cause.needs_setting = json.contains("needs_setting") && as_flag(json["needs_setting"], "needs_setting");
  cause.evidence = parse_evidence(json);
  cause.patterns = parse_patterns(json, "patterns");
}

Json cause_json(const Cause& cause) {
  Json json{{"id", cause.id}, {"title", cause.title}};
  write_claims(cause, json);
  if (cause.goes_away_with != nullptr) json["goes_away_with"][std::string(cause.goes_away_with->off)] = "1";
  if (!cause.key.empty()) json["evidence"] = cause.key;
  if (!cause.former_id.empty()) json["former_id"] = cause.former_id;
  if (!cause.limitation.empty()) json["limitation"] = cause.limitation;
  return json;
}

Cause parse_cause(const Json& json) {
  expect_keys(
      json, "a cause",
      {"id", "title", "kind", "signature", "symptom", "also", "messages", "deviations", "varies", "needs_setting",
       "patterns", "goes_away_with", "limitation", "stage", "pass", "op", "flaw", "evidence", "former_id"});
  Cause cause{.id = optional_text(json, "id"),
              .title = optional_text(json, "title"),
              .limitation = optional_text(json, "limitation"),
              .key = optional_text(json, "evidence"),
              .former_id = optional_text(json, "former_id")};
  // The id names its finding's folder.
  if (cause.id.starts_with('.') || cause.id.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
    throw BadInput("the id of a cause must be a plain folder name, not '{}'", cause.id);
  parse_claims(json, cause);
  if (!json.contains("goes_away_with")) return cause;
  const Json& environment = json["goes_away_with"];
  if (!environment.is_object() || environment.size() > 1 || (!environment.empty() && environment.front() != "1"))
    throw BadInput(R"("goes_away_with" must be an object that sets at most one variable, to "1")");
  if (!environment.empty()) cause.goes_away_with = &parse_optimizer(environment.begin().key());
  return cause;
}

}  // namespace tridiff
