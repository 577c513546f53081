// Runs a user's script once on a toolchain, away from the terminal and with empty caches.
#pragma once

#include "harness/scripts/recorder.h"

namespace tridiff {

struct UserScript {
  std::vector<std::string> arguments;  // for Python

  // "train.py" or "-m pytest". Its further arguments may be secret.
  std::string name() const;
};

struct ScriptRunSettings {
  // Unless it is set, the script's launches are left alone. Otherwise it is the architecture that is simulated, or
  // empty for the GPU.
  std::optional<std::string> checks_on = {};
  RecorderSettings recorder = {};
  double seconds = 1800;
  std::function<bool()> interrupted = [] { return false; };
};

struct ScriptRun {
  std::string ending;  // "exit status 0", or that it did not end in time
  std::string log;
  std::set<std::string> failed_tests;  // by pytest's names
  std::vector<RecordedLaunch> launches;

  bool passed() const { return ending == "exit status 0"; }
  // By SIGKILL or SIGTERM, as the shell reports them. That says nothing about Triton.
  bool was_killed() const { return ending == "exit status 137" || ending == "exit status 143"; }
};

// Throws CannotTest.
ScriptRun run_user_script(const Toolchain& toolchain, const UserScript& script, const ScriptRunSettings& settings);

}  // namespace tridiff
