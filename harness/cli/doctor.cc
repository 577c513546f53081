// tridiff doctor
#include "harness/cli/commands.h"
#include "harness/trial.h"
#include "reports/summary.h"

namespace tridiff {
namespace {

std::string_view advice(std::string_view backend) {
  if (backend == "cuda") return "It needs an NVIDIA GPU of sm_80 or later, and its driver.";
  if (backend == "cuda-jit") return "It needs such a GPU, and PyTorch for CUDA and a C compiler in the toolchain.";
  return "It needs a toolchain with Triton and NumPy: pip install triton==3.6.0 'numpy<2.4'.";
}

// Returns whether the backend passes its self-test.
bool report(RigSettings settings, const Toolchain& toolchain, std::string_view backend) {
  settings.backends = {std::string(backend)};
  try {
    const Rig rig(settings, toolchain);
    std::string detail = start_summary(rig).device;
    if (backend == "cuda-compile") detail = fmt::format("compiles for sm_{}, and runs nothing", rig.capability());
    if (rig.backends().front()->can_sanitize()) detail += ", with compute-sanitizer";
    print(printable(fmt::format("{:<13} ready{}{}\n", backend, detail.empty() ? "" : ": ", detail)));
    return true;
  } catch (const CannotTest& error) {
    const auto* const missing = dynamic_cast<const MissingBackend*>(&error);
    print(printable(fmt::format("{:<13} not ready: {}\n{:<13} {}\n", backend,
                                missing != nullptr ? missing->reason : error.what(), "", advice(backend))));
    return false;
  }
}

}  // namespace

Action doctor_command(Arguments arguments) {
  const auto settings = std::make_shared<RigSettings>();
  arguments.rig(*settings);
  return [settings] {
    const Toolchain toolchain = Toolchain::probe(settings->checked().installation, settings->toolchain);
    print(printable(fmt::format(
        "{:<13} {}\n{:<13} Python {}, Triton {}, NumPy {}, {}; fingerprint {}\n", "toolchain", toolchain.python, "",
        toolchain.python_version, toolchain.triton_version, toolchain.numpy_version,
        toolchain.torch_version.empty() ? "no PyTorch" : "PyTorch " + toolchain.torch_version, toolchain.fingerprint)));
    if (!toolchain.missing.empty()) print(fmt::format("{:<13} lacks {}\n", "", fmt::join(toolchain.missing, ", ")));
    // Backends that were named must all work; otherwise any one will do.
    std::vector<std::string> names = settings->backends;
    if (names.empty()) names.assign(kBackendNames.begin(), kBackendNames.end());
    std::size_t ready = 0;
    for (const std::string& name : names) ready += report(*settings, toolchain, name) ? 1U : 0U;
    return ready >= std::max<std::size_t>(1, settings->backends.size()) ? kNothingNew : kCannotTest;
  };
}

}  // namespace tridiff
