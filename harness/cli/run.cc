// tridiff run
#include <mutex>

#include "harness/cli/commands.h"
#include "harness/parallel.h"
#include "harness/replay.h"
#include "kernel/case_file.h"
#include "kernel/text.h"
#include "reports/summary.h"

namespace tridiff {

Action run_command(Arguments arguments) {
  const auto settings = std::make_shared<RigSettings>();
  const auto paths = std::make_shared<std::vector<std::string>>();
  arguments.option("cases", *paths, "Case files, or folders of them", true);
  arguments.rig(*settings);
  return [=] {
    const Rig rig(*settings);
    bool failed = false;
    for (const auto& path : find_cases(*paths)) {
      const Case c = load_case(path);
      const Verdict verdict = replay(rig, c);
      for (const Trial& trial : verdict.trials) {
        if (trial.failure)
          print(printable(
              fmt::format("{} on {}: {}", path.string(), trial.backend->name(), explain(verdict.evidence(c, trial)))));
        failed |= trial.failure.has_value();
      }
    }
    return failed ? kNewFindings : kNothingNew;
  };
}

}  // namespace tridiff
