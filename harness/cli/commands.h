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

// The script and its arguments, on the command line of a command that runs one.
struct ScriptWords {
  // With AfterOthers, the command has arguments of its own, and a script starts with -m or ends in .py.
  enum class Start : std::uint8_t { Never, First, AfterOthers };

  Start start = Start::Never;
  std::vector<std::string> words = {};
  bool has_dashes = false;  // a "--" stood among them
};

// One command's options. It wraps CLI11, whose header is too heavy to compile once a command.
class Arguments {
 public:
  Arguments(CLI::App& app, ScriptWords& script) : app_(&app), script_(&script) {}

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
  // For a command that runs a script. The result is filled in when the command line is parsed. Our own options may
  // stand among the script's, though not after "--".
  const ScriptWords& script(ScriptWords::Start start = ScriptWords::Start::First);
  bool given(const std::string& name) const;

 private:
  CLI::App* app_;
  ScriptWords* script_;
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
