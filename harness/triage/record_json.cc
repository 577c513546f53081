#include "harness/triage/record_json.h"

#include "harness/triage/cause_json.h"
#include "kernel/case_file/case_file.h"
#include "reports/store/record_json.h"
#include "support/lists.h"

namespace tridiff {
namespace {

constexpr std::array<std::string_view, 5> kNextNames{"count", "unconfirmed", "blame", "reduce", "name"};

Json mismatch_json(const Mismatch& mismatch) {
  const Allowed& expected = mismatch.expected;
  return {
      {"buffer", mismatch.buffer},
      {"index", mismatch.index},
      {"expected", {{"lo", expected.lo}, {"hi", expected.hi}, {"kind", expected.kind}, {"or_nan", expected.or_nan}}},
      {"actual", mismatch.actual},
      {"count", mismatch.count}};
}

Mismatch parse_mismatch(const Json& json, const Case& c, std::string_view wrong) {
  Mismatch mismatch{json.at("buffer"), json.at("index"), {}, json.at("actual"), json.at("count")};
  if (mismatch.buffer >= c.buffers.size()) throw BadInput("a failure is in a buffer that its case lacks");
  const Json& expected = json.at("expected");
  expected.at("lo").get_to(mismatch.expected.lo);
  expected.at("hi").get_to(mismatch.expected.hi);
  expected.at("kind").get_to(mismatch.expected.kind);
  expected.at("or_nan").get_to(mismatch.expected.or_nan);
  for (const char each : wrong) mismatch.wrong.push_back(each == '1');
  return mismatch;
}

Json issue_json(const ActiveIssues::Issue& issue) {
  return {{"side", issue.implementation}, {"cause", cause_json(issue.cause)}, {"finding", finding_json(issue.finding)}};
}

ActiveIssues::Issue parse_active_issue(const Json& json) {
  ActiveIssues::Issue issue{json.at("side"), parse_cause(json.at("cause")), parse_finding(json.at("finding"))};
  issue.finding.known = true;
  return issue;
}

}  // namespace

Json failing_json(const FailingCase& failing) {
  const Failure& failure = failing.failure;
  Json shown{
      {"kind", name_of(failure.kind)}, {"signature", failure.signature}, {"rule", failure.rule}, {"log", failure.log}};
  if (failure.needs_long_limit) shown["needs_long_limit"] = true;
  // The wrong elements, which may be thousands, are a digit each.
  std::string wrong;
  if (failure.mismatch) {
    shown["mismatch"] = mismatch_json(*failure.mismatch);
    for (const bool each : failure.mismatch->wrong) wrong += each ? '1' : '0';
  }
  return {{"backend", failing.backend},
          {"specimen", {{"case", case_text(failing.c)}, {"failure", shown}, {"wrong", wrong}}}};
}

FailingCase parse_failing(const Json& json) {
  const Json& stored = json.at("specimen");
  const Json& shown = stored.at("failure");
  FailingCase failing{parse_case(as_text(stored.at("case"), "a case")),
                      {.kind = parse_failure_kind(as_text(shown.at("kind"), "kind")),
                       .signature = shown.at("signature"),
                       .rule = shown.at("rule"),
                       .log = shown.at("log"),
                       .needs_long_limit = shown.value("needs_long_limit", false)},
                      json.at("backend")};
  if (shown.contains("mismatch"))
    failing.failure.mismatch = parse_mismatch(shown["mismatch"], failing.c, as_text(stored.at("wrong"), "wrong"));
  return failing;
}

Json record_json(const FailureRecord& record) {
  Json json = failing_json(record.failing);
  json.update(
      {{"finding", finding_json(record.finding)}, {"next", kNextNames.at(static_cast<std::size_t>(record.next))}});
  return json;
}

FailureRecord parse_record(const Json& json) {
  if (!json.contains("next")) return FailureRecord::unexplained(parse_failing(json));  // as in format 2
  return {parse_failing(json), parse_finding(json.at("finding")),
          parse_name<FailureRecord::Next>(kNextNames, as_text(json["next"], "next"), "a failure's next step")};
}

Json active_issues_json(const ActiveIssues& known) {
  return {{"issues", list_json(known.issues, issue_json)},
          {"avoid", patterns_json(known.avoid)},
          {"fixed", known.fixed},
          {"changed", list_json(known.changed, record_json)}};
}

ActiveIssues parse_active_issues(const Json& json) {
  return {parse_list(json, "issues", parse_active_issue), parse_patterns(json, "avoid"), json.at("fixed"),
          parse_list(json, "changed", parse_record)};
}

Json config_json(const CampaignConfig& config) {
  return {{"seed", config.seed},
          {"profile", kProfileNames.at(static_cast<std::size_t>(config.profile))},
          {"input_sets", config.input_sets},
          {"known", active_issues_json(config.known)}};
}

CampaignConfig parse_config(const Json& json) {
  return {json.at("seed"), parse_profile(as_text(json.at("profile"), "profile")), json.at("input_sets"),
          parse_active_issues(json.at("known"))};
}

}  // namespace tridiff
