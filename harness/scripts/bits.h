// Compares what the two sides' code writes, given the same inputs.
#pragma once

#include "harness/check/judge_launch.h"
#include "reports/store/own_launch.h"

namespace tridiff {

// Takes pieces of the launch's memory, as each side has left them.
class BitsTally {
 public:
  explicit BitsTally(const ScriptLaunch& launch) : launch_(launch) {}

  // The address is that of an element.
  void add(Bits address, BySide<std::string_view> bytes);
  BitsChange result() const;

 private:
  struct Largest {
    double difference = 0;
    double magnitude = 0;
    bool has_lost_finite = false;  // an element is finite on one side only
  };

  const ScriptLaunch& launch_;
  bool has_changed_ = false;
  std::map<const Argument*, Largest> tensors_;
};

// Simulates both on the script's memory, which stays as it is. Of a launch that would take much over `seconds`, both
// run the same sample of the programs.
BitsChange simulate_sides(BySide<const ScriptLaunch*> launches, Script& script, std::size_t jobs, double seconds);

}  // namespace tridiff
