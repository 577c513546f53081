// What a gate says of a kernel's code.
#pragma once

#include <string_view>

#include "reports/store/own_launch.h"
#include "support/channel.h"

namespace tridiff {

// The kinds of instruction in the PTX whose loss usually costs speed.
std::set<std::string> notable_instructions(std::string_view ptx);

// `kernel` is a description as ScriptKernel reads it, from a script that was told to compare.
CodeFacts code_facts(const Message& kernel);

}  // namespace tridiff
