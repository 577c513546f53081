// A waiver file: the regressions that its owner accepts. docs/gate.md describes it.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tridiff {

struct Finding;

inline constexpr int kWaiverFormat = 1;

struct Waiver {
  std::string id;  // of a regression
  std::string reason;
  std::string expires = {};  // the last day on which it holds, as 2027-03-31; empty for never
  bool expired = false;
  // Each of these narrows it.
  std::string kernel = {};
  std::string arch = {};
  std::optional<std::int64_t> slower_by = {};  // the largest percentage

  // `target` is the gate's architecture.
  bool covers(const Finding& finding, std::string_view target) const;
  bool operator==(const Waiver&) const = default;
};

// The entry for a waiver file that covers this finding of a gate and as little else as can be, on one line.
std::string waiver_entry(const Finding& finding, std::string_view target);

// Throws BadInput.
std::vector<Waiver> load_waivers(const std::filesystem::path& path, std::chrono::sys_days today);

}  // namespace tridiff
