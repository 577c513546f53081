// Replaying stored cases.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/trial.h"

namespace tridiff {

// The path itself, or the case.json in it if it is a folder.
std::filesystem::path case_file_in(const std::filesystem::path& path);

// The named files, and the cases below the named folders: a folder's case.json if it has one, and
// otherwise its .json files and the cases of its subfolders. Throws BadInput if one has no case.
std::vector<std::filesystem::path> find_cases(const std::vector<std::string>& paths);

// As load_case(), and also refuses a case with undefined behaviour.
Case load_defined_case(const std::filesystem::path& path);

// Runs all input sets on every backend. A crash, fault, hang or skip is tried again alone.
Verdict replay(const Rig& rig, const Case& c);

}  // namespace tridiff
