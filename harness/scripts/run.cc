#include "harness/scripts/run.h"

#include <poll.h>

#include "harness/capture/script.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

// The shell holds the channel and the script does not, so it closes just when the script has ended. The first two
// arguments go in front of the lists that the toolchain's environment may have.
constexpr const char* kStart =
    R"(export PYTHONPATH="$1${PYTHONPATH:+:$PYTHONPATH}" PYTEST_PLUGINS="$2${PYTEST_PLUGINS:+,$PYTEST_PLUGINS}"
       shift 2; "$@" 3>&-; exit $?)";

std::string wait_for(Process& process, const ScriptRunSettings& settings) {
  const Stopwatch stopwatch;
  pollfd channel{process.channel(), POLLIN, 0};
  while (poll(&channel, 1, 100) <= 0) {
    if (!settings.interrupted() && stopwatch.seconds() <= settings.seconds) continue;
    process.stop();
    return fmt::format("no end in {:.0f} s", settings.seconds);
  }
  return process.stop();
}

}  // namespace

std::string UserScript::name() const {
  return arguments.at(0) == "-m" && arguments.size() > 1 ? "-m " + arguments[1] : arguments[0];
}

ScriptRun run_user_script(const Toolchain& toolchain, const UserScript& script, const ScriptRunSettings& settings) {
  const ScratchDir scratch;
  const std::filesystem::path failed_tests = scratch.path() / "failed-tests";
  write_file(failed_tests, "");
  Command command{
      {"sh", "-c", kStart, "sh", toolchain.installation.worker("capturing"), "tridiff_outcomes", toolchain.python},
      toolchain.variables,
      toolchain.unset};
  command.arguments.insert(command.arguments.end(), script.arguments.begin(), script.arguments.end());
  // Nothing that one side compiled may serve the other.
  command.environment["TRITON_CACHE_DIR"] = scratch.path() / "triton";
  command.environment["TORCHINDUCTOR_CACHE_DIR"] = scratch.path() / "inductor";
  command.environment["TRIDIFF_FAILED_TESTS"] = failed_tests;
  command.environment["TRIDIFF_COMPARES"] = "1";
  command.environment.try_emplace("PYTHONHASHSEED", "0");
  Recorder recorder(settings.recorder);
  CheckServer server(settings.recorder.jobs, settings.recorder.seconds, &recorder);
  if (settings.checks_on) {
    for (const auto& [name, value] : kInductorSettings) command.environment[name] = value;
    command.environment["TRIDIFF_CHECK"] = fmt::format("{} {}", server.name(), *settings.checks_on);
  }
  Process process(command);
  ScriptRun run{wait_for(process, settings), process.take_output(), {}, std::move(recorder).finish(server.finish())};
  const std::string names = read_file(failed_tests, std::size_t{1} << 28);
  for (const std::string_view name : split(names, "\n")) run.failed_tests.emplace(name);
  return run;
}

}  // namespace tridiff
