// Runs PTX on the CPU, and reports what a GPU shows only by luck. It knows nothing of Triton. docs/simulator.md.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernel/numbers/dtype.h"
#include "support/error.h"

namespace tridiff::ptx {

using Word = std::uint32_t;
using Dimensions = std::array<Word, 3>;

// The simulator does not know what this PTX does, or it is past a limit. The text names the instruction or the limit,
// and is the same for many kernels.
struct Refusal : Error {
  using Error::Error;
};

// The lowest address that a Region may have. The module's own variables lie below it.
inline constexpr Bits kFirstGlobalAddress = Bits{1} << 32;

// One allocation of global memory.
struct Region {
  struct Part {
    std::size_t start;
    std::size_t end;
  };

  Bits address;  // a multiple of 1,024
  std::span<char> bytes;
  // In rising order. An access to the rest of the region takes place, as on a GPU, and is reported as stray.
  std::vector<Part> buffers = {{0, bytes.size()}};
};

struct Launch {
  Dimensions grid{1, 1, 1};  // in blocks
  Dimensions cluster{1, 1, 1};
  Word threads = 32;  // of a block
  Word shared_bytes = 0;
  std::vector<std::string> arguments = {};  // the bytes of each; any beyond the parameter's size are ignored
  std::vector<Region> memory = {};
  // What was never written holds a fixed pattern of random bits. These flip every bit of it.
  bool flips_shared = false;     // and tensor memory
  bool flips_registers = false;  // and local memory
  // Threads that hold copies of a value may have rounded it differently, and then store it to one place in shared
  // memory with one instruction. The last of these competing stores wins, or with this the first.
  bool first_store_wins = false;
  // A step is one instruction of one warp. Those that move or multiply whole tiles count as several.
  std::int64_t most_steps = 200'000'000;
  std::size_t most_prints = 0;
  std::size_t host_threads = 1;
  const std::atomic<bool>* cancelled = nullptr;  // once it is set, run() throws Cancelled
};

// The reasons why a GPU may give other bits than the simulator, although both are right.
enum Freedom : std::uint8_t {
  kApproximation = 1,   // an instruction that is only within a bound of the exact result
  kContraction = 2,     // a multiplication and an addition that ptxas may fuse
  kOpenOrder = 4,       // atomics whose order can show, or competing stores
  kPublishedCores = 8,  // tensor cores that were not measured, and follow published parameters
};

// One thread's call of vprintf.
struct Print {
  Dimensions block;
  Word thread;
  Word statement;  // the same for each execution of one call
  std::string format;
  std::vector<Bits> arguments;  // a float as the bits of a double, and a string as its address
};

struct Result {
  enum class End : std::uint8_t {
    Finished,
    AssertionFailed,
    IllegalAddress,
    MisalignedAddress,
    IllegalInstruction,
    Race,
    Deadlock,
    OutOfSteps,
  };

  End end = End::Finished;
  std::string text = {};         // unless it finished: what happened, and where
  std::string race_place = {};   // "shared memory", "global memory" or "tensor memory"
  bool race_needs_wait = false;  // for an asynchronous unit, or a fence for one
  // Each describes the first such event, and is empty if there was none. All but the first may well be harmless.
  std::string stray_access = {};
  std::string uninitialized_shared = {};
  std::string uninitialized_register = {};
  std::string competing_stores = {};
  Word source_line = 0;            // by .loc, of the instruction that ended the launch; 0 if there is none
  std::vector<Print> prints = {};  // the first `most_prints`
  unsigned freedoms = 0;
  std::int64_t steps = 0;
};

struct Program;

// A decoded module and one of its entries. Any number of threads may launch it at once.
class Kernel {
 public:
  // Throws Refusal.
  Kernel(std::string text, std::string_view entry);

  // 90 for .target sm_90a.
  int capability() const;
  // Of the variables that the module declares with a size.
  Word static_shared_bytes() const;
  // Changes the launch's memory. Throws Refusal or Cancelled.
  Result run(const Launch& launch) const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace tridiff::ptx
