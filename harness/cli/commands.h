// The commands of the executable, one a file, and the options that they share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "harness/cli/console.h"
#include "harness/execute/testbed.h"
#include "reports/store/conclusion.h"

namespace CLI {
class App;
}

namespace tridiff {

// One command's options. It wraps CLI11, whose header is too heavy to compile once a command.
class Arguments {
 public:
  explicit Arguments(CLI::App& app) : app_(&app) {}

  void option(const std::string& name, std::string& value, const std::string& help, bool required = false);
  void option(const std::string& name, std::vector<std::string>& values, const std::string& help,
              bool required = false);
  void option(const std::string& name, std::uint64_t& value, std::uint64_t least, std::uint64_t most,
              const std::string& help, bool required = false);
  void flag(const std::string& name, bool& value, const std::string& help);
  // "90s", "10m", "1.5h", or a number of seconds.
  void duration(const std::string& name, double& seconds, const std::string& help);
  // --toolchain, --backend, --arch and --jobs; the last three of those; the last two.
  void testbed(TestbedSettings& settings);
  void backends(TestbedSettings& settings);
  void machine(TestbedSettings& settings);
  void known(std::vector<std::string>& places);
  void json(bool& wanted);
  // For a command that runs a script. The result gives the script and its arguments. Our own options may stand among
  // those, though not after "--".
  std::function<std::vector<std::string>()> script();
  bool given(const std::string& name) const;

 private:
  CLI::App* app_;
};

// Declares a command's options, and returns what runs it once they are parsed.
using Action = std::function<ExitStatus()>;
Action fuzz_command(Arguments arguments);
Action sweep_command(Arguments arguments);
Action gen_command(Arguments arguments);
Action show_command(Arguments arguments);
Action run_command(Arguments arguments);
Action reduce_command(Arguments arguments);
Action releases_command(Arguments arguments);
Action bisect_command(Arguments arguments);
Action toolchains_command(Arguments arguments);
Action gate_command(Arguments arguments);
Action bundle_command(Arguments arguments);
Action adopt_command(Arguments arguments);
Action doctor_command(Arguments arguments);
Action capture_command(Arguments arguments);
Action check_command(Arguments arguments);
Action merge_command(Arguments arguments);
Action report_command(Arguments arguments);
Action conform_command(Arguments arguments);
Action serve_command(Arguments arguments);

}  // namespace tridiff
