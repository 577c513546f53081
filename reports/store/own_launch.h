// A launch of one of the user's own kernels, as a gate compares it between its sides. docs/gate.md.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "reports/store/finding.h"

namespace tridiff {

// What a kernel was compiled to.
struct CodeFacts {
  std::string digest = {};  // of the machine code
  std::int64_t registers = 0;
  std::int64_t spilled_bytes = 0;  // of a thread
  std::int64_t shared_bytes = 0;
  std::set<std::string> instructions = {};  // the kinds that matter for speed, such as "wgmma"
};

// How the output of the candidate's code differs from that of the baseline's, on the same inputs.
struct BitsChange {
  // With Vary, the output of one side differs from run to run.
  enum class Kind : std::uint8_t { NotCompared, Same, Changed, Vary };
  static constexpr std::array<std::string_view, 4> kNames{"not-compared", "same", "changed", "vary"};

  Kind kind = Kind::NotCompared;
  double largest = 0;  // difference that was seen, as a share of the largest magnitude in its tensor
};

inline constexpr double kTimingConfidence = 0.999;
// In seconds. Two loads of the same machine code differ by up to this much, and some GPUs count in steps of 1.024 us.
inline constexpr double kLeastDifference = 1.5e-6;

struct Timing {
  enum class Speed : std::uint8_t { Untested, NoSlower, Slower, CouldNotTell };
  static constexpr std::array<std::string_view, 4> kNames{"untested", "no-slower", "slower", "could-not-tell"};

  Speed speed = Speed::Untested;
  std::string why_not = {};     // it could not be told
  BySide<double> seconds = {};  // the medians; 0 if it was not timed
  // The candidate's time over the baseline's: the median of the rounds, and its interval at kTimingConfidence.
  double ratio = 0;
  double low = 0;
  double high = 0;

  bool is_measured() const { return ratio != 0; }
  // It is 1 if the sides differ by less than a GPU can show.
  double significant_ratio() const;
};

struct OwnLaunch {
  struct Side {
    std::string verdict;  // as in `check`, or "raised"
    double judged_share = 0;
    std::int64_t count = 0;  // with its repeats
    std::optional<CodeFacts> code = {};
  };

  std::string script;
  std::string kernel;
  std::string test = {};                   // pytest's name for it, if one was running
  std::string shapes = {};                 // "4096x4096 fp16"
  BySide<std::optional<Side>> sides = {};  // nothing for a side that did not make this launch
  std::optional<Change> change = {};       // in whether it is right
  BitsChange bits = {};
  Timing timing = {};
  std::vector<std::string> exposed_to = {};  // the ids of known issues

  bool has_same_code() const;
  // The kinds of instruction that the code of this side has, and that of the other side lacks.
  std::vector<std::string> instructions_only_on(std::size_t side) const;
};

// A known issue of the candidate that is about some statement of the user's kernels.
struct Exposure {
  std::string id;
  std::string title;
  bool is_in_baseline = false;
};

nlohmann::ordered_json own_launch_json(const OwnLaunch& launch);
// Throws BadInput, or the JSON library's exceptions.
OwnLaunch parse_own_launch(const nlohmann::ordered_json& json);

}  // namespace tridiff
