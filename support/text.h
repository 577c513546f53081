// Small helpers for text.
#pragma once

#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace tridiff {

// The non-empty pieces between any of `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

std::string_view trim(std::string_view text);

// "1 case", "2 cases".
std::string counted(std::int64_t count, std::string_view noun);

// Puts `prefix` before every line that is not empty.
std::string indent(std::string_view text, std::string_view prefix);

// All of `text` as a number, or BadInput. `base` is for integers.
template <typename Number, typename... Base>
Number parse_number(std::string_view text, Base... base) {
  Number value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value, base...);
  if (error != std::errc() || end != last) throw BadInput("'{:.40}' is not a number that fits here", text);
  return value;
}

// A hash that is the same on every machine and in every release, as 16 hex digits.
std::string stable_hash(std::string_view text);

}  // namespace tridiff
