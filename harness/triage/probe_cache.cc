#include "harness/triage/probe_cache.h"

#include <algorithm>

#include "backends/core/named_toolchain.h"
#include "reports/store/campaign.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostCacheBytes = 1 << 22;
constexpr std::array<std::string_view, 3> kWords{"shows", "passes", "other"};

}  // namespace

std::filesystem::path default_probe_cache() { return user_cache().empty() ? "" : user_cache() / "probes"; }

// The file's first line is its day. After that day all is probed again, since a flaky case may have passed by luck.
ProbeCache::ProbeCache(const Testbed& testbed) : file_(testbed.probe_cache()), day_(utc_now().substr(0, 10)) {
  if (file_.empty()) return;
  // A script that stands in for Python can change the compiler, and leave the fingerprint as it is.
  const Toolchain& toolchain = testbed.toolchain();
  std::error_code ignored;
  const auto edited = std::filesystem::last_write_time(toolchain.python, ignored).time_since_epoch().count();
  platform_ = fmt::format("{} {} {} {} {} {}", this_build(), toolchain.fingerprint, toolchain.python, edited,
                          testbed.arch().name(), testbed.device_text());
  try {
    const std::string text = read_file(file_, kMostCacheBytes);
    if (!text.starts_with(day_)) return;
    for (const std::string_view line : split(text, "\n")) {
      const std::vector<std::string_view> words = split(line, " ");
      const auto* const word = words.size() == 2 ? std::ranges::find(kWords, words[1]) : kWords.end();
      if (word != kWords.end()) results_.emplace(words[0], static_cast<Probed>(word - kWords.begin()));
    }
  } catch (const BadInput&) {
    return;
  }
}

std::string ProbeCache::key(const Backend& backend, std::string_view probe) const {
  return stable_hash(fmt::format("{} {} {}", platform_, backend.name(), probe));
}

std::optional<Probed> ProbeCache::find(const Backend& backend, std::string_view probe) {
  const std::scoped_lock lock(mutex_);
  const auto found = results_.find(key(backend, probe));
  return found == results_.end() ? std::nullopt : std::optional(found->second);
}

void ProbeCache::add(const Backend& backend, std::string_view probe, Probed result) {
  if (file_.empty()) return;
  const std::scoped_lock lock(mutex_);
  results_[key(backend, probe)] = result;
  changed_ = true;
}

void ProbeCache::save() const {
  if (!changed_) return;
  std::string text = day_ + "\n";
  for (const auto& [name, result] : results_)
    text += fmt::format("{} {}\n", name, kWords.at(static_cast<std::size_t>(result)));
  std::error_code ignored;
  std::filesystem::create_directories(file_.parent_path(), ignored);
  try {
    write_file(file_, text);
  } catch (const CannotTest&) {
    return;
  }
}

}  // namespace tridiff
