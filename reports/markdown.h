// Text from a user or a compiler, so that it stays text in Markdown.
#pragma once

#include <string>
#include <string_view>

namespace tridiff {

std::string code_block(std::string_view language, std::string_view text);
// On one line.
std::string code_span(std::string_view text);

}  // namespace tridiff
