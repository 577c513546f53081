// The case file: JSON with a format version, one statement a line, and its inputs in full.
// docs/case-format.md describes it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "kernel/program/case.h"

namespace tridiff {

inline constexpr int kCaseFormat = 3;
inline constexpr std::size_t kMaxCaseFileBytes = std::size_t{64} << 20;

std::string case_text(const Case& c);

// Returns a verified case, or throws BadInput.
Case parse_case(std::string_view text);

// As above; errors name the file.
Case load_case(const std::filesystem::path& path);
void save_case(const Case& c, const std::filesystem::path& path);

// A buffer's elements as hex words separated by spaces, and back.
std::string words_text(DType type, const std::vector<Bits>& words);
std::vector<Bits> parse_words(std::string_view text);

}  // namespace tridiff
