// Compiling work into a bundle.
#pragma once

#include "harness/gate/bundle.h"

namespace tridiff {

struct PackSettings {
  std::filesystem::path out;
  double seconds = std::numeric_limits<double>::infinity();
  // Called after each case, by one thread at a time. Once it returns false, no more cases start.
  std::function<bool(std::int64_t cases)> go_on = [](std::int64_t) { return true; };
};

struct Packed {
  std::map<Suite, std::int64_t> cases;
  std::int64_t invalid = 0;
  std::vector<std::int64_t> crashes;  // and hangs of the compiler, by testbed
};

// The testbeds have cuda-compile alone. Throws CannotTest.
Packed pack_bundle(const std::vector<const Testbed*>& testbeds, const WorkSettings& work, const PackSettings& settings);

}  // namespace tridiff
