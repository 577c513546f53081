// Modules of Triton's IR as input: .ttir and .ttgir files, and the reproducers that Triton prints when it crashes.
#pragma once

#include <filesystem>

#include "harness/execute/testbed.h"
#include "harness/triage/probe.h"

namespace tridiff {

// By its extension.
bool is_module_file(const std::filesystem::path& path);

// Throws BadInput.
std::string load_module(const std::filesystem::path& path);

// A module has no inputs, so it is only compiled. Nothing if that works. The record's files have the module, and its
// finding has a blame. While `stop` is false, the module is reduced first. Throws BadInput if Triton cannot read it.
std::optional<FailureRecord> try_module(const Testbed& testbed, const std::string& name, const std::string& module,
                                        const std::function<bool()>& stop);

}  // namespace tridiff
