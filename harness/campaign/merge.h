// Joining results folders. docs/campaigns.md.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "harness/execute/testbed.h"
#include "reports/store/finding.h"

namespace tridiff {

struct MergeSettings {
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path out;
  // For grouping the shards' failures as one run would, and for replaying earlier findings. Only its
  // installation, toolchain and jobs count.
  TestbedSettings testbed = {};
  std::function<bool()> interrupted = [] { return false; };
  std::function<void(std::string_view)> say = [](std::string_view) {};
};

struct Merged {
  Summary summary;          // the sum of each input's latest campaigns
  bool is_complete = true;  // those have all their shards, and have finished
};

// Adds the inputs' campaigns to `out`, each once, with the shards of one campaign as one. Throws BadInput or
// CannotTest.
Merged merge_results(const MergeSettings& settings);

}  // namespace tridiff
