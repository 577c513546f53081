// tridiff serve
#include <sys/stat.h>
#include <unistd.h>

#include "harness/campaign/cluster.h"
#include "harness/cli/commands.h"

namespace tridiff {

Action serve_command(Arguments arguments) {
  const auto testbed = std::make_shared<TestbedSettings>(TestbedSettings{Installation::of_this_executable()});
  arguments.option("--jobs", testbed->jobs, 1, 1024, "Workers of each kind (default: the number of cores)");
  return [testbed] {
    struct stat input{};
    if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode))
      throw BadInput(
          "serve is started by a campaign, on the workers of a Dask cluster; see 'tridiff fuzz --scheduler'");
    serve_requests(STDIN_FILENO, *testbed);
    return ExitStatus::Pass;
  };
}

}  // namespace tridiff
