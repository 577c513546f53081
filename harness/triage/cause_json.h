// A cause as JSON: in results.db, between workers, and as part of known-issue.json. Include it from .cc files only.
#pragma once

#include "harness/triage/cause.h"
#include "support/json.h"

namespace tridiff {

Json cause_json(const Cause& cause);

// A member that is absent keeps its default. Throws BadInput.
Cause parse_cause(const Json& json);

// The parts that known-issue.json shares. The functions that parse throw BadInput.

// Adds the members that say which failures the cause claims, but for "goes_away_with". Empty ones are left out.
void write_claims(const Cause& cause, Json& json);
void parse_claims(const Json& json, Cause& cause);

Json patterns_json(const std::vector<Pattern>& patterns);
std::vector<Pattern> parse_patterns(const Json& json, const std::string& key);

// Empty if the member is absent.
std::string optional_text(const Json& json, const std::string& key);

// By the variable that switches it off. Stored data can name no other, since other variables can run code.
const Optimizer& parse_optimizer(std::string_view variable);

}  // namespace tridiff
