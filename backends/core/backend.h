// A place to run cases: the interpreter, a device, or just the compiler.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/core/backend_info.h"
#include "backends/core/skip.h"
#include "backends/core/toolchain.h"
#include "kernel/program/case.h"
#include "kernel/targets/target.h"
#include "kernel/ttir/events.h"
#include "support/error.h"

namespace tridiff {

// What a compilation made, and what that took.
struct Code {
  std::string digest;          // the same for the same machine code
  double seconds = 0;          // of processor time
  std::int64_t shared = 0;     // bytes of shared memory
  std::int64_t spilled = 0;    // bytes of stack, for each thread
  std::int64_t registers = 0;  // likewise
};

// What a simulator knows of a launch beyond its result.
struct Simulation {
  // Other memory that the launch may leave: what it never initialized holds other bits, or another store wins.
  struct Variant {
    std::string image;
    std::string cause;  // a sentence
    bool is_race;
  };

  struct Race {
    std::string place = {};                           // such as "shared memory"
    ttir::AsyncUnit awaited = ttir::AsyncUnit::None;  // whose wait is missing, if the IR has a wait for it
    bool needs_wait = false;                          // for an asynchronous op, or a fence for one
    bool lacks_own_wait = false;   // and a barrier would not do, since the later warp has not waited either
    bool is_between_ctas = false;  // of one program
  };

  Race race = {};                 // if one ended it
  std::string stray_access = {};  // a sentence, if it touched memory between the buffers
  std::vector<Variant> variants = {};
  std::string caveat = {};  // a sentence on what the simulator assumed, if it did
  // A device must give the same bits: the launch used nothing approximate, and nothing whose order is open.
  bool is_determined = false;
  // If the outcome is a device's, the memory that the simulator left.
  std::string image = {};
};

struct Outcome {
  enum class Status : std::uint8_t {
    Ran,       // `image` is the memory afterwards
    Compiled,  // and nothing was to be launched
    Trapped,   // an assertion failed
    CompileCrash,
    CompileHang,
    Fault,
    Hang,
    Deadlock,  // a hang that a simulator has proved
    Race,      // the log has both accesses
    Skipped,   // `skip` says why
  };

  Status status;
  std::string log = {};
  std::string image = {};
  // In a job's first outcome: what the compiler did, if it finished. See workers/features.py.
  std::vector<std::string> features = {};
  std::optional<Code> code = {};  // likewise
  Skip skip = {};
  std::shared_ptr<const Simulation> simulation = {};  // of a simulated launch
  int capability = 0;                                 // that the launched code was compiled for, if that is NVIDIA's

  static Outcome skipped(Skip why) { return {.status = Status::Skipped, .log = why.key(), .skip = std::move(why)}; }
  bool ran_out_of_time() const {
    return status == Status::Hang || status == Status::CompileHang ||
           (status == Status::Skipped && skip.reason == Skip::Reason::Time);
  }
};

// Changes to how a kernel is compiled, to find out which stage is to blame.
struct Switches {
  std::map<std::string, std::string> environment = {};
  std::vector<std::string> skipped_passes = {};
};

enum class TimeLimit : std::uint8_t {
  Usual,
  // In new processes and with ten times the time limits, so that what happens is this case's doing.
  Long,
  // With a fifth of the limits, for variants of a case that is known to hang, or to finish within that.
  Short,
};

// In the log of a trap, this comes before each message.
inline constexpr std::string_view kAssertionStart = "Assertion `";

// How far a Compiler goes. If it stops early, the outcome is Compiled and nothing is launched.
enum class Through : std::uint8_t { Passes, Lowering, Everything };

struct Job {
  const Case& c;
  std::vector<std::size_t> sets;  // to run, in this order
  Switches switches = {};
  TimeLimit time_limit = TimeLimit::Usual;
  // If set, the compiler leaves each stage's IR somewhere below this folder. If it gets as far as ptxas, the file
  // kernel.ptxas beside kernel.ptx has that command line, with ir/kernel.ptx as its input and no -o.
  std::filesystem::path keep_ir = {};
  // Launch under compute-sanitizer. Needs Backend::can_sanitize().
  bool sanitize = false;
  // If set, a Compiler takes this IR or crash reproducer in place of the case, and its result cannot be launched.
  std::string module = {};
  Through through = Through::Everything;
  // An earlier compilation of the same kernel will do, so a compiler whose code varies goes unnoticed.
  bool may_reuse_code = false;
  // This many of the last sets may well trap. A device may observe that in a way that spares its context.
  std::size_t trapping = 0;
  // It is one of many that do not depend on each other, so it lets other jobs have a compiler first.
  bool can_wait = false;

  bool needs_fresh_worker() const { return time_limit == TimeLimit::Long; }
  double limit(double usual_seconds) const {
    return usual_seconds * (needs_fresh_worker() ? 10 : time_limit == TimeLimit::Short ? 0.2 : 1);
  }
};

struct Device {
  std::string name;
  int capability = 0;
  std::string driver;
  std::string chip = {};  // of an Ascend NPU, which has no capability

  Arch arch() const { return {capability, chip}; }
  std::string text() const { return fmt::format("{} ({}, {})", name, arch().name(), driver); }
};

// Any number of threads may use one at once.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  // An outcome for each of the job's input sets, up to the first that neither ran nor trapped.
  virtual std::vector<Outcome> run(const Job& job) = 0;
  virtual std::optional<Device> device() { return {}; }
  // The optional passes of its compiler, in the order in which they first run.
  virtual std::vector<std::string> passes() { return {}; }
  virtual bool can_sanitize() const { return false; }
  // What `doctor` says of it, after naming its device if it has one.
  virtual std::string remark() const { return {}; }

  const BackendInfo& info() const { return backend_info(name()); }
  bool is_interpreter() const { return info().interprets(); }
  bool only_compiles() const { return !info().runs_kernels(); }
};

class Compiler;

struct BackendSettings {
  Toolchain toolchain;
  std::filesystem::path scratch;
  std::size_t jobs = 1;
  int capability = 90;                           // for cuda-sim and cuda-compile
  const std::atomic<bool>* cancelled = nullptr;  // while it is set, jobs end at once and throw Cancelled
  // If set, it makes the compiler for a capability, in place of the toolchain's.
  std::function<std::unique_ptr<Compiler>(int)> precompiled = {};
  std::string chip = {};  // for ascend-compile and ascend-cpu
};

// The machine has no GPU or NPU that tridiff supports, as opposed to one that does not work.
struct NoDevice : CannotTest {
  using CannotTest::CannotTest;
};

}  // namespace tridiff
