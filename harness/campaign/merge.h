// Joining results folders.
#pragma once

#include <filesystem>
#include <vector>

#include "harness/pipeline/pipeline.h"
#include "reports/store/conclusion.h"

namespace tridiff {

struct MergeSettings {
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path out;
  // For grouping the shards' failures as one run would, and for replaying earlier findings. Only its
  // installation, toolchain and jobs count.
  TestbedSettings testbed = {};
  Console console = {};
};

// Of each input's latest campaigns.
struct Merged {
  Summary summary;
  Conclusion conclusion;
};

// Adds the inputs' campaigns to `out`, each once, with the shards of one campaign as one. Throws BadInput or
// CannotTest.
Merged merge_results(const MergeSettings& settings);

}  // namespace tridiff
