// The GPUs of this machine that no backend can test.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tridiff {

// A sentence on the machine's AMD GPUs and one on its Intel GPUs, if it has any.
std::vector<std::string> untested_gpus(const std::filesystem::path& pci_devices = "/sys/bus/pci/devices");

}  // namespace tridiff
