#include "backends/core/named_toolchain.h"

#include <algorithm>
#include <cstdlib>
#include <regex>

#include "support/channel.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRequirementFile = "requirement.txt";  // workers/environments.py writes it last

fs::path folder_in(const char* variable) {
  const char* const value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing here sets it
  return value != nullptr ? value : "";
}

fs::path cache_folder() {
  if (user_cache().empty()) throw CannotTest("there is no cache for toolchains; set HOME or XDG_CACHE_HOME");
  return fs::absolute(user_cache()) / "toolchains";
}

// A git URL may take hours to build, so there is no time limit.
Json ask_pip(const Installation& installation, std::vector<std::string> arguments, std::string_view what) {
  arguments.insert(arguments.begin(), {installation.default_python(), installation.worker("environments.py")});
  Process process({std::move(arguments)});
  const std::optional<Message> reply = receive_message(process.channel());
  process.stop();
  if (!reply) throw CannotTest("cannot {}: {}", what, trim(process.take_output()));
  return Json::parse(reply->header);
}

// A URL may have a password.
std::string without_password(const std::string& requirement) {
  return std::regex_replace(requirement, std::regex("://[^/@]*@"), "://");
}

}  // namespace

fs::path user_cache() {
  if (const fs::path caches = folder_in("XDG_CACHE_HOME"); !caches.empty()) return caches / "tridiff";
  const fs::path home = folder_in("HOME");
  return home.empty() ? home : home / ".cache" / "tridiff";
}

bool is_requirement(const std::string& name) {
  static const std::regex kRequirement(
      R"(^(triton$|git\+|https?://|[A-Za-z][\w.-]*(\[[\w,-]*\])? *([=~!]=|[<>@]))|\.whl$)");
  return name.size() < 4096 && std::regex_search(name, kRequirement) &&
         (name.ends_with(".whl") || find_program(name).empty() || fs::is_directory(name));
}

std::string python_for(const Installation& installation, const std::string& name) {
  if (name.empty()) return installation.default_python();
  if (!is_requirement(name)) return name;
  const bool is_file = name.ends_with(".whl") && name.find("://") == std::string::npos;
  if (is_file && !fs::is_regular_file(name)) throw BadInput("there is no wheel {}", name);
  const std::string requirement = is_file ? fs::absolute(name).string() : name;
  const std::string shown = without_password(requirement);
  // A wheel that is built again keeps its name.
  const std::string identity =
      fmt::format("{}\n{}\n{}", requirement, fs::absolute(find_program(installation.default_python())).string(),
                  is_file ? fs::last_write_time(name).time_since_epoch().count() : 0);
  const std::string words = std::regex_replace(fs::path(shown).filename().string(), std::regex("[^A-Za-z0-9.]+"), "-");
  const fs::path folder = cache_folder() / fmt::format("{:.40}-{:.8}", words, stable_hash(identity));
  if (!fs::exists(folder / kRequirementFile)) {
    fmt::print(stderr, "Installing {} into {}.\n", shown, folder.string());
    make_folders(folder.parent_path());
    ask_pip(installation, {"install", folder, requirement, shown}, "install " + shown);
  }
  return folder / "bin" / "python";
}

std::vector<CachedToolchain> cached_toolchains() {
  std::vector<CachedToolchain> all;
  if (!fs::exists(cache_folder())) return all;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache_folder())) {
    const fs::path marker = entry.path() / kRequirementFile;
    if (entry.is_directory()) all.push_back({fs::exists(marker) ? read_file(marker, 1 << 16) : "", entry});
  }
  std::ranges::sort(all, {}, &CachedToolchain::folder);
  return all;
}

std::vector<std::string> published_releases(const Installation& installation) {
  return ask_pip(installation, {"versions"}, "list the releases of Triton").at("versions");
}

}  // namespace tridiff
