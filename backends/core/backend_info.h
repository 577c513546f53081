// What each backend can do, as data. backends/registry.cc lists the backends.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tridiff {

class Backend;
struct BackendSettings;

// What runs a backend's kernels.
enum class Execution : std::uint8_t {
  None,         // it only compiles them
  Interpreter,  // Triton's, which compiles nothing
  Host,         // this machine's processor, on what the compiler made
  Simulator,    // the same, as the device would run it
  Device,
};

// When a backend is used although the user names none.
enum class DefaultUse : std::uint8_t { Never, WithDevice, WithoutDevice, Always };

// The Triton that a backend works with.
enum class Distribution : std::uint8_t { Any, Upstream, Ascend };

struct BackendInfo {
  std::string_view name;
  // Backends with one implementation of Triton share its compiler, and so its bugs: "cuda", "ascend" or "interpreter".
  std::string_view implementation;
  Distribution distribution = Distribution::Any;
  Execution execution = Execution::None;
  DefaultUse default_use = DefaultUse::Never;
  // Its outcomes have the compilation's features and a digest of the code.
  bool shows_code = false;
  // It can take its compiled kernels from a bundle.
  bool runs_bundles = false;
  // It launches as kernel[grid](...), and not through a launcher of tridiff's.
  bool uses_tritons_launcher = false;
  // It leaves out the compiler's last stages, so a case that passes on it may still fail on the device.
  bool skips_stages = false;
  // A sentence for `doctor` on how to get it.
  std::string_view needs = {};
  // Throws CannotTest if the machine cannot provide it.
  std::unique_ptr<Backend> (*make)(const BackendSettings&) = nullptr;

  bool interprets() const { return execution == Execution::Interpreter; }
  bool simulates() const { return execution == Execution::Simulator; }
  bool runs_kernels() const { return execution != Execution::None; }
  bool needs_device() const { return execution == Execution::Device; }
};

// In the order in which a case runs on them: for each implementation the most complete first, and the interpreter last.
std::span<const BackendInfo* const> all_backends();

std::vector<std::string_view> all_backend_names();

// Null if there is none of that name, as may happen with a name from a stored file.
const BackendInfo* find_backend(std::string_view name);

// Throws BadInput, with the names that there are.
const BackendInfo& backend_info(std::string_view name);

// These two take any name. One that is unknown is its own implementation.
std::string implementation_of(std::string_view backend);
bool is_interpreter(std::string_view backend);

}  // namespace tridiff
