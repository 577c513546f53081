#include "support/json.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "support/error.h"

namespace tridiff {
namespace {

constexpr int kMaxDepth = 100;
constexpr std::size_t kMaxKeys = 1000;

// Refuses what the parser would take silently or slowly: repeated keys, and absurd nesting or width.
Json parse_strictly(std::string_view text) {
  std::vector<std::set<std::string>> keys(kMaxDepth + 2);  // by depth, of the object that is open there
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMaxDepth) throw BadInput("its JSON nests deeper than {}", kMaxDepth);
    const auto level = static_cast<std::size_t>(depth);
    if (event == Json::parse_event_t::object_start) keys[level + 1].clear();
    if (event != Json::parse_event_t::key) return false;
    if (!keys[level].insert(parsed.get<std::string>()).second) {
      throw BadInput("the key {:.60} is repeated", json_text(parsed));
    }
    if (keys[level].size() > kMaxKeys) throw BadInput("an object has more than {} keys", kMaxKeys);
    return false;
  };
  try {
    // The checking pass keeps nothing: with a callback, building a list of objects takes quadratic time.
    std::ignore = Json::parse(text, check);
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw BadInput("not complete and valid UTF-8 JSON:{:.200}", message.substr(message.find(']') + 1));
  }
}

}  // namespace

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_versioned(std::string_view text, std::string_view kind, int version) {
  Json json = parse_strictly(text);
  if (!json.is_object() || !json.contains("format") || json["format"] != kind) {
    throw BadInput(R"(not a file of this kind: it lacks "format": "{}")", kind);
  }
  const std::int64_t found = as_integer(member(json, "version"), "version");
  if (found > version) {
    throw BadInput("its format version is {}, and this tridiff reads up to {}; upgrade tridiff", found, version);
  }
  if (found < 1) throw BadInput("there is no format version {}", found);
  return json;
}

void expect_keys(const Json& object, std::string_view what, std::initializer_list<std::string_view> keys) {
  if (!object.is_object()) throw BadInput("{} must be an object", what);
  for (const auto& item : object.items()) {
    if (std::ranges::find(keys, item.key()) == keys.end())
      throw BadInput("{} has the unknown key \"{:.40}\"", what, item.key());
  }
}

const Json& member(const Json& object, const std::string& key) {
  if (!object.contains(key)) throw BadInput("\"{}\" is missing", key);
  return object[key];
}

const Json& list_member(const Json& object, const std::string& key) {
  static const Json kEmpty = Json::array();
  if (!object.contains(key)) return kEmpty;
  if (!object[key].is_array()) throw BadInput("\"{}\" must be a list", key);
  return object[key];
}

std::string text_at(const Json& object, const char* key) {
  return !object.contains(key) || object[key].is_null() ? "" : as_text(object[key], key);
}

const std::string& as_text(const Json& json, std::string_view what) {
  if (!json.is_string()) throw BadInput("{} must be a string, not {:.40}", what, json_text(json));
  return json.get_ref<const std::string&>();
}

std::int64_t as_integer(const Json& json, std::string_view what) {
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<std::int64_t>() < 0)) {
    throw BadInput("{} must be an integer, not {:.40}", what, json_text(json));
  }
  return json.get<std::int64_t>();
}

bool as_flag(const Json& json, std::string_view what) {
  if (!json.is_boolean()) throw BadInput("{} must be true or false, not {:.40}", what, json_text(json));
  return json.get<bool>();
}

}  // namespace tridiff
