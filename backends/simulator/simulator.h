// Runs PTX on the CPU, and reports what a GPU shows only by luck. It knows nothing of Triton. docs/simulator.md.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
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

// One allocation of global memory.
struct Region {
  struct Part {
    std::size_t start;
    std::size_t end;
  };

  static constexpr std::size_t kPageBytes = 1 << 16;

  Bits address;  // a multiple of 1,024, and below 2^48
  std::span<char> bytes;
  // In rising order. An access to the rest of the region takes place, as on a GPU, and is reported as stray.
  std::vector<Part> buffers = {{0, bytes.size()}};
  // If set, it is called with the number of a page before that is read or written, from any thread.
  std::function<void(std::size_t page, bool writes)> open_page = {};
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
  std::vector<Word> only_clusters = {};  // by number, with the first axis counting fastest; empty for all
  bool runs_backward = false;            // the last cluster and the last warp start first
  bool finds_races = true;
  // The launch goes on after a race in global memory. An access outside every region is stray, and does nothing.
  bool is_lenient = false;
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

// What makes the accesses of a warp. All but the first two are asynchronous.
enum class Unit : std::uint8_t {
  Threads,
  Fenced,  // makes no accesses: it has the threads' time at which a proxy fence showed their writes to the async proxy
  Copy,
  BulkRead,
  BulkWrite,
  Wgmma,
  TensorLoad,
  TensorStore,
  TensorCore,  // these two belong to no warp
  BulkLoad,
};

// Two accesses that nothing orders.
struct Race {
  std::string place = {};          // "shared memory", "global memory" or "tensor memory"
  Unit awaited = Unit::Threads;    // the asynchronous unit that a wait would have to complete, if there is one
  bool needs_wait = false;         // for an asynchronous unit, or a fence for one
  bool lacks_own_wait = false;     // and a barrier would not do, since the later warp has not waited either
  bool is_between_blocks = false;  // of one cluster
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
  std::string text = {};  // unless it finished: what happened, and where
  Race race = {};         // if one ended it
  // Each describes the first such event, and is empty if there was none. All but the first may well be harmless.
  std::string stray_access = {};
  std::string uninitialized_shared = {};
  std::string uninitialized_register = {};
  std::string competing_stores = {};
  std::vector<std::string> global_races = {};  // of a lenient launch: the first few, each between other source lines
  bool clusters_may_race = false;              // one of its races is between two, or it had too many to watch for more
  std::optional<Word> cluster = {};            // that ended the launch, or else that made the stray access
  Word source_line = 0;                        // by .loc, of the instruction that ended the launch; 0 if there is none
  std::vector<Print> prints = {};              // the first `most_prints`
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
