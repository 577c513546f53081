// `bisect`: which release, wheel or commit broke a case or a script, or fixed it?
#pragma once

#include "harness/bisect/subject.h"
#include "harness/pipeline/pipeline.h"

namespace tridiff {

struct BisectSettings {
  TestbedSettings testbed;  // its toolchain is what the build of a commit installs into
  std::string subject = {};
  std::string good = {};
  std::string bad = {};
  // With neither of these two, `good` and `bad` are releases.
  std::string wheels = {};
  std::string repository = {};
  std::string build = {};  // for bash, in the repository
  std::string llvm_repository = {};
  std::string llvm_build = {};
  std::uint64_t slower_by = 10;  // percent
  std::string out = "tridiff-out/bisect";
  Console console = {};
};

struct Culprit {
  Boundary boundary;
  std::string subject = {};  // of the last suspect, if that is a commit
};

struct BisectResults {
  bool is_fix = false;  // the bad one is the older
  std::vector<BisectStep> steps = {};
  Culprit culprit = {};
  bool only_moves_llvm = false;
  std::optional<Culprit> in_llvm = {};
};

// What it has tested stays in `out` until it ends, so that the same command goes on after an interruption. Throws
// BadInput, or CannotTest if the two ends are not as they are said to be.
BisectResults bisect(const BisectSettings& settings);

}  // namespace tridiff
