#include "reports/store/record_json.h"

#include "backends/core/backend_info.h"
#include "support/lists.h"

namespace tridiff {
namespace {

// Leaves the value as it is if the member is absent, as it may be in what an earlier release wrote.
template <typename Value>
void read_if_there(const Json& json, const char* key, Value& value) {
  if (json.contains(key)) json[key].get_to(value);
}

void add_difference(Json& json, const Difference& difference) {
  json.update({{"change", name_of(difference.change)},
               {"detail", difference.detail},
               {"remark", difference.remark},
               {"waived", difference.is_waived()}});
  for (const std::size_t side : {kBaseline, kCandidate}) {
    const Tally& tally = difference.tallies.at(side);
    json[kSideNames.at(side)] = {{"failed", tally.failed}, {"rounds", tally.tries}};
  }
  if (difference.has_changed_symptom) json["changed_symptom"] = true;
  if (!difference.kernel.empty()) json["kernel"] = difference.kernel;
  if (difference.slower_by) json["slower_by"] = *difference.slower_by;
  if (const auto& waiver = difference.waiver)
    json["waiver"] = {{"reason", waiver->reason}, {"expires", waiver->expires}};
}

Difference parse_difference(const Json& json) {
  Difference difference{.change = parse_name<Change>(kChangeNames, text_at(json, "change"), "a change"),
                        .remark = text_at(json, "remark"),
                        .detail = text_at(json, "detail"),
                        .rejected = json.at("kind") == "rejected",
                        .has_changed_symptom = json.contains("changed_symptom"),
                        .kernel = text_at(json, "kernel")};
  if (json.contains("slower_by")) difference.slower_by = json["slower_by"].get<double>();
  for (const std::size_t side : {kBaseline, kCandidate}) {
    const Json& tally = json.at(kSideNames.at(side));
    difference.tallies.at(side) = {tally.at("failed"), tally.at("rounds")};
  }
  if (json.contains("waiver")) {
    const Json& waiver = json["waiver"];
    difference.waiver = {json.at("id"), waiver.at("reason"), waiver.at("expires"), json.at("waived") != true};
  }
  return difference;
}

Json progress_json(const std::vector<GateRecord::Progress>& list) {
  Json json = Json::object();
  for (const auto& [name, done, of] : list) json[name] = {{"done", done}, {"of", of ? Json(*of) : Json()}};
  return json;
}

std::vector<GateRecord::Progress> parse_progress(const Json& json) {
  std::vector<GateRecord::Progress> list;
  for (const auto& [name, counts] : json.items()) {
    list.push_back({name, counts.at("done")});
    if (!counts.at("of").is_null()) list.back().of = counts["of"];
  }
  return list;
}

constexpr std::array<std::string_view, 4> kReplayNames{"fails", "passes", "known", "changed symptom"};

// Format 2 did not count the cases that were judged.
std::int64_t judged_in_format_2(const Summary& summary) {
  const bool only_compiles = std::ranges::none_of(summary.backends, [](const std::string& name) {
    return find_backend(name) == nullptr || backend_info(name).runs_kernels();
  });
  return std::min(summary.cases, only_compiles ? summary.compiled : summary.executions);
}

}  // namespace

Json finding_json(const Finding& finding) {
  Json json{{"id", finding.id},
            {"title", finding.title},
            {"kind", finding.kind_name()},
            {"backend", finding.backend},
            {"status", finding.known ? "known" : "new"},
            {"count", finding.count},
            {"dir", finding.dir.string()}};
  if (finding.blame) {
    json.update({{"blame", finding.blame->culprit},
                 {"stage", name_of(finding.blame->stage)},
                 {"evidence", finding.blame->evidence},
                 {"statements", finding.statements},
                 {"reduce_seconds", finding.reduce_seconds}});
  }
  if (finding.blame || finding.failure_rate < 1)
    json.update({{"flaky", finding.failure_rate < 1}, {"failure_rate", finding.failure_rate}});
  if (!finding.first_seen.empty()) json["first_seen"] = finding.first_seen;
  if (finding.limitation) json["limitation"] = true;
  if (!finding.upstream.empty()) json["upstream"] = finding.upstream;
  if (!finding.signature.empty()) json["signature"] = finding.signature;
  if (finding.is_raw) json["raw"] = true;
  if (finding.is_partly_reduced) json["partly_reduced"] = true;
  if (finding.withheld) json["withheld"] = true;
  if (!finding.cases.empty()) json["cases"] = finding.cases;
  if (!finding.former_ids.empty()) json["former_ids"] = finding.former_ids;
  if (finding.difference) add_difference(json, *finding.difference);
  return json;
}

Finding parse_finding(const Json& json) {
  Finding finding{.id = json.at("id"),
                  .title = text_at(json, "title"),
                  .backend = text_at(json, "backend"),
                  .known = text_at(json, "status") == "known",
                  .count = json.value("count", std::int64_t{1}),
                  .dir = text_at(json, "dir"),
                  .statements = json.value("statements", 0),
                  .failure_rate = json.value("failure_rate", 1.0),
                  .reduce_seconds = json.value("reduce_seconds", 0.0),
                  .limitation = json.value("limitation", false),
                  .upstream = text_at(json, "upstream"),
                  .signature = text_at(json, "signature"),
                  .is_raw = json.contains("raw"),
                  .is_partly_reduced = json.contains("partly_reduced"),
                  .withheld = json.contains("withheld")};
  if (json.contains("kind") && json["kind"] != "rejected" && json["kind"] != "slower")
    finding.kind = parse_failure_kind(text_at(json, "kind"));
  if (json.contains("evidence"))
    finding.blame = {text_at(json, "blame"), text_at(json, "evidence"),
                     parse_name<Blame::Stage>(kStageNames, json.value("stage", "unknown"), "a stage")};
  read_if_there(json, "cases", finding.cases);
  read_if_there(json, "former_ids", finding.former_ids);
  if (json.contains("change")) finding.difference = parse_difference(json);
  return finding;
}

Json counts_json(const Summary& summary) {
  Json json{{"skips", summary.skips},
            {"skip_reasons", summary.skip_reasons},
            {"facts_not_checked", summary.facts_not_checked},
            {"obstacles", summary.obstacles}};
  for (const auto& [name, count] : kSummaryCounts) json[name] = summary.*count;
  for (const auto& [name, counts] : summary.by_backend)
    json["by_backend"][name] = {{"judged", counts.judged}, {"skipped", counts.skipped}};
  return json;
}

void read_counts(const Json& json, Summary& summary) {
  for (const auto& [name, count] : kSummaryCounts) read_if_there(json, name, summary.*count);
  read_if_there(json, "skips", summary.skips);
  summary.skip_reasons = json.value("skip_reasons", summary.skips);
  read_if_there(json, "facts_not_checked", summary.facts_not_checked);
  read_if_there(json, "obstacles", summary.obstacles);
  const Json by_backend = json.value("by_backend", Json::object());
  for (const auto& [name, counts] : by_backend.items())
    summary.by_backend[name] = {counts.at("judged"), counts.at("skipped")};
  if (!json.contains("judged")) summary.judged = judged_in_format_2(summary);
}

std::string setup_text(const StoredCampaign& campaign) {
  const Setup& setup = campaign.setup;
  const Summary& summary = campaign.summary;
  // Its keys are sorted.
  nlohmann::json json{{"seed", summary.seed},
                      {"guided", setup.guided},
                      {"generator", setup.generator},
                      {"profile", setup.profile},
                      {"input_sets", setup.input_sets},
                      {"target", {{"name", setup.target}, {"missing", setup.missing}, {"avoid", setup.avoided}}},
                      {"triton", summary.triton},
                      {"fingerprint", setup.fingerprint},
                      {"backends", summary.backends},
                      {"device", summary.device}};
  if (!summary.simulated.empty()) json["simulated"] = summary.simulated;
  if (!setup.source.empty()) json["source"] = setup.source;
  if (setup.command != CommandName::Fuzz) json["command"] = name_of(setup.command);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void read_setup(const Json& json, StoredCampaign& campaign) {
  Setup& setup = campaign.setup;
  setup = {.command = parse_name<CommandName>(kCommandNames, json.value("command", "fuzz"), "a command"),
           .fingerprint = text_at(json, "fingerprint"),
           .profile = text_at(json, "profile"),
           .guided = json.value("guided", false),
           .generator = json.value("generator", 0),
           .input_sets = json.value("input_sets", std::size_t{0}),
           .source = text_at(json, "source")};
  const Json target = json.value("target", Json(""));  // a sweep of format 2 has only its name
  setup.target = target.is_object() ? target.at("name") : target;
  read_if_there(target, "missing", setup.missing);
  read_if_there(target, "avoid", setup.avoided);
  read_if_there(json, "seed", campaign.summary.seed);
  read_if_there(json, "backends", campaign.summary.backends);
  campaign.summary.triton = text_at(json, "triton");
  campaign.summary.device = text_at(json, "device");
  campaign.summary.simulated = text_at(json, "simulated");
}

Json gate_record_json(const GateRecord& gate) {
  Json json;
  for (const std::size_t n : {kBaseline, kCandidate}) {
    const GateRecord::Side& side = gate.sides.at(n);
    json[kSideNames.at(n)] = {
        {"python", side.python},           {"triton", side.triton}, {"fingerprint", side.fingerprint},
        {"environment", side.environment}, {"skips", side.skips},   {"compile_seconds", side.compile_seconds}};
  }
  json.update({{"bundle", gate.bundle.empty() ? Json() : Json(gate.bundle)},
               {"suites", progress_json(gate.suites)},
               {"compared", progress_json(gate.compared)},
               {"kernels", gate.kernels},
               {"kernels_that_differ", gate.kernels_differ},
               {"untested", gate.untested},
               {"unused_waivers", gate.unused_waivers},
               {"notices", Json::array()},
               {"fail_on", Json::array()},
               {"slower_by", gate.slower_by},
               {"own_kernels", Json::array()},
               {"exposures", Json::array()}});
  for (const OwnLaunch& launch : gate.own_launches) json["own_kernels"].push_back(own_launch_json(launch));
  for (const auto& [id, title, is_in_baseline] : gate.exposures)
    json["exposures"].push_back({{"id", id}, {"title", title}, {"in_baseline", is_in_baseline}});
  for (const auto& [topic, subject, text] : gate.notices)
    json["notices"].push_back({{"topic", name_of(topic)}, {"subject", subject}, {"text", text}});
  for (const Topic topic : gate.fail_on) json["fail_on"].push_back(name_of(topic));
  return json;
}

GateRecord parse_gate_record(const Json& json) {
  GateRecord gate;
  for (const std::size_t n : {kBaseline, kCandidate}) {
    const Json& side = member(json, std::string(kSideNames.at(n)));
    gate.sides.at(n) = {side.at("python"),      side.at("triton"), side.at("fingerprint"),
                        side.at("environment"), side.at("skips"),  side.at("compile_seconds")};
  }
  gate.bundle = text_at(json, "bundle");
  gate.suites = parse_progress(member(json, "suites"));
  gate.compared = parse_progress(member(json, "compared"));
  gate.kernels = json.at("kernels");
  gate.kernels_differ = json.at("kernels_that_differ");
  json.at("untested").get_to(gate.untested);
  json.at("unused_waivers").get_to(gate.unused_waivers);
  const auto topic_of = [](const Json& name) {
    return parse_name<Topic>(kTopicNames, as_text(name, "a topic"), "a topic");
  };
  for (const Json& notice : list_member(json, "notices"))
    gate.notices.push_back({topic_of(notice.at("topic")), notice.at("subject"), notice.at("text")});
  for (const Json& name : list_member(json, "fail_on")) gate.fail_on.push_back(topic_of(name));
  read_if_there(json, "slower_by", gate.slower_by);
  for (const Json& each : list_member(json, "own_kernels")) gate.own_launches.push_back(parse_own_launch(each));
  for (const Json& each : list_member(json, "exposures"))
    gate.exposures.push_back({each.at("id"), each.at("title"), each.at("in_baseline")});
  return gate;
}

Json details_json(const StoredCampaign& campaign) {
  const Summary& summary = campaign.summary;
  Json json = counts_json(summary);
  json.update({{"identity", campaign.identity},
               {"shards", campaign.shards},
               {"shard_count", campaign.shard_count},
               {"resumed", campaign.resumed},
               {"renewed", campaign.renewed},
               {"clock_shift", campaign.clock_shift},
               {"night", campaign.night},
               {"device", summary.device},
               {"fixed", summary.fixed},
               {"samples", Json::array()}});
  std::map<std::string, std::string_view> replays;
  for (const auto& [id, replay] : campaign.replays) replays[id] = kReplayNames.at(static_cast<std::size_t>(replay));
  json["replays"] = replays;
  if (summary.corpus) json["corpus"] = *summary.corpus;
  if (campaign.gate) json["gate"] = gate_record_json(*campaign.gate);
  for (const Checkpoint& at : campaign.samples)
    json["samples"].push_back({at.seconds, at.cases, at.executions, at.findings});
  return json;
}

void read_details(const Json& json, StoredCampaign& campaign) {
  Summary& summary = campaign.summary;
  read_counts(json, summary);
  json.at("identity").get_to(campaign.identity);
  json.at("shards").get_to(campaign.shards);
  json.at("shard_count").get_to(campaign.shard_count);
  json.at("renewed").get_to(campaign.renewed);
  read_if_there(json, "resumed", campaign.resumed);
  read_if_there(json, "clock_shift", campaign.clock_shift);
  read_if_there(json, "night", campaign.night);
  json.at("device").get_to(summary.device);
  json.at("fixed").get_to(summary.fixed);
  for (const auto& [id, replay] : json.at("replays").items()) {
    // Format 2 has whether it passed.
    campaign.replays[id] = replay.is_boolean() ? (replay == true ? Replay::Passes : Replay::Fails)
                                               : parse_name<Replay>(kReplayNames, as_text(replay, id), "a replay");
  }
  if (json.contains("corpus")) summary.corpus = json["corpus"].get<std::int64_t>();
  if (json.contains("gate")) campaign.gate = parse_gate_record(json["gate"]);
  for (const Json& at : json.at("samples")) campaign.samples.push_back({at.at(0), at.at(1), at.at(2), at.at(3)});
  if (campaign.shards.empty() || campaign.shard_count == 0) throw BadInput("a campaign has no shard");
}

}  // namespace tridiff
