#include "backends/core/other_gpus.h"

#include <fstream>
#include <map>

#include "support/text.h"

namespace tridiff {
namespace {

std::string first_word(const std::filesystem::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

}  // namespace

std::vector<std::string> untested_gpus(const std::filesystem::path& pci_devices) {
  std::map<std::string_view, int> counts;
  std::error_code ignored;
  for (const auto& device : std::filesystem::directory_iterator(pci_devices, ignored)) {
    const std::string vendor = first_word(device.path() / "vendor");
    if (vendor != "0x1002" && vendor != "0x8086") continue;
    const std::string pci_class = first_word(device.path() / "class");
    const bool is_display = pci_class.starts_with("0x03");
    // AMD's Instinct GPUs are listed as processing accelerators.
    if (vendor == "0x1002" && (is_display || pci_class.starts_with("0x12"))) ++counts["AMD"];
    if (vendor == "0x8086" && is_display) ++counts["Intel"];
  }
  std::vector<std::string> sentences;
  sentences.reserve(counts.size());
  for (const auto& [maker, count] : counts) {
    sentences.push_back(fmt::format("This machine has {}, which tridiff does not test: it has no backend for {}.",
                                    counted(count, fmt::format("{} GPU", maker)), maker));
  }
  return sentences;
}

}  // namespace tridiff
