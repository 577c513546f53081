#include "reports/store/own_launch.h"

#include <algorithm>
#include <cmath>

#include "support/json.h"
#include "support/lists.h"

namespace tridiff {
namespace {

Json side_json(const OwnLaunch& launch, std::size_t n) {
  const std::optional<OwnLaunch::Side>& side = launch.sides.at(n);
  if (!side) return {};
  Json json{{"verdict", side->verdict},
            {"judged_share", side->judged_share},
            {"count", side->count},
            {"seconds", launch.timing.is_measured() ? Json(launch.timing.seconds.at(n)) : Json()}};
  if (const std::optional<CodeFacts>& code = side->code) {
    json.update({{"code", code->digest},
                 {"registers", code->registers},
                 {"spills", code->spilled_bytes},
                 {"shared_memory", code->shared_bytes},
                 {"instructions", code->instructions}});
  }
  return json;
}

}  // namespace

double Timing::significant_ratio() const {
  return is_measured() && std::abs(ratio - 1) * seconds[kBaseline] < kLeastDifference ? 1 : ratio;
}

bool OwnLaunch::has_same_code() const {
  const auto& [before, now] = sides;
  return before && now && before->code && now->code && before->code->digest == now->code->digest;
}

std::vector<std::string> OwnLaunch::instructions_only_on(std::size_t side) const {
  const std::optional<Side>& own = sides.at(side);
  const std::optional<Side>& other = sides.at(1 - side);
  std::vector<std::string> only;
  if (own && other && own->code && other->code)
    std::ranges::set_difference(own->code->instructions, other->code->instructions, std::back_inserter(only));
  return only;
}

Json own_launch_json(const OwnLaunch& launch) {
  const Timing& timing = launch.timing;
  return {{"kernel", launch.kernel},
          {"script", launch.script},
          {"test", launch.test.empty() ? Json() : Json(launch.test)},
          {"shapes", launch.shapes},
          {"change", launch.change ? Json(name_of(*launch.change)) : Json()},
          {"baseline", side_json(launch, kBaseline)},
          {"candidate", side_json(launch, kCandidate)},
          {"bits", BitsChange::kNames.at(static_cast<std::size_t>(launch.bits.kind))},
          {"largest_change", launch.bits.largest},
          {"speed", Timing::kNames.at(static_cast<std::size_t>(timing.speed))},
          {"speed_remark", timing.why_not},
          {"time_ratio", timing.is_measured() ? Json(timing.ratio) : Json()},
          {"time_ratio_interval", timing.is_measured() ? Json{timing.low, timing.high} : Json()},
          {"lost", launch.instructions_only_on(kBaseline)},
          {"gained", launch.instructions_only_on(kCandidate)},
          {"exposed_to", launch.exposed_to}};
}

OwnLaunch parse_own_launch(const Json& json) {
  OwnLaunch launch{
      .script = json.at("script"),
      .kernel = json.at("kernel"),
      .test = text_at(json, "test"),
      .shapes = json.at("shapes"),
      .bits = {parse_name<BitsChange::Kind>(BitsChange::kNames, text_at(json, "bits"), "bits"),
               json.at("largest_change")},
      .timing = {parse_name<Timing::Speed>(Timing::kNames, text_at(json, "speed"), "a speed"), json.at("speed_remark")},
      .exposed_to = json.at("exposed_to")};
  if (!json.at("change").is_null())
    launch.change = parse_name<Change>(kChangeNames, text_at(json, "change"), "a change");
  if (const Json& interval = json.at("time_ratio_interval"); !interval.is_null()) {
    launch.timing.ratio = json.at("time_ratio");
    launch.timing.low = interval.at(0);
    launch.timing.high = interval.at(1);
  }
  for (const std::size_t n : {kBaseline, kCandidate}) {
    const Json& given = json.at(kSideNames.at(n));
    if (given.is_null()) continue;
    OwnLaunch::Side side{given.at("verdict"), given.at("judged_share"), given.at("count")};
    if (given.contains("code"))
      side.code = {given.at("code"), given.at("registers"), given.at("spills"), given.at("shared_memory"),
                   given.at("instructions")};
    if (launch.timing.is_measured()) launch.timing.seconds.at(n) = given.at("seconds");
    launch.sides.at(n) = std::move(side);
  }
  return launch;
}

}  // namespace tridiff
