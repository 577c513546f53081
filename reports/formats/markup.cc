#include "reports/formats/markup.h"

#include <fmt/args.h>

#include <algorithm>

#include "reports/formats/printable.h"

namespace tridiff {

Markup::Markup(std::string_view text) {
  const bool plain = std::ranges::all_of(text, [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; });
  for (const char c : plain ? std::string(text) : printable(text)) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      source_ += c;
    } else {
      source_ += fmt::format("&#{};", static_cast<int>(c));
    }
    // XML has no way to write U+FFFE and U+FFFF.
    if (!plain && (source_.ends_with("\xEF\xBF\xBE") || source_.ends_with("\xEF\xBF\xBF")))
      source_.replace(source_.size() - 3, 3, "?");
  }
}

Markup Markup::fill(Literal form, std::span<const Markup> parts) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Markup& part : parts) arguments.push_back(std::cref(part.source_));
  Markup filled;
  filled.source_ = fmt::vformat(form.text, arguments);
  return filled;
}

}  // namespace tridiff
