// tridiff merge
#include "harness/campaign/merge.h"

#include "harness/cli/commands.h"
#include "reports/summary/summary.h"

namespace tridiff {

Action merge_command(Arguments arguments) {
  struct Given {
    std::vector<std::string> inputs;
    std::string out = "tridiff-out";
    TestbedSettings testbed{Installation::of_this_executable()};
    bool json = false;
  };
  const auto given = std::make_shared<Given>();
  arguments.option("DIR", given->inputs, "Results folders, which are left as they are", true);
  arguments.option("--out", given->out, "The results folder to add them to");
  arguments.option("--toolchain", given->testbed.toolchain,
                   "The Python whose Triton was tested, for grouping the shards' failures as one run would");
  arguments.option("--jobs", given->testbed.jobs, 1, 1024, "Workers of each kind (default: the number of cores)");
  arguments.json(given->json);
  return [given] {
    const auto [summary, conclusion] = merge_results({{given->inputs.begin(), given->inputs.end()},
                                                      given->out,
                                                      given->testbed,
                                                      {.interrupted = catch_interrupts(), .say = note}});
    print(summary_output(summary, conclusion, given->json));
    return conclusion.status();
  };
}

}  // namespace tridiff
