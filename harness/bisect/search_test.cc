#include "harness/bisect/search.h"

#include <gmock/gmock.h>

#include <set>

#include "kernel/properties.h"

namespace tridiff {
namespace {

using Result = BisectStep::Result;

std::vector<std::string> numbers(int count) {
  std::vector<std::string> names;
  names.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) names.push_back(std::to_string(i));
  return names;
}

TEST(Bisect, TheSuspectsAreTheChangeAndTheSkipsNextToIt) {
  expect_property(200, [] {
    const int count = *rc::gen::inRange(2, 60);
    const int change = *rc::gen::inRange(1, count);
    std::set<int> skipped = *rc::gen::container<std::set<int>>(rc::gen::inRange(0, 400));
    skipped.erase(0);
    skipped.erase(count - 1);
    std::set<int> asked{0, count - 1};
    const Boundary found = find_boundary(numbers(count), Result::Bad, [&](const std::string& name) {
      const int number = std::stoi(name);
      RC_ASSERT(asked.insert(number).second);
      return skipped.contains(number) ? Result::Skipped : number >= change ? Result::Bad : Result::Good;
    });
    int before = change - 1;
    int after = change;
    while (skipped.contains(before)) --before;
    while (skipped.contains(after)) ++after;
    RC_ASSERT(found.before == std::to_string(before));
    RC_ASSERT(found.suspects.back() == std::to_string(after));
    RC_ASSERT(std::ssize(found.suspects) == after - before);
  });
}

TEST(Bisect, AFixAmongAThousandCommitsTakesTenTries) {
  int tries = 0;
  const Boundary found = find_boundary(numbers(1000), Result::Good, [&](const std::string& name) {
    ++tries;
    return std::stoi(name) >= 337 ? Result::Good : Result::Bad;
  });
  EXPECT_THAT(found.suspects, testing::ElementsAre("337"));
  EXPECT_LE(tries, 10);
}

}  // namespace
}  // namespace tridiff
