// A waiver file: the regressions that its owner accepts. docs/gate.md describes it.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace tridiff {

inline constexpr int kWaiverFormat = 1;

struct Waiver {
  std::string id;  // of a regression
  std::string reason;
  std::string expires = {};  // the last day on which it holds, as 2027-03-31; empty for never
  bool expired = false;

  bool operator==(const Waiver&) const = default;
};

// Throws BadInput.
std::vector<Waiver> load_waivers(const std::filesystem::path& path, std::chrono::sys_days today);

}  // namespace tridiff
