#include "oracles/failure.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace tridiff {
namespace {

constexpr std::array<std::string_view, 8> kNames{"wrong-result", "compile-crash",  "fault",        "hang",
                                                 "stray-write",  "overflow-check", "atomic-order", "race"};

}  // namespace

std::string_view name_of(FailureKind kind) { return kNames.at(static_cast<std::size_t>(kind)); }

FailureKind parse_failure_kind(std::string_view name) {
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw BadInput("unknown kind '{}'; the kinds are {}", name, fmt::join(kNames, ", "));
  return static_cast<FailureKind>(found - kNames.begin());
}

}  // namespace tridiff
