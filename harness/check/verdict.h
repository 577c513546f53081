// What `check` says of a launch.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "harness/capture/assess.h"

namespace tridiff {

struct LaunchVerdict {
  // From the best to the worst.
  enum class Kind : std::uint8_t { Right, NotJudged, Interpreter, Kernel, Compiler };
  static constexpr std::array<std::string_view, 5> kNames{"right", "not-judged", "interpreter", "kernel", "compiler"};

  Kind kind = Kind::NotJudged;
  std::string reason = {};  // sentences
  // The share of the programs that were judged, times the share of their output that could be checked.
  double judged_share = 0;
  Precision precision = {};
  std::vector<std::string> notes = {};  // sentences on what is allowed, and may surprise
  bool has_failed_for_unknown_cause = false;
  bool has_raised = false;       // Triton refused the launch, or the kernel's source
  bool can_be_replayed = false;  // a GPU has made it, and it was seen to stay within the allocations that tridiff knows

  // For Triton's faults, to be reduced: the failing program as a case, or the IR that crashes the compiler.
  std::shared_ptr<const Case> failing_case = {};
  std::string failing_module = {};

  std::string_view name() const { return kNames.at(static_cast<std::size_t>(kind)); }
  bool fails() const { return kind >= Kind::Interpreter || has_failed_for_unknown_cause; }
  bool can_be_reduced() const { return failing_case || !failing_module.empty(); }
  bool is_worse_than(const LaunchVerdict& other) const {
    return std::pair(fails(), kind) > std::pair(other.fails(), other.kind);
  }
};

}  // namespace tridiff
