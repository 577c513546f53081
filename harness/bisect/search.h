// Finds the point in a row of toolchains at which a test changes its result.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tridiff {

struct BisectStep {
  enum class Result : std::uint8_t { Good, Bad, Skipped };
  static constexpr std::array<std::string_view, 3> kResultNames{"good", "bad", "skipped"};

  std::string name;  // of a release, a wheel or a commit
  Result result = Result::Skipped;
  std::string detail = {};
};

inline std::string_view name_of(BisectStep::Result result) {
  return BisectStep::kResultNames.at(static_cast<std::size_t>(result));
}

struct Boundary {
  std::string before;  // the last that is like the oldest
  // The first that is like the newest, after all those that had to be skipped and may be the first too.
  std::vector<std::string> suspects;
};

// `names` are from the oldest to the newest, and those two are known to differ. `test` is never asked about them.
Boundary find_boundary(const std::vector<std::string>& names, BisectStep::Result of_newest,
                       const std::function<BisectStep::Result(const std::string&)>& test);

}  // namespace tridiff
