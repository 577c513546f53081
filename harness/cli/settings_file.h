// tridiff.toml, which holds options that a user would otherwise type every time. docs/commands.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tridiff {

struct Setting {
  std::string command;              // empty if it is for every command that has the option
  std::string option;               // the long name, without its dashes
  std::vector<std::string> values;  // as they would be typed
  std::string place;                // "tridiff.toml, line 3"
};

// Those for a named command come first. Throws BadInput.
std::vector<Setting> read_settings(const std::filesystem::path& path);

}  // namespace tridiff
