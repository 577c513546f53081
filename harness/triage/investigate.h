// Triage of one failure: repeat it, reduce it, name its cause, blame it, and write its folder.
#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include "harness/triage/match.h"

namespace tridiff {

class Investigation {
 public:
  // `folder` exists, and its case.json always holds the best case so far.
  Investigation(const Testbed& testbed, Backend& backend, FailingCase failing, std::filesystem::path folder,
                std::size_t threads);

  // Repeats the failure to measure its rate. False for a crash, fault or hang that does not happen
  // again in a fresh worker; any other failure is kept, however rare.
  bool confirm();
  // Reduces until nothing helps or `stop` says so, and never into a statement that a `known` cause
  // matches. Only the normal form may lead into one of the `others`; then the two are one cause.
  void reduce(std::span<const Cause> known, std::span<const Cause> others, const std::function<bool()>& stop);
  const Cause& cause() const { return cause_; }
  // The statements of the candidates that it took or kept away from. No other has a bearing on the result.
  const std::set<Traits>& footprint() const { return footprint_; }
  // Blames it, and writes everything into `folder`, which may be another one by now.
  Finding conclude(const std::filesystem::path& folder);

 private:
  std::optional<Failure> recurs(const Case& c, const std::vector<Expectation>& expected, TimeLimit time_limit) const;

  const Testbed& testbed_;
  Backend& backend_;
  FailingCase failing_;
  Case original_;
  std::filesystem::path folder_;
  std::size_t threads_;
  Cause cause_;
  std::mutex mutex_;  // for footprint_
  std::set<Traits> footprint_;
  double rate_ = 1;
  std::size_t launches_ = 1;  // that it takes to see it
  std::size_t compiles_ = 1;
  double reduce_seconds_ = 0;
};

}  // namespace tridiff
