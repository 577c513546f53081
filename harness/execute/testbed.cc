#include "harness/execute/testbed.h"

#include <algorithm>

#include "harness/execute/arch.h"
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

void self_test(Backend& backend, const Toolchain& toolchain, const Case& c) {
  const Trial trial = try_case(backend, {c, {0}}, expect_all(c));
  const Outcome& outcome = trial.outcomes.front();
  if (!trial.failure && outcome.status != Outcome::Status::Skipped) return;
  std::string reason = !trial.failure                     ? outcome.log
                       : trial.failure->signature.empty() ? trial.failure->rule
                                                          : trial.failure->signature;
  if (backend.is_interpreter() && reason.find("converted to Python scalars") != std::string::npos) {
    reason = fmt::format("its interpreter cannot run loops with NumPy {}; install 'numpy<2.4' there",
                         toolchain.numpy_version);
  }
  throw CannotTest("Triton {} in {} fails the self-test on the backend {}: {}", toolchain.triton_version,
                   toolchain.python, backend.name(), reason);
}

}  // namespace

Case self_test_case() { return parse_case(kSelfTest); }

const std::string& this_build() {
  static const std::string kHash = stable_hash(read_file("/proc/self/exe", std::size_t{1} << 30));
  return kHash;
}

const TestbedSettings& TestbedSettings::checked() const {
  for (const std::string& name : backends) {
    if (std::ranges::count(kBackendNames, name) == 0) {
      throw BadInput("unknown backend '{}'; the backends are {}", name, fmt::join(kBackendNames, ", "));
    }
  }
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
  const std::string device = toolchain_.ascend ? "ascend" : "cuda";
  if (settings.backends.empty()) {
    try {
      add(device, precompiled);
    } catch (const NoDevice& error) {
      no_device_reason_ = error.what();
      add(device + "-compile", precompiled);
    }
    if (precompiled == nullptr) add("interpreter", nullptr);
  }
  for (const std::string_view name : kBackendNames) {
    if (std::ranges::count(settings.backends, name) == 0) continue;
    if (precompiled != nullptr && name != "cuda" && name != "cuda-compile")
      throw BadInput("the backend {} needs Triton, and a bundle holds only compiled kernels", name);
    try {
      add(name, precompiled);
    } catch (const CannotTest& error) {
      throw MissingBackend(name, error.what());
    }
  }
  if (!settings.arch.empty() && Arch::parse(settings.arch) != arch_) {
    throw BadInput("--arch is {}, but the {} is an {}; add --backend {}-compile to only compile", settings.arch,
                   arch_.is_ascend() ? "NPU" : "GPU", arch_.name(), device);
  }
  const Case c = precompiled != nullptr ? precompiled->self_test : self_test_case();
  parallel_for(backends_.size(), jobs_, [&](std::size_t i) { self_test(*backends_[i], toolchain_, c); });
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

std::string Testbed::lack(const Backend& backend, const Case& c) const {
  if (const std::string_view what = backend.is_interpreter() ? "" : arch_.target().lack(c); !what.empty())
    return fmt::format("lacks {}", what);
  for (const std::string& name : toolchain_.missing) {
    Target language = interpreter_target();
    language.remove({name});
    if (!language.offers(c)) return "lacks " + name;
  }
  return "";
}

void Testbed::add(std::string_view name, const Precompiled* precompiled) {
  if (name != "interpreter" && name.starts_with("ascend") != arch_.is_ascend())
    throw CannotTest("the Triton in {} is {}triton-ascend", toolchain_.python, arch_.is_ascend() ? "" : "not ");
  BackendSettings settings{toolchain_, scratch_.path(), jobs_, arch_.capability, &cancelled_};
  settings.chip = arch_.chip;
  if (precompiled != nullptr) settings.precompiled = precompiled->compiler;
  backends_.push_back(backend_info(name).make(settings));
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
