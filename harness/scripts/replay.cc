#include "harness/scripts/replay.h"

#include <algorithm>

#include "harness/scripts/bits.h"
#include "harness/scripts/timing.h"
#include "support/json.h"

namespace tridiff {
namespace {

// Throws CannotTest with the script's error.
Message ask(Script& script, const Json& request) {
  Message reply = script.ask({json_text(request)});
  if (const std::string error = text_at(Json::parse(reply.header), "error"); !error.empty())
    throw CannotTest("launching it again failed: {:.200}", error);
  return reply;
}

BitsChange bits_in(const Message& reply, const ScriptLaunch& launch) {
  const Json json = Json::parse(reply.header);
  BitsTally tally(launch);
  std::string_view rest = reply.payload;
  for (const Json& piece : json.at("pieces")) {
    const std::size_t size = piece.at(1);
    if (size > rest.size() / 2) throw CannotTest("the script's answer is cut short");
    tally.add(piece.at(0), {rest.substr(0, size), rest.substr(size, size)});
    rest.remove_prefix(2 * size);
  }
  BitsChange change = tally.result();
  if (json.at("varies")) change.kind = BitsChange::Kind::Vary;
  return change;
}

}  // namespace

std::string pairing_key(const ScriptLaunch& launch) {
  std::string key;
  std::set<std::string_view> names;
  for (const Argument& argument : launch.arguments) {
    // A descriptor is followed by its sizes and strides, under its name.
    if (!names.insert(argument.name).second) continue;
    if (argument.allocation) {
      const auto first = std::ranges::find_if(launch.arguments, [&](const Argument& other) {
        return other.allocation && other.allocation->address == argument.allocation->address;
      });
      key += fmt::format("{}: {} of {} at {} in {}, {} modulo 16\n", argument.name, name_of(argument.type.dtype),
                         argument.layout, static_cast<std::int64_t>(argument.bits - first->bits), first->name,
                         argument.bits % 16);
    } else if (const Allocation* const target = launch.allocation_at(argument.bits)) {
      key += fmt::format("{}: byte {} of {}\n", argument.name, argument.bits - target->address, target->size);
    } else if (argument.type.pointer || (!is_float(argument.type.dtype) && argument.bits > 1)) {
      // Releases differ in whether they pass a 1 or a bool.
      key += fmt::format("{} = {}\n", argument.name, argument.bits);
    }
  }
  return key;
}

Described on_tensors_of(const ScriptLaunch& launch, const Described& candidate, const Described& baseline) {
  const Json theirs = Json::parse(candidate.launch);
  const Json params = Json::parse(baseline.kernel).at("params");
  Json moved = Json::parse(baseline.launch);
  for (std::size_t i = 0; i < params.size(); ++i) {
    Json& argument = moved.at("arguments").at(i);
    const auto found = std::ranges::find(launch.arguments, text_at(argument, "name"), &Argument::name);
    if (found == launch.arguments.end()) continue;
    if (argument.contains("allocation")) {
      argument["allocation"] =
          theirs.at("arguments").at(static_cast<std::size_t>(found - launch.arguments.begin())).at("allocation");
      argument["bits"] = found->bits;
    } else if (!found->allocation && launch.allocation_at(found->bits) != nullptr) {
      argument["bits"] = found->bits;
    } else if (!found->type.pointer && is_float(found->type.dtype)) {
      // Releases differ in the type that they give a float.
      argument["bits"] = encode(parse_dtype(text_at(params[i], "type")), decode(found->type.dtype, found->bits));
    }
  }
  moved["other_allocations"] = theirs.at("other_allocations");
  return {baseline.kernel, json_text(moved)};
}

Replayed replay_sides(const BySide<Described>& sides, const ScriptLaunch& candidate, Script& script,
                      std::optional<double> slower_by) {
  Json launches = Json::array();
  for (const auto& [kernel, launch] : sides) {
    Json& both = launches.emplace_back(Json::parse(kernel));
    both.update(Json::parse(launch));
  }
  Replayed found;
  try {
    found.bits = bits_in(ask(script, {{"status", "compare"}, {"launches", launches}}), candidate);
    const auto measure = [&](int rounds) -> std::vector<Round> {
      return Json::parse(ask(script, {{"status", "time"}, {"rounds", rounds}}).header).at("seconds");
    };
    if (slower_by) found.timing = time_sides(measure, *slower_by);
  } catch (const CannotTest& error) {
    found.timing = {Timing::Speed::CouldNotTell, error.what()};
  }
  return found;
}

}  // namespace tridiff
