// tridiff doctor
#include "harness/cli/commands.h"
#include "harness/execute/trial.h"
#include "reports/summary/summary.h"

namespace tridiff {
namespace {

std::string_view advice(std::string_view backend) {
  if (backend == "cuda") return "It needs an NVIDIA GPU of sm_80 or later, and its driver.";
  if (backend == "cuda-jit") return "It needs such a GPU, and PyTorch for CUDA and a C compiler in the toolchain.";
  if (backend == "ascend")
    return "It needs an NPU, its driver, CANN, and triton-ascend with torch_npu. Launching has not been run on Ascend "
           "hardware.";
  if (backend.starts_with("ascend"))
    return "It needs triton-ascend and ascendnpu-ir: run scripts/ascend-toolchain DIR.";
  return "It needs a toolchain with Triton and NumPy: pip install triton==3.6.0 'numpy<2.4'.";
}

std::string version_text(std::string_view name, const std::string& version) {
  return version.empty() ? fmt::format("no {}", name) : fmt::format("{} {}", name, version);
}

std::string detail_of(const Testbed& testbed) {
  const Backend& backend = *testbed.backends().front();
  const std::string arch = testbed.arch().name();
  const AscendParts parts = testbed.toolchain().ascend.value_or(AscendParts());
  if (backend.name() == "cuda-compile") return fmt::format("compiles for {}, and runs nothing", arch);
  if (backend.name() == "ascend-compile") {
    return fmt::format("compiles for {} as far as {}, and runs nothing", arch,
                       parts.bishengir.empty() ? "linalg"
                       : parts.cann.empty()    ? "HIVM IR"
                                               : "CANN's tools go");
  }
  if (backend.name() == "ascend-cpu") return "runs the fork's linalg on this machine's processor";
  std::string device = start_summary(testbed).device;
  if (backend.name() == "ascend")
    return device +
           ". tridiff's launcher has not been run on Ascend hardware: check it with 'tridiff conform --backend ascend'";
  return backend.can_sanitize() ? device + ", with compute-sanitizer" : device;
}

// Returns whether the backend passes its self-test.
bool report(TestbedSettings settings, const Toolchain& toolchain, std::string_view backend) {
  settings.backends = {std::string(backend)};
  try {
    const Testbed testbed(settings, toolchain);
    const std::string detail = detail_of(testbed);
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
  const auto settings = std::make_shared<TestbedSettings>();
  arguments.testbed(*settings);
  return [settings] {
    const Toolchain toolchain = Toolchain::probe(settings->checked().installation, settings->toolchain);
    print(printable(fmt::format("{:<13} {}\n{:<13} Python {}, Triton {}, NumPy {}, {}; fingerprint {}\n", "toolchain",
                                toolchain.python, "", toolchain.python_version, toolchain.triton_version,
                                toolchain.numpy_version, version_text("PyTorch", toolchain.torch_version),
                                toolchain.fingerprint)));
    if (const std::optional<AscendParts>& parts = toolchain.ascend) {
      print(printable(fmt::format("{:<13} triton-ascend, with {}, {} and {}\n", "",
                                  version_text("bishengir-compile", parts->bishengir),
                                  version_text("CANN", parts->cann), version_text("torch_npu", parts->torch_npu))));
    }
    if (!toolchain.missing.empty()) print(fmt::format("{:<13} lacks {}\n", "", fmt::join(toolchain.missing, ", ")));
    // Backends that were named must all work; otherwise any one will do.
    std::vector<std::string> names = settings->backends;
    if (names.empty()) {
      names.assign(kBackendNames.begin(), kBackendNames.end());
      std::erase_if(names,
                    [&](const std::string& name) { return name.starts_with(toolchain.ascend ? "cuda" : "ascend"); });
    }
    std::size_t ready = 0;
    for (const std::string& name : names) ready += report(*settings, toolchain, name) ? 1U : 0U;
    if (settings->backends.empty() && !toolchain.ascend)
      print(fmt::format("{:<13} not ready: this Triton is not triton-ascend\n{:<13} {}\n", "ascend", "",
                        advice("ascend")));
    return ready >= std::max<std::size_t>(1, settings->backends.size()) ? kNothingNew : kCannotTest;
  };
}

}  // namespace tridiff
