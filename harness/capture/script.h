// Runs a user's script with tridiff's hooks in its Python.
#pragma once

#include <string>
#include <vector>

#include "backends/core/toolchain.h"

namespace tridiff {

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
