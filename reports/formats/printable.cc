#include "reports/formats/printable.h"

#include <algorithm>

#include "support/json.h"

namespace tridiff {

std::string printable(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  // Writing JSON replaces what is not UTF-8.
  std::string result = is_ascii ? std::string(text) : Json::parse(json_text(text)).get<std::string>();
  std::ranges::replace_if(
      result, [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7F; }, '?');
  return result;
}

}  // namespace tridiff
