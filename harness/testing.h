// For tests that need real Triton: the one in the checkout's .venv, or in TRIDIFF_TEST_PYTHON.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "harness/execute/testbed.h"

namespace tridiff {

inline TestbedSettings test_settings(std::vector<std::string> backends) {
  const char* const python = std::getenv("TRIDIFF_TEST_PYTHON");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  return {.installation = Installation::of_this_executable(),
          .toolchain = python != nullptr ? python : TRIDIFF_SOURCE_DIR "/.venv/bin/python",
          .backends = std::move(backends),
          .jobs = 2};
}

// The interpreter and cuda-compile, started once for all tests.
inline const Testbed& host_testbed() {
  static const Testbed kTestbed(test_settings({"cuda-compile", "interpreter"}));
  return kTestbed;
}

}  // namespace tridiff
