// What today's probes of known issues showed, so that another run on the same toolchain and device starts at once.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "harness/execute/testbed.h"

namespace tridiff {

// Below XDG_CACHE_HOME, else ~/.cache. Empty if neither is set.
std::filesystem::path default_probe_cache();

// What a known issue's case did. It is `Other` if it was skipped, or failed in a way that is not the issue's.
enum class Probed : std::uint8_t { Shows, Passes, Other };

// It remembers nothing if the testbed has no cache, or the file cannot be read or written. Threads may share one.
class ProbeCache {
 public:
  explicit ProbeCache(const Testbed& testbed);

  // `probe` is a text that changes whenever the probe does.
  std::optional<Probed> find(const Backend& backend, std::string_view probe);
  void add(const Backend& backend, std::string_view probe, Probed result);
  void save() const;

 private:
  std::string key(const Backend& backend, std::string_view probe) const;

  std::filesystem::path file_;
  std::string day_;
  std::string platform_;
  std::mutex mutex_;
  std::map<std::string, Probed> results_;
  bool changed_ = false;
};

}  // namespace tridiff
