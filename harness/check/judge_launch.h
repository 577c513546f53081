// Judges one launch of a script, and makes it.
#pragma once

#include <map>

#include "harness/check/paged_memory.h"
#include "harness/check/verdict.h"

namespace tridiff {

// The script's process, which waits while its launch is judged.
class Script {
 public:
  virtual ~Script() = default;
  // False if the memory cannot be read, as after a fault of the GPU.
  virtual bool read(Bits address, std::span<char> bytes) = 0;
  virtual void write(Bits address, std::span<char> bytes) = 0;
  // Makes the launch, and waits for it. Returns the error of the GPU or the interpreter, if there is one.
  virtual std::string launch() = 0;
  // Any other request that tridiff_link.py serves.
  virtual Message ask(const Message& request) = 0;
};

// What an autotuner's trials have shown so far.
struct Trials {
  std::map<Bits, Bits> elements = {};  // by address: what those that the kernel updates in place held before the first
  std::string mistake = {};
};

struct JudgeSettings {
  enum class Runner : std::uint8_t { Simulator, Device, Interpreter };

  Runner runner = Runner::Simulator;  // that makes the script's results
  std::size_t jobs = 1;
  double seconds = 1;        // about how long the model may take
  bool needs_output = true;  // or else the launch is only timed, and the simulator may leave out programs
  bool is_trial = false;     // of an autotuner
  Trials* tuning = nullptr;  // for the trials of an autotuner, and for the launch that follows them
};

LaunchVerdict judge_launch(const ScriptLaunch& launch, Script& script, const JudgeSettings& settings);

// Only makes it, in the simulator. Returns why that went wrong, if it did.
std::string simulate_launch(const ScriptLaunch& launch, Script& script, std::size_t jobs);

}  // namespace tridiff
