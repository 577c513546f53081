#include "harness/campaign/messages.h"

#include "harness/triage/cause_json.h"
#include "harness/triage/record_json.h"
#include "kernel/case_file/case_file.h"
#include "reports/store/record_json.h"

namespace tridiff {
namespace {

template <typename Value, typename Write>
Json optional_json(const std::optional<Value>& value, const Write& write) {
  return value ? Json(write(*value)) : Json();
}

template <typename Parse>
auto parse_optional(const Json& json, const Parse& parse) {
  return json.is_null() ? std::nullopt : std::optional(parse(json));
}

Case case_from(const Json& json) { return parse_case(as_text(json, "a case")); }

Json platform_json(const Platform& platform) {
  return Json::array({platform.triton, platform.fingerprint, platform.target, platform.missing, platform.backends,
                      platform.device, platform.no_device_reason});
}

Platform parse_platform(const Json& json) {
  return {json.at(0), json.at(1), json.at(2), json.at(3), json.at(4), json.at(5), json.at(6)};
}

Json issue_json(const KnownIssue& issue) { return Json::array({issue.cause.id, issue.text(), case_text(issue.c)}); }
KnownIssue parse_issue(const Json& json) {
  return KnownIssue::parse(json.at(0), as_text(json.at(1), "an issue"), case_from(json.at(2)));
}

Json triage_json(const TriageRequest& request) {
  return Json::array(
      {record_json(request.record), list_json(request.learned, cause_json), request.investigate, request.is_residual});
}

TriageRequest parse_triage(const Json& json) {
  TriageRequest request{parse_record(json.at(0)), {}, json.at(2), json.at(3)};
  for (const Json& cause : json.at(1)) request.learned.push_back(parse_cause(cause));
  return request;
}

std::string pack(const Json& json) {
  std::string bytes;
  Json::to_msgpack(json, bytes);
  return bytes;
}

template <typename Parse>
auto unpack(std::string_view bytes, const Parse& parse) {
  try {
    return parse(Json::from_msgpack(bytes));
  } catch (const Json::exception& error) {
    throw CannotTest("a message from the cluster is damaged: {}", error.what());
  }
}

}  // namespace

std::string pack_request(const Request& request) {
  return pack({{"build", this_build()},
               {"step", request.step},
               {"issues", list_json(request.issues, issue_json)},
               {"index", request.index},
               {"case", optional_json(request.c, case_text)},
               {"triage", optional_json(request.triage, triage_json)},
               {"finding", optional_json(request.finding, finding_json)},
               {"config", config_json(request.config)},
               {"toolchain", request.toolchain},
               {"backends", request.backends},
               {"arch", request.arch},
               {"platform", optional_json(request.platform, platform_json)}});
}

Request unpack_request(std::string_view bytes) {
  return unpack(bytes, [](const Json& json) {
    if (json.value("build", "") != this_build())
      throw CannotTest("it has another build of tridiff; install the same wheel or executable on every machine");
    return Request{json.at("step"),
                   parse_list(json, "issues", parse_issue),
                   json.at("index"),
                   parse_optional(json.at("case"), case_from),
                   parse_optional(json.at("triage"), parse_triage),
                   parse_optional(json.at("finding"), parse_finding),
                   parse_config(json.at("config")),
                   json.at("toolchain"),
                   json.at("backends"),
                   json.at("arch"),
                   parse_optional(json.at("platform"), parse_platform)};
  });
}

std::string pack_response(const Response& response) {
  const CaseResult& result = response.result;
  const TriageResult& triaged = response.triaged;
  const bool has_cause = !triaged.cause.id.empty();
  return pack({{"error", response.error},
               {"is_bad_input", response.is_bad_input},
               {"platform", platform_json(response.platform)},
               {"issues", active_issues_json(response.issues)},
               {"counts", counts_json(result.counts)},
               {"features", result.counts.features},
               {"failures", list_json(result.failures, record_json)},
               {"invalid", result.invalid},
               {"kind", triaged.kind},
               {"cause", has_cause ? cause_json(triaged.cause) : Json()},
               {"finding", optional_json(triaged.finding, finding_json)},
               {"files", triaged.files},
               {"residual", optional_json(triaged.residual, failing_json)},
               {"other", optional_json(triaged.other, failing_json)},
               {"statements_seen", triaged.statements_seen},
               {"replay", optional_json(response.replayed.replay, std::identity())},
               {"changed", list_json(response.replayed.failures, record_json)}});
}

Response unpack_response(std::string_view bytes) {
  return unpack(bytes, [](const Json& json) {
    Response response{json.at("error"), json.at("is_bad_input")};
    if (!response.error.empty()) return response;
    response.platform = parse_platform(json.at("platform"));
    response.issues = parse_active_issues(json.at("issues"));
    response.result = {.failures = parse_list(json, "failures", parse_record), .invalid = json.at("invalid")};
    read_counts(json.at("counts"), response.result.counts);
    json.at("features").get_to(response.result.counts.features);
    response.triaged = {json.at("kind"),
                        parse_optional(json.at("cause"), parse_cause).value_or(Cause()),
                        parse_optional(json.at("finding"), parse_finding),
                        json.at("files"),
                        parse_optional(json.at("residual"), parse_failing),
                        parse_optional(json.at("other"), parse_failing),
                        json.at("statements_seen")};
    response.replayed = {parse_optional(json.at("replay"), [](const Json& each) { return each.get<Replay>(); }),
                         parse_list(json, "changed", parse_record)};
    return response;
  });
}

}  // namespace tridiff
