// A toolchain with the backends that a command runs on.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "backends/core/backend.h"
#include "kernel/targets/target.h"

namespace tridiff {

struct TestbedSettings {
  Installation installation;
  std::string toolchain = {};              // a Python; empty for the default
  std::vector<std::string> backends = {};  // empty for the defaults, by BackendInfo::default_use
  std::string arch = {};                   // to compile for; empty for the device's, else sm_90 or kUsualChip
  std::size_t jobs = 0;                    // 0 for all cores
  std::filesystem::path probe_cache = {};  // a file; if empty, known issues are always probed

  // Throws BadInput for an unknown backend or architecture.
  const TestbedSettings& checked() const;
};

struct MissingBackend : CannotTest {
  MissingBackend(std::string_view name, std::string why)
      : CannotTest("the backend {} is not available: {}; 'tridiff doctor' lists those that are", name, why),
        reason(std::move(why)) {}
  std::string reason;
};

// Stands in for a toolchain that is elsewhere.
struct Precompiled {
  std::function<std::unique_ptr<Compiler>(int capability)> compiler;
  Case self_test;
};

// What each backend must pass before it is used.
Case self_test_case();

// A hash of the running executable. Another build may have another model, and so another verdict on the same cases.
const std::string& this_build();

// The backend that takes the place of the device's where there is no device, such as cuda-sim.
const BackendInfo& backend_without_device(const Toolchain& toolchain);

class Testbed {
 public:
  // Starts the backends and proves each on a small case, so that a toolchain that we cannot drive
  // is one error and not many findings. Throws BadInput or CannotTest.
  explicit Testbed(const TestbedSettings& settings);
  Testbed(const TestbedSettings& settings, Toolchain toolchain, const Precompiled* precompiled = nullptr);
  // Takes backends as they are.
  Testbed(Toolchain toolchain, Arch arch, std::size_t jobs, std::vector<std::unique_ptr<Backend>> backends);

  const Toolchain& toolchain() const { return toolchain_; }
  std::size_t jobs() const { return jobs_; }
  // Cases to have in hand. More than workers keep the compilers busy while some cases wait for the device.
  std::size_t lanes() const { return jobs_ + (device_ ? jobs_ / 2 : 0); }
  // In the order of all_backends().
  const std::vector<std::unique_ptr<Backend>>& backends() const { return backends_; }
  std::vector<std::string> backend_names() const;
  // Null if it is not one of them.
  Backend* find(std::string_view name) const;
  const std::optional<Device>& device() const { return device_; }
  // "NVIDIA H100 (sm_90, CUDA 12.8)"; empty without a device.
  std::string device_text() const { return device_ ? device_->text() : ""; }
  // A sentence for each kind of GPU in this machine that tridiff has no backend for.
  static std::vector<std::string> untested_devices();
  // Why the default backends include no device.
  const std::string& no_device_reason() const { return no_device_reason_; }
  // What is compiled for.
  const Arch& arch() const { return arch_; }
  int capability() const { return arch_.capability; }
  // What the toolchain offers there.
  Target target() const;
  // Why the backend cannot be given this case; nothing if it can.
  std::optional<Skip> why_not(const Backend& backend, const Case& c) const;
  // For use after an unexplained failure. Throws CannotTest if the disk is full, if the toolchain has changed, or if
  // the backend's device no longer passes its self-test.
  void check_machine(Backend& backend) const;
  // Throws CannotTest if the toolchain is no longer the one that was probed. While no file changes, this is cheap.
  void check_toolchain() const;
  const std::filesystem::path& scratch() const { return scratch_.path(); }
  const std::filesystem::path& probe_cache() const { return probe_cache_; }
  // While this is set, every job on the testbed ends at once and throws Cancelled.
  void set_cancelled(bool cancelled) const { cancelled_ = cancelled; }

 private:
  void add_defaults(const Precompiled* precompiled);
  void add(const BackendInfo& info, const Precompiled* precompiled);

  Toolchain toolchain_;
  std::size_t jobs_;
  Arch arch_;
  std::filesystem::path probe_cache_;
  mutable std::atomic<bool> cancelled_ = false;
  ScratchDir scratch_;
  std::vector<std::unique_ptr<Backend>> backends_;
  std::optional<Device> device_;
  std::string no_device_reason_;
  Case self_test_ = self_test_case();
  mutable std::mutex watch_mutex_;
  mutable std::string checked_stamp_ = toolchain_.probed_stamp;
  mutable std::string toolchain_change_;  // empty while the toolchain is the same
};

}  // namespace tridiff
