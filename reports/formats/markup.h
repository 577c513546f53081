// HTML, SVG and XML in which text is escaped by construction: only a string literal can bring in a tag.
#pragma once

#include <fmt/format.h>

#include <array>
#include <concepts>
#include <span>
#include <string>
#include <string_view>

namespace tridiff {

class Markup {
 public:
  Markup() = default;
  // Text, for an element or a quoted attribute. What is not UTF-8, or is no character in XML, is replaced.
  Markup(std::string_view text);
  Markup(const std::string& text) : Markup(std::string_view(text)) {}
  Markup(const char* text) : Markup(std::string_view(text)) {}
  Markup(std::integral auto number) : source_(std::to_string(number)) {}

  Markup& operator+=(const Markup& more) {
    source_ += more.source_;
    return *this;
  }
  bool empty() const { return source_.empty(); }
  const std::string& source() const { return source_; }

  // Only a constant converts to it.
  struct Literal {
    consteval Literal(const char* constant) : text(constant) {}
    std::string_view text;
  };
  static Markup fill(Literal form, std::span<const Markup> parts);

 private:
  std::string source_;
};

// markup("<b title='{}'>{}</b>", title, name): each {} or {N} takes a part, which is text unless it is Markup.
template <typename... Parts>
Markup markup(Markup::Literal form, const Parts&... parts) {
  return Markup::fill(form, std::array<Markup, sizeof...(Parts)>{Markup(parts)...});
}

}  // namespace tridiff
