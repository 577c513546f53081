// The list of backends. A new one is a folder beside this file that defines a BackendInfo, and a line here.
#include <algorithm>
#include <array>
#include <vector>

#include "backends/core/backend_info.h"
#include "support/error.h"

namespace tridiff {

std::span<const BackendInfo* const> all_backends() {
// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming): it declares a global constant
#define TRIDIFF_BACKEND(name)      \
  [] {                             \
    extern const BackendInfo name; \
    return &name;                  \
  }()
  static const std::array kBackends{
      TRIDIFF_BACKEND(kCudaBackend),           //
      TRIDIFF_BACKEND(kCudaJitBackend),        //
      TRIDIFF_BACKEND(kCudaSimBackend),        //
      TRIDIFF_BACKEND(kCudaCompileBackend),    //
      TRIDIFF_BACKEND(kAscendBackend),         //
      TRIDIFF_BACKEND(kAscendCompileBackend),  //
      TRIDIFF_BACKEND(kAscendCpuBackend),      //
      TRIDIFF_BACKEND(kInterpreterBackend),    //
  };
#undef TRIDIFF_BACKEND
  // NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
  return kBackends;
}

std::vector<std::string_view> all_backend_names() {
  std::vector<std::string_view> names;
  for (const BackendInfo* info : all_backends()) names.push_back(info->name);
  return names;
}

const BackendInfo* find_backend(std::string_view name) {
  const auto found = std::ranges::find(all_backends(), name, &BackendInfo::name);
  return found == all_backends().end() ? nullptr : *found;
}

const BackendInfo& backend_info(std::string_view name) {
  if (const BackendInfo* const info = find_backend(name)) return *info;
  throw BadInput("unknown backend '{:.40}'; the backends are {}", name, fmt::join(all_backend_names(), ", "));
}

std::string implementation_of(std::string_view backend) {
  const BackendInfo* const info = find_backend(backend);
  return std::string(info != nullptr ? info->implementation : backend);
}

bool is_interpreter(std::string_view backend) {
  const BackendInfo* const info = find_backend(backend);
  return info != nullptr && info->interprets();
}

}  // namespace tridiff
