// Toolchains that are named by a pip requirement, and are kept in the user's cache.
#pragma once

#include "backends/core/toolchain.h"

namespace tridiff {

// ~/.cache/tridiff, or the same below XDG_CACHE_HOME. Empty if the user has neither.
std::filesystem::path user_cache();

// Whether it names a package, a wheel or a URL, and not a program.
bool is_requirement(const std::string& name);

// The Python for a toolchain's name, which may be empty for the default. A requirement is installed, the first time, in
// an environment that has the default Python's other packages. Throws CannotTest with pip's reason, or BadInput.
std::string python_for(const Installation& installation, const std::string& name);

struct CachedToolchain {
  std::string requirement;  // empty if its installation did not finish
  std::filesystem::path folder;
};
std::vector<CachedToolchain> cached_toolchains();

// The versions of Triton that pip could install here. Throws CannotTest.
std::vector<std::string> published_releases(const Installation& installation);

}  // namespace tridiff
