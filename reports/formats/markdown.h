// Text from a user or a compiler, so that it stays text in Markdown and in a shell command.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tridiff {

std::string code_block(std::string_view language, std::string_view text);
// On one line.
std::string code_span(std::string_view text);
// On one line, as ordinary words.
std::string plain_text(std::string_view text);

// A comment on GitHub may have 65,536 characters. Longer Markdown is cut between two paragraphs, and names the page
// that has the rest.
std::string fit_comment(const std::string& text, std::string_view page);

// One word of printable ASCII that bash reads as exactly these bytes.
std::string shell_word(std::string_view text);
// The same, and no command takes it for an option.
std::string shell_path(const std::filesystem::path& path);

}  // namespace tridiff
