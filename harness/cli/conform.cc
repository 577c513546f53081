// tridiff conform
#include "harness/execute/conform.h"

#include "harness/cli/commands.h"
#include "reports/summary/summary.h"

namespace tridiff {

Action conform_command(Arguments arguments) {
  const auto settings = std::make_shared<TestbedSettings>(TestbedSettings{Installation::of_this_executable()});
  const auto backend = std::make_shared<std::string>();
  arguments.option("--toolchain", settings->toolchain,
                   "The Python whose Triton is tested (default: the one beside tridiff, else python3)");
  arguments.option("--backend", *backend, "A backend that runs kernels; 'tridiff doctor' lists the backends", true);
  return [settings, backend] {
    settings->backends = {*backend};
    settings->jobs = 1;
    if (!backend_info(*backend).runs_kernels())
      throw BadInput("the backend {} runs nothing; 'tridiff doctor' runs its self-test", *backend);
    const Testbed testbed(*settings);
    const std::string device = testbed.device_text();
    print(printable(fmt::format("Triton {} on {}{}\n", testbed.toolchain().triton_version, *backend,
                                device.empty() ? "" : ", " + device)));
    int checks = 0;
    int failed = 0;
    check_conformance(*testbed.backends().front(), testbed.target(), [&](const Check& check) {
      ++checks;
      failed += check.passed ? 0 : 1;
      print(printable(fmt::format("{:<6} {}{}\n", check.passed ? "ok" : "FAILED", check.name,
                                  check.seen.empty() ? "" : fmt::format(" ({})", check.seen))));
    });
    print(fmt::format("{} of {} checks passed.\n", checks - failed, checks));
    return failed == 0 ? ExitStatus::Pass : ExitStatus::Fail;
  };
}

}  // namespace tridiff
