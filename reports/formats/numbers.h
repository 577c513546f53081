// Counts and times as a report writes them.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tridiff {

// "1,234 cases".
inline std::string tallied(std::int64_t count, std::string_view noun = {}) {
  const std::string digits = fmt::format("{}", fmt::group_digits(static_cast<std::uint64_t>(count)));
  return noun.empty() ? digits : fmt::format("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

// "45 s", "12 min", "7.5 h".
inline std::string duration_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

// "2026-01-31 22:00 UTC", from a time as the store has it.
inline std::string time_text(std::string_view time) {
  constexpr std::string_view kForm = "2026-01-31T22:00:00Z";
  if (time.size() != kForm.size()) return std::string(time);
  return fmt::format("{} {} UTC", time.substr(0, 10), time.substr(11, 5));
}

}  // namespace tridiff
