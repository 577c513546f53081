// What a bisection tests on each toolchain: a case, or a script.
#pragma once

#include <memory>

#include "harness/bisect/search.h"
#include "harness/execute/testbed.h"
#include "harness/scripts/run.h"

namespace tridiff {

// How the subject fails on the bad toolchain. A toolchain on which it fails in another way is skipped.
struct Symptom {
  std::string kind = {};     // empty until the subject has failed
  bool is_slowdown = false;  // of the kernel that `kind` names
  std::string backend = {};
  std::size_t launches = 1;  // that it takes to see it, as in Repeats
  std::size_t compiles = 1;

  // For a failure of that kind, which an empty symptom takes on.
  BisectStep step_for(const std::string& failure, const std::string& detail);
};

struct BisectSubject {
  // Throws BadInput.
  BisectSubject(const std::string& named, ScriptRunSettings settings);

  // The step has no name yet. A failure sets an empty symptom.
  BisectStep test(const TestbedSettings& machine, Symptom& symptom) const;
  ScriptRun run_script(const TestbedSettings& machine) const;

  std::string path;
  std::optional<Case> c;           // or else it is a script
  std::vector<std::string> sides;  // of a finding: the implementations that it is about
  std::string digest;              // of its contents
  ScriptRunSettings how;
  std::vector<RecordedLaunch> good_launches;  // a script's on the good toolchain, to time the others beside
};

}  // namespace tridiff
