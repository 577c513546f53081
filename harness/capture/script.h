// Runs a user's script with tridiff's hooks in its Python.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "backends/core/toolchain.h"

namespace tridiff {

// With these Inductor tries every configuration, keeps each kernel's source, and launches through Triton.
inline constexpr std::array<std::pair<const char*, const char*>, 3> kInductorSettings{
    {{"TORCHINDUCTOR_FORCE_DISABLE_CACHES", "1"},
     {"TORCHINDUCTOR_COMPILE_THREADS", "1"},
     {"TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER", "0"}}};

struct ScriptCommand {
  std::vector<std::string> arguments;       // for Python
  std::vector<std::string> variables = {};  // NAME=VALUE
  bool keeps_stdout = true;                 // or else the script's goes to stderr
};

// Throws BadInput unless they start with a script or with -m.
void check_script_arguments(const std::vector<std::string>& arguments);

// Whether the machine has a GPU or an NPU of any maker.
bool has_accelerator();

// Unlike a worker, the script shares our terminal, and Ctrl-C reaches it. Returns how it ended: "exit status 0" or
// "signal SIGABRT". Throws CannotTest.
std::string run_script(const Installation& installation, const std::string& python, const ScriptCommand& command);

}  // namespace tridiff
