// Runs a user's script, and turns its launches into cases. docs/capture.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/core/toolchain.h"
#include "harness/capture/assess.h"
#include "harness/capture/script.h"
#include "kernel/targets/target.h"

namespace tridiff {

struct CaptureSettings {
  ScriptCommand script;
  std::filesystem::path out;
  std::uint64_t most_cases = 1000;
  Arch arch = {};  // for which the front end makes the TTIR
  std::size_t jobs = 1;
};

struct Captured {
  struct Launch {
    std::filesystem::path file;
    bool is_new = true;  // or else the folder had this launch already, and that file stays
    Assessment assessment = {};
  };

  std::string ending;  // of the script: "exit status 0" or "signal SIGABRT"
  std::vector<Launch> launches;
  std::vector<std::string> left_out;  // "kernel: reason"
};

// Throws CannotTest.
Captured capture(const Toolchain& toolchain, const CaptureSettings& settings);

}  // namespace tridiff
