// Strict reading of tridiff's JSON files. Include it from .cc files only: the library is heavy.
#pragma once

#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace tridiff {

using Json = nlohmann::ordered_json;

// On one line, or indented. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json, int indent = -1);

// Parses a file of tridiff's whose "format" is `kind` and whose "version" is at most `version`.
// These functions all throw BadInput.
Json parse_versioned(std::string_view text, std::string_view kind, int version);

// Checks that it is an object with no other keys, so that a misspelt one is not ignored.
void expect_keys(const Json& object, std::string_view what, std::initializer_list<std::string_view> keys);

const Json& member(const Json& object, const std::string& key);
// An absent list is empty.
const Json& list_member(const Json& object, const std::string& key);
// Empty if it is absent or null.
std::string text_at(const Json& object, const char* key);
const std::string& as_text(const Json& json, std::string_view what);
std::int64_t as_integer(const Json& json, std::string_view what);
bool as_flag(const Json& json, std::string_view what);

}  // namespace tridiff
