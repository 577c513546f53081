// tridiff toolchains
#include "backends/core/named_toolchain.h"
#include "harness/cli/commands.h"
#include "reports/formats/printable.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

ExitStatus list_toolchains(bool clears, bool as_json) {
  const std::vector<CachedToolchain> all = cached_toolchains();
  Json json = Json::array();
  std::string text;
  for (const auto& [requirement, folder] : all) {
    if (clears) std::filesystem::remove_all(folder);
    json.push_back({{"requirement", requirement}, {"folder", folder.string()}});
    text += fmt::format("{}\n  {}\n", requirement.empty() ? "(not finished)" : requirement, folder.string());
  }
  text += fmt::format(fmt::runtime(clears ? "Removed {}.\n" : "The cache has {}.\n"),
                      counted(std::ssize(all), "toolchain"));
  print(as_json ? json_text({{"toolchains", json}}) + "\n" : printable(text));
  return ExitStatus::Pass;
}

}  // namespace

Action toolchains_command(Arguments arguments) {
  const auto flags = std::make_shared<std::pair<bool, bool>>();
  arguments.flag("--clear", flags->first, "Remove them all");
  arguments.json(flags->second);
  return [=] { return list_toolchains(flags->first, flags->second); };
}

}  // namespace tridiff
