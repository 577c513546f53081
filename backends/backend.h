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

#include "backends/toolchain.h"
#include "kernel/case.h"
#include "kernel/error.h"
#include "kernel/target.h"

namespace tridiff {

// What a compilation made, and what that took.
struct Code {
  std::string digest;        // the same for the same machine code
  double seconds = 0;        // of processor time
  std::int64_t shared = 0;   // bytes of shared memory
  std::int64_t spilled = 0;  // bytes of stack, for each thread
};

struct Outcome {
  enum class Status : std::uint8_t {
    Ran,       // `image` is the memory afterwards
    Compiled,  // and the backend runs nothing
    Trapped,   // an assertion failed
    CompileCrash,
    CompileHang,
    Fault,
    Hang,
    Skipped,  // `log` says why: the device's resources, an op that it lacks, the interpreter's time
  };

  Status status;
  std::string log = {};
  std::string image = {};
  // In a job's first outcome: what the compiler did, if it finished. See workers/features.py.
  std::vector<std::string> features = {};
  std::optional<Code> code = {};  // likewise
};

// Changes to how a kernel is compiled, to find out which stage is to blame.
struct Switches {
  std::map<std::string, std::string> environment = {};
  std::vector<std::string> skipped_passes = {};
};

enum class Patience : std::uint8_t {
  Usual,
  // In new processes and with ten times the time limits, so that what happens is this case's doing.
  Alone,
  // With a fifth of the limits, for variants of a case that is known to hang.
  Hasty,
};

struct Job {
  const Case& c;
  std::vector<std::size_t> sets;  // to run, in this order
  Switches switches = {};
  Patience patience = Patience::Usual;
  // If set, the compiler leaves each stage's IR somewhere below this folder.
  std::filesystem::path keep_ir = {};
  // Launch under compute-sanitizer. Needs Backend::can_sanitize().
  bool sanitize = false;

  bool is_alone() const { return patience == Patience::Alone; }
  double limit(double usual_seconds) const {
    return usual_seconds * (is_alone() ? 10 : patience == Patience::Hasty ? 0.2 : 1);
  }
};

struct Device {
  std::string name;
  int capability = 0;
  std::string driver;
  std::string chip = {};  // of an Ascend NPU, which has no capability

  Arch arch() const { return {capability, chip}; }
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

  bool is_interpreter() const { return name() == "interpreter"; }
  bool only_compiles() const { return name().ends_with("-compile"); }
};

class Compiler;

struct BackendSettings {
  Toolchain toolchain;
  std::filesystem::path scratch;
  std::size_t jobs = 1;
  int capability = 90;                           // for cuda-compile
  const std::atomic<bool>* cancelled = nullptr;  // while it is set, jobs end at once and throw Cancelled
  // If set, it makes the compiler for a capability, in place of the toolchain's.
  std::function<std::unique_ptr<Compiler>(int)> precompiled = {};
  std::string chip = {};  // for ascend-compile and ascend-cpu
};

// These throw CannotTest if the machine cannot provide the backend.
std::unique_ptr<Backend> make_interpreter(const BackendSettings& settings);
std::unique_ptr<Backend> make_cuda(const BackendSettings& settings);
std::unique_ptr<Backend> make_cuda_compile(const BackendSettings& settings);
std::unique_ptr<Backend> make_cuda_jit(const BackendSettings& settings);
std::unique_ptr<Backend> make_ascend(const BackendSettings& settings);
std::unique_ptr<Backend> make_ascend_cpu(const BackendSettings& settings);
std::unique_ptr<Backend> make_ascend_compile(const BackendSettings& settings);

// The machine has no GPU or NPU at all, as opposed to one that does not work.
struct NoDevice : CannotTest {
  using CannotTest::CannotTest;
};

}  // namespace tridiff
