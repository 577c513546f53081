#include "reports/formats/markdown.h"

#include <algorithm>
#include <cctype>

#include "reports/formats/printable.h"
#include "support/text.h"

namespace tridiff {
namespace {

// A run of backticks longer than any in the text, which can therefore not end it.
std::string fence_for(std::string_view text, std::size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

}  // namespace

std::string code_block(std::string_view language, std::string_view text) {
  return fmt::format("{0}{1}\n{2}\n{0}\n", fence_for(text, 3), language, printable(trim(text)));
}

std::string code_span(std::string_view text) {
  return fmt::format("{0} {1} {0}", fence_for(text, 1),
                     printable(fmt::format("{}", fmt::join(split(text, "\n"), " "))));
}

std::string plain_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (std::string_view("\\`*_[]<>&#|~$").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c == '\n' ? ' ' : c;
  }
  return escaped;
}

std::string fit_comment(const std::string& text, std::string_view page) {
  constexpr std::size_t kMostBytes = 60'000;
  if (text.size() <= kMostBytes) return text;
  return fmt::format("{}\n\nThe rest is in `{}`.\n", text.substr(0, text.rfind("\n\n", kMostBytes)), page);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return c < 0x80 &&
           (std::isalnum(c) != 0 || std::string_view("/._-+").find(static_cast<char>(c)) != std::string_view::npos);
  };
  const auto is_quotable = [](char c) { return c >= ' ' && c <= '~' && c != '\''; };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  if (std::ranges::all_of(text, is_quotable)) return fmt::format("'{}'", text);
  std::string word = "$'";
  for (const char c : text)
    word += is_quotable(c) && c != '\\' ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  return word + "'";
}

std::string shell_path(const std::filesystem::path& path) {
  return shell_word(path.string().starts_with('-') ? "./" + path.string() : path.string());
}

}  // namespace tridiff
