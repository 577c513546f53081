// tridiff conform
#include "harness/conform.h"

#include "harness/cli/commands.h"
#include "harness/trial.h"
#include "reports/summary.h"

namespace tridiff {

Action conform_command(Arguments arguments) {
  const auto settings = std::make_shared<RigSettings>(RigSettings{Installation::of_this_executable()});
  const auto backend = std::make_shared<std::string>();
  arguments.option("--toolchain", settings->toolchain,
                   "The Python whose Triton is tested (default: the one beside tridiff, else python3)");
  arguments.option("--backend", *backend, "A backend that runs kernels, such as ascend or cuda-jit", true);
  return [settings, backend] {
    settings->backends = {*backend};
    settings->jobs = 1;
    if (settings->checked().backends.front().ends_with("-compile"))
      throw BadInput("the backend {} runs nothing; 'tridiff doctor' runs its self-test", *backend);
    const Rig rig(*settings);
    const std::string device = start_summary(rig).device;
    print(printable(fmt::format("Triton {} on {}{}\n", rig.toolchain().triton_version, *backend,
                                device.empty() ? "" : ", " + device)));
    int checks = 0;
    int failed = 0;
    check_conformance(*rig.backends().front(), rig.target(), [&](const Check& check) {
      ++checks;
      failed += check.passed ? 0 : 1;
      print(printable(fmt::format("{:<6} {}{}\n", check.passed ? "ok" : "FAILED", check.name,
                                  check.seen.empty() ? "" : fmt::format(" ({})", check.seen))));
    });
    print(fmt::format("{} of {} checks passed.\n", checks - failed, checks));
    return failed == 0 ? kNothingNew : kNewFindings;
  };
}

}  // namespace tridiff
