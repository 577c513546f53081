// tridiff doctor
#include "harness/cli/commands.h"
#include "harness/execute/testbed.h"
#include "reports/summary/summary.h"

namespace tridiff {
namespace {

std::string version_text(std::string_view name, const std::string& version) {
  return version.empty() ? fmt::format("no {}", name) : fmt::format("{} {}", name, version);
}

// Returns whether the backend passes its self-test.
bool report(TestbedSettings settings, const Toolchain& toolchain, const BackendInfo& backend) {
  settings.backends = {std::string(backend.name)};
  try {
    const Testbed testbed(settings, toolchain);
    std::vector<std::string> details{testbed.device_text(), testbed.backends().front()->remark()};
    std::erase(details, "");
    print(printable(
        fmt::format("{:<13} ready{}{}\n", backend.name, details.empty() ? "" : ": ", fmt::join(details, ", "))));
    return true;
  } catch (const CannotTest& error) {
    const auto* const missing = dynamic_cast<const MissingBackend*>(&error);
    print(printable(fmt::format("{:<13} not ready: {}\n{:<13} {}\n", backend.name,
                                missing != nullptr ? missing->reason : error.what(), "", backend.needs)));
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
    std::size_t ready = 0;
    for (const std::string& name : settings->backends)
      ready += report(*settings, toolchain, backend_info(name)) ? 1U : 0U;
    for (const BackendInfo* backend : all_backends()) {
      // Of the backends for another distribution of Triton, only the device's is listed.
      const bool listed = toolchain.suits(*backend) || backend->default_use == DefaultUse::WithDevice;
      if (settings->backends.empty() && listed) ready += report(*settings, toolchain, *backend) ? 1U : 0U;
    }
    for (const std::string& sentence : Testbed::untested_devices()) print(sentence + "\n");
    // Backends that were named must all work; otherwise any one will do.
    return ready >= std::max<std::size_t>(1, settings->backends.size()) ? ExitStatus::Pass : ExitStatus::CouldNotTest;
  };
}

}  // namespace tridiff
