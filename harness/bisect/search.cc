#include "harness/bisect/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tridiff {

Boundary find_boundary(const std::vector<std::string>& names, BisectStep::Result of_newest,
                       const std::function<BisectStep::Result(const std::string&)>& test) {
  std::ptrdiff_t before = 0;
  std::ptrdiff_t after = std::ssize(names) - 1;
  std::vector<std::ptrdiff_t> open(names.size() - 2);
  std::iota(open.begin(), open.end(), 1);
  // Commits that do not build come in runs, so each skip in a row moves the next try further from the middle.
  for (double skips = 0; !open.empty();) {
    const double share = std::fmod(0.5 + 0.618 * skips, 1);
    const auto tried = open.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(open.size()));
    const BisectStep::Result result = test(names[static_cast<std::size_t>(*tried)]);
    skips = result == BisectStep::Result::Skipped ? skips + 1 : 0;
    if (result == BisectStep::Result::Skipped) {
      open.erase(tried);
    } else if (result == of_newest) {
      after = *tried;
      open.erase(tried, open.end());
    } else {
      before = *tried;
      open.erase(open.begin(), tried + 1);
    }
  }
  return {names[static_cast<std::size_t>(before)], {names.begin() + before + 1, names.begin() + after + 1}};
}

}  // namespace tridiff
