// Finding and loading the cases that the user names, which may be captured ones.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kernel/program/case.h"

namespace tridiff {

// The path itself, or the case.json in it if it is a folder.
std::filesystem::path case_file_in(const std::filesystem::path& path);

// The named files, and the cases below the named folders: a folder's case.json if it has one, and
// otherwise its .json files and the cases of its subfolders. Throws BadInput if one has no case.
std::vector<std::filesystem::path> find_cases(const std::vector<std::string>& paths);

inline constexpr const char* kTrustHelp = "Run the Python source that captured cases hold, with your rights";
inline constexpr const char* kRunsAsImported =
    "Without --trust-source, a captured kernel runs as it was imported, and not from its own source.";

// As load_case(), for a case that is to run: with its own source if `trust`. Refuses one that has no other.
Case load_runnable_case(const std::filesystem::path& path, bool trust);

// The same, and also refuses a case with undefined behaviour.
Case load_defined_case(const std::filesystem::path& path, bool trust = false);

inline constexpr const char* kShareHelp = "Let the results hold the source, file names and tensors of captured kernels";

// What the results call a captured case, in place of the name of its file.
std::string private_name(const Case& c);

}  // namespace tridiff
