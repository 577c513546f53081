// What the Python module runs cases on: workers that stay between its calls.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/triage/probe.h"

namespace tridiff {

struct RunFailure {
  std::string backend;
  std::string kind;
  std::string explanation;
  std::optional<std::string> known = {};  // the issue that accounts for it
};

struct RunSkip {
  std::string backend;
  std::string reason;
};

struct RunResult {
  // The memory that a launch left.
  struct Image {
    std::string backend;
    std::size_t set;
    std::string bytes;
  };

  Case c;
  std::vector<std::string> backends;
  std::vector<RunFailure> failures = {};
  std::vector<RunSkip> skips = {};
  std::vector<Image> images = {};
  bool is_judged = false;

  bool passed() const { return failures.empty() && is_judged; }
  // By buffer. Throws BadInput unless the backend ran that input set to its end.
  std::vector<std::vector<Bits>> memory(std::string_view backend, std::size_t set) const;
};

// Any number of threads may use one at once.
class Runner {
 public:
  Runner(const TestbedSettings& settings, std::vector<KnownIssue> issues)
      : testbed_(settings), known_(testbed_, std::move(issues)) {}

  std::vector<std::string> backends() const { return testbed_.backend_names(); }
  RunResult run(const Case& c);
  // The calls of run() that are under way throw Cancelled.
  void cancel() const { testbed_.set_cancelled(true); }

 private:
  Testbed testbed_;
  LazyIssues known_;
};

}  // namespace tridiff
