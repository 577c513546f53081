#include "harness/execute/testbed.h"

#include <algorithm>

#include "backends/core/other_gpus.h"
#include "harness/execute/arch.h"
#include "harness/execute/cross_check.h"
#include "harness/execute/trial.h"
#include "kernel/case_file/case_file.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Uses what a launch depends on: both kinds of pointer, an argument that the JIT removes and one
// that it keeps, a grid, and a loop with a run-time bound.
constexpr std::string_view kSelfTest = R"({"format": "tridiff-case", "version": 1, "grid": [2],
  "buffers": [{"type": "int32", "size": 3}, {"type": "int32", "size": 2}],
  "params": [{"name": "in", "type": "*int32", "buffer": 0, "offset": 1}, {"name": "one", "type": "int32"},
             {"name": "n", "type": "int32"}, {"name": "out", "type": "*int32", "buffer": 1}],
  "body": [
    {"let": ["pid: int32"], "op": "program_id", "axis": 0},
    {"let": ["from: *int32"], "op": "addptr", "args": ["in", "pid"]},
    {"let": ["x: int32"], "op": "load", "args": ["from"]},
    {"let": ["y: int32"], "op": "for", "args": ["0: int32", "n", "1: int32", "x"], "regions": [
      {"params": ["i: int32", "a: int32"], "body": [{"let": ["b: int32"], "op": "add", "args": ["a", "one"]}], "yield": ["b"]}]},
    {"let": ["to: *int32"], "op": "addptr", "args": ["out", "pid"]},
    {"op": "store", "args": ["to", "y"]}],
  "inputs": [{"scalars": {"one": "1", "n": "3"}, "buffers": ["10 20 30", null]}]})";

// Empty if the backend passes.
std::string self_test_failure(Backend& backend, const Case& c, TimeLimit time_limit = TimeLimit::Usual) {
  const Trial trial = try_case(backend, {.c = c, .sets = {0}, .time_limit = time_limit}, expect_all(c));
  if (trial.failure) return trial.failure->signature.empty() ? trial.failure->rule : trial.failure->signature;
  const Outcome& outcome = trial.outcomes.front();
  return outcome.status == Outcome::Status::Skipped ? outcome.skip.text(backend.name()) : "";
}

void self_test(Backend& backend, const Toolchain& toolchain, const Case& c) {
  std::string reason = self_test_failure(backend, c);
  if (reason.empty()) return;
  if (backend.is_interpreter() && reason.find("converted to Python scalars") != std::string::npos) {
    reason = fmt::format("its interpreter cannot run loops with NumPy {}; install 'numpy<2.4' there",
                         toolchain.numpy_version);
  }
  if (const std::optional<Device> device = backend.device()) reason += "; the device is " + device->text();
  throw CannotTest("Triton {} in {} fails the self-test on the backend {}: {}", toolchain.triton_version,
                   toolchain.python, backend.name(), reason);
}

// How the toolchain now differs from the one that was probed; empty if it is the same.
std::string change_of(const Toolchain& probed) {
  try {
    const Toolchain now = probed.probe_again();
    if (now.fingerprint != probed.fingerprint || now.python_version != probed.python_version) {
      return fmt::format("it was Triton {} with the fingerprint {}, and is now Triton {} with {}",
                         probed.triton_version, probed.fingerprint, now.triton_version, now.fingerprint);
    }
    return now.wrapper == probed.wrapper ? "" : "the script that starts Python was edited or replaced";
  } catch (const CannotTest& error) {
    return fmt::format("it no longer works ({})", error.what());
  }
}

}  // namespace

Case self_test_case() { return parse_case(kSelfTest); }

const std::string& this_build() {
  static const std::string kHash = stable_hash(read_file("/proc/self/exe", std::size_t{1} << 30));
  return kHash;
}

const BackendInfo& backend_without_device(const Toolchain& toolchain) {
  return **std::ranges::find_if(all_backends(), [&](const BackendInfo* info) {
    return info->default_use == DefaultUse::WithoutDevice && toolchain.suits(*info);
  });
}

const TestbedSettings& TestbedSettings::checked() const {
  for (const std::string& name : backends) backend_info(name);
  if (!arch.empty()) Arch::parse(arch);
  return *this;
}

Testbed::Testbed(const TestbedSettings& settings)
    : Testbed(settings, Toolchain::probe(settings.checked().installation, settings.toolchain)) {}

Testbed::Testbed(const TestbedSettings& settings, Toolchain toolchain, const Precompiled* precompiled)
    : toolchain_(std::move(toolchain)),
      jobs_(settings.jobs != 0 ? settings.jobs : usable_cores()),
      arch_(arch_for(settings.arch, toolchain_)),
      probe_cache_(precompiled == nullptr ? settings.probe_cache : "") {
  if (settings.backends.empty()) add_defaults(precompiled);
  for (const BackendInfo* info : all_backends()) {
    if (std::ranges::count(settings.backends, info->name) == 0) continue;
    if (precompiled != nullptr && !info->runs_bundles)
      throw BadInput("the backend {} needs Triton, and a bundle holds only compiled kernels", info->name);
    try {
      add(*info, precompiled);
    } catch (const CannotTest& error) {
      throw MissingBackend(info->name, error.what());
    }
  }
  const auto simulator = std::ranges::find_if(backends_, [](const auto& each) { return each->info().simulates(); });
  for (std::unique_ptr<Backend>& each : backends_) {
    if (simulator != backends_.end() && each->info().needs_device() && each->info().runs_bundles)
      each = make_cross_checked(std::move(each), **simulator);
  }
  if (!settings.arch.empty() && Arch::parse(settings.arch) != arch_) {
    throw BadInput("--arch is {}, but the {} is an {}; add --backend {} to do without it", settings.arch,
                   arch_.is_ascend() ? "NPU" : "GPU", arch_.name(), backend_without_device(toolchain_).name);
  }
  if (precompiled != nullptr) self_test_ = precompiled->self_test;
  parallel_for(backends_.size(), jobs_, [&](std::size_t i) { self_test(*backends_[i], toolchain_, self_test_); });
}

Testbed::Testbed(Toolchain toolchain, Arch arch, std::size_t jobs, std::vector<std::unique_ptr<Backend>> backends)
    : toolchain_(std::move(toolchain)), jobs_(jobs), arch_(std::move(arch)), backends_(std::move(backends)) {
  for (const auto& backend : backends_) {
    if (!device_) device_ = backend->device();
  }
}

Target Testbed::target() const {
  Target target = arch_.target();
  target.remove(toolchain_.missing);
  return target;
}

std::vector<std::string> Testbed::untested_devices() { return untested_gpus(); }

std::optional<Skip> Testbed::why_not(const Backend& backend, const Case& c) const {
  if (const std::optional<Lack> lack = backend.is_interpreter() ? std::nullopt : arch_.target().lack(c))
    return Skip{lack->kind == Lack::Kind::Op ? Skip::Reason::MissingOp : Skip::Reason::MissingFeature, lack->subject};
  for (const std::string& name : toolchain_.missing) {
    Target language = interpreter_target();
    language.remove({name});
    if (!language.offers(c)) return Skip{Skip::Reason::MissingFeature, name};
  }
  return {};
}

void Testbed::check_machine(Backend& backend) const {
  constexpr std::uintmax_t kLeastFreeBytes = 1 << 20;
  // A compiler that cannot write its files fails in many ways, and does not always say why.
  if (std::filesystem::space(scratch()).available < kLeastFreeBytes)
    throw CannotTest("the disk of {} is full; make room, or set TMPDIR", scratch().parent_path().string());
  check_toolchain();
  const std::optional<Device> device = backend.device();
  if (!device || self_test_failure(backend, self_test_).empty()) return;
  if (const std::string failure = self_test_failure(backend, self_test_, TimeLimit::Long); !failure.empty()) {
    throw CannotTest(
        "the {} passed its self-test on the backend {} at the start, and now fails it ({}); reset the device",
        device->name, backend.name(), failure);
  }
}

void Testbed::check_toolchain() const {
  if (toolchain_.watched_files.empty()) return;
  const std::scoped_lock lock(watch_mutex_);
  const std::string stamp = toolchain_.stamp();
  if (stamp != checked_stamp_ && toolchain_change_.empty()) toolchain_change_ = change_of(toolchain_);
  checked_stamp_ = stamp;
  if (toolchain_change_.empty()) return;
  throw CannotTest("the toolchain {} changed during the run: {}; run again, and leave it as it is until the run ends",
                   toolchain_.python, toolchain_change_);
}

void Testbed::add_defaults(const Precompiled* precompiled) {
  for (const BackendInfo* info : all_backends()) {
    if (info->default_use == DefaultUse::Never || (info->default_use == DefaultUse::WithoutDevice && device_)) continue;
    if (!toolchain_.suits(*info) || (precompiled != nullptr && !info->runs_bundles)) continue;
    try {
      add(*info, precompiled);
    } catch (const NoDevice& error) {
      no_device_reason_ = error.what();
    }
  }
}

void Testbed::add(const BackendInfo& info, const Precompiled* precompiled) {
  if (!toolchain_.suits(info))
    throw CannotTest("the Triton in {} is {}triton-ascend", toolchain_.python, toolchain_.ascend ? "" : "not ");
  BackendSettings settings{toolchain_, scratch_.path(), jobs_, arch_.capability, &cancelled_};
  settings.chip = arch_.chip;
  if (precompiled != nullptr) settings.precompiled = precompiled->compiler;
  backends_.push_back(info.make(settings));
  if (!device_) device_ = backends_.back()->device();
  if (device_) arch_ = device_->arch();
}

std::vector<std::string> Testbed::backend_names() const {
  std::vector<std::string> names;
  names.reserve(backends_.size());
  for (const auto& backend : backends_) names.emplace_back(backend->name());
  return names;
}

Backend* Testbed::find(std::string_view name) const {
  const auto found = std::ranges::find(backends_, name, &Backend::name);
  return found == backends_.end() ? nullptr : found->get();
}

}  // namespace tridiff
