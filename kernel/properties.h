// For tests: RapidCheck inside GoogleTest, with a fixed seed.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdint>
#include <cstdlib>
#include <sstream>

namespace tridiff {

// Fails the running test unless the property holds in `runs` trials. RC_PARAMS, if set, decides instead.
template <typename Property>
void expect_property(int runs, const Property& property) {
  rc::detail::TestParams params = rc::detail::configuration().testParams;
  if (std::getenv("RC_PARAMS") == nullptr) {  // NOLINT(concurrency-mt-unsafe): nothing sets it
    params.seed = 1;
    params.maxSuccess = runs;
  }
  const rc::detail::TestResult result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), params);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << "seed " << params.seed << ": " << message.str();
}

// From 0 up to `bound`, evenly even in the first trials, where RapidCheck keeps numbers small.
inline std::size_t any_below(std::size_t bound) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, bound));
}

inline std::uint64_t any_bits() { return *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()); }

}  // namespace tridiff
