#include "harness/cli/settings_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cstdlib>

#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostBytes = 1 << 20;

std::string as_typed(const toml::node& node, const Setting& setting) {
  if (const auto* const number = node.as_integer()) return std::to_string(number->get());
  if (const auto* const number = node.as_floating_point()) return fmt::to_string(number->get());
  if (const auto* const flag = node.as_boolean()) return fmt::to_string(flag->get());
  const auto* const text = node.as_string();
  if (text == nullptr || text->get().empty() || text->get().find('\0') != std::string::npos)
    throw BadInput("{}: {} takes some text, a number, true or false", setting.place, setting.option);
  // A shell would have done this, and nobody wants a folder named "~".
  const char* const home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): no thread has started
  return home != nullptr && text->get().starts_with("~/") ? home + text->get().substr(1) : text->get();
}

Setting setting_of(const std::filesystem::path& path, std::string_view command, std::string_view key,
                   const toml::node& node) {
  Setting setting{
      std::string(command), std::string(key), {}, fmt::format("{}, line {}", path.string(), node.source().begin.line)};
  std::ranges::replace(setting.option, '_', '-');
  if (const auto* const list = node.as_array()) {
    for (const toml::node& item : *list) setting.values.push_back(as_typed(item, setting));
    if (list->empty()) throw BadInput("{}: the list {} is empty; leave it out", setting.place, key);
  } else {
    setting.values.push_back(as_typed(node, setting));
  }
  return setting;
}

}  // namespace

std::vector<Setting> read_settings(const std::filesystem::path& path) {
  toml::table file;
  try {
    file = toml::parse(read_file(path, kMostBytes));
  } catch (const toml::parse_error& error) {
    throw BadInput("{}, line {}: {}", path.string(), error.source().begin.line, error.description());
  }
  std::vector<Setting> settings;
  for (const auto& [name, node] : file) {
    if (const auto* const table = node.as_table()) {
      for (const auto& [key, value] : *table) settings.push_back(setting_of(path, name, key, value));
    } else {
      settings.push_back(setting_of(path, {}, name, node));
    }
  }
  std::ranges::stable_partition(settings, [](const Setting& setting) { return !setting.command.empty(); });
  return settings;
}

}  // namespace tridiff
