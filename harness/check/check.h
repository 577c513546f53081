// `check`: are the kernels of a script compiled right? docs/check.md.
#pragma once

#include "harness/capture/script.h"
#include "harness/check/session.h"
#include "harness/run/run.h"
#include "reports/store/conclusion.h"

namespace tridiff {

struct CheckSettings {
  TestbedSettings testbed;  // an `arch`, or the backend cuda-sim, asks for the simulator
  ScriptCommand script = {};
  double seconds = 1;  // for the model, in each launch
  std::vector<std::string> known = {};
  std::filesystem::path out = "tridiff-out/check";
  bool share_captured = false;  // the findings may hold the user's code and data
  bool reduces = true;          // Triton's faults, into `out`
  Console console = {};
};

struct CheckResults {
  std::string ending;               // of the script, as from run_script()
  std::string simulated_arch = {};  // empty on a device
  std::vector<LaunchRecord> launches = {};
  std::vector<Finding> findings = {};  // the faults of the compiler and the interpreter, reduced
  bool are_anonymous = true;

  Conclusion conclusion() const;
};

// The architecture that the script's kernels are simulated for; empty if they run on the GPU. Throws BadInput.
std::string simulated_arch(const TestbedSettings& settings);

CheckResults check_script(const CheckSettings& settings);

}  // namespace tridiff
