#include "backends/core/toolchain.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "backends/core/named_toolchain.h"
#include "backends/core/worker.h"
#include "kernel/program/op.h"
#include "kernel/targets/target.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;
using Variables = std::map<std::string, std::string>;

// As in workers/probe.py.
constexpr std::array<std::string_view, 5> kCompilerPrefixes{"TRITON_", "DISABLE_", "PTXAS_", "LLVM_", "MLIR_"};
// The case decides these.
constexpr std::array<std::string_view, 3> kByCase{"TRITON_INTERPRET", "TRITON_DEBUG", "TRITON_DEFAULT_FP_FUSION"};
// Each compilation has an empty cache of its own, so that none is ever taken from another toolchain.
constexpr std::array<std::string_view, 4> kCaches{"TRITON_CACHE_DIR", "TRITON_HOME", "TRITON_CACHE_MANAGER",
                                                  "TRITON_REMOTE_CACHE_BACKEND"};

// With -a, a file of plain assignments works too.
constexpr const char* kSource = R"(readonly tridiff_script=$1 tridiff_python=$2 tridiff_out=$3
set --
command -p env -0 >"$tridiff_out/before"
command_not_found_handle() { printf %s "${1%%=*}" >"$tridiff_out/missing"; return 127; }
set -a
source -- "$tridiff_script" 3>&- || exit
command -v -- "$tridiff_python" >"$tridiff_out/python" || :
command -p env -0 >"$tridiff_out/after")";

Variables read_variables(const fs::path& file) {
  const std::string text = read_file(file, std::size_t{1} << 24);
  Variables variables;
  for (const std::string_view entry : split(text, std::string_view("\0", 1)))
    variables.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  return variables;
}

// Sources it once, and keeps what it changed.
void take_script(Toolchain& toolchain, const std::string& script) {
  constexpr std::chrono::minutes kPatience(5);
  if (!fs::is_regular_file(script)) throw BadInput("there is no environment script {}", script);
  const ScratchDir out;
  Process shell({{"bash", "-c", kSource, "bash", fs::absolute(script), toolchain.python, out.path()}});
  receive_message(shell.channel(), std::chrono::steady_clock::now() + kPatience);  // it has none, and ends
  const std::string ending = shell.stop();
  if (!fs::exists(out.path() / "after")) {
    // It may hold secrets, so it stays out of the error, which goes into verdicts.
    std::fputs(shell.take_output().c_str(), stderr);
    throw BadInput("the environment script {} failed ({}); its output is on stderr", script, ending);
  }
  if (fs::exists(out.path() / "missing")) {
    throw BadInput(
        "the environment script {} runs '{:.60}', which is not a command; it must have no byte order mark or CR",
        script, read_file(out.path() / "missing", 1 << 16));
  }
  const std::string python(trim(read_file(out.path() / "python", 1 << 16)));
  if (!python.empty()) toolchain.python = python;
  Variables before = read_variables(out.path() / "before");
  for (const auto& [name, value] : read_variables(out.path() / "after")) {
    const auto old = before.extract(name);
    if ((old && old.mapped() == value) || std::ranges::count(kCaches, name) != 0) continue;
    toolchain.variables[name] = value;
    if (std::ranges::any_of(kCompilerPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); }))
      toolchain.settings.insert(name);
  }
  for (const auto& [name, value] : before) toolchain.unset.insert(name);
}

void take_environment(Toolchain& toolchain, const Environment& environment) {
  toolchain.environment = environment.text();
  if (!environment.script.empty()) take_script(toolchain, environment.script);
  for (const std::string& setting : environment.settings) {
    const std::size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos) throw BadInput("a setting is NAME=VALUE, not '{}'", setting);
    toolchain.variables[setting.substr(0, equals)] = setting.substr(equals + 1);
    toolchain.settings.insert(setting.substr(0, equals));
  }
  for (const std::string& name : toolchain.settings) {
    if (std::ranges::count(kByCase, name) != 0)
      throw BadInput("the setting {} has no effect: each case decides that for itself", name);
    if (std::ranges::count(kCaches, name) != 0)
      throw BadInput("the setting {} has no effect: each kernel is compiled with an empty cache of its own", name);
  }
}

// Of the file that the path leads to, through any links.
std::string stamp_of(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return "missing\n";
  return fmt::format("{} {} {} {} {} {}\n", file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec,
                     file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

// Empty for a binary. A script that stands in for Python can change the compiler and leave the fingerprint as it is.
std::string hash_of_script(const fs::path& program) {
  std::ifstream file(program);
  std::string text;
  if (file.get() != '#' || !std::getline(file, text, '\0')) return {};
  return stable_hash(text);
}

}  // namespace

Installation Installation::of_this_executable() {
  return {fs::read_symlink("/proc/self/exe").parent_path().parent_path()};
}

std::string Installation::default_python() const {
  const fs::path beside = prefix / "bin" / "python";
  return fs::exists(beside) ? beside.string() : "python3";
}

std::string Environment::text() const {
  std::vector<std::string> parts = settings;
  if (!script.empty()) parts.insert(parts.begin(), "source " + script);
  return fmt::format("{}", fmt::join(parts, ", "));
}

Toolchain Toolchain::probe(const Installation& installation, const std::string& python,
                           const Environment& environment) {
  Toolchain toolchain{installation, python_for(installation, python)};
  if (!fs::exists(installation.worker("probe.py"))) {
    throw CannotTest("{} is missing; install tridiff again", installation.worker("probe.py").string());
  }
  take_environment(toolchain, environment);
  return toolchain.probe_again();
}

Toolchain Toolchain::probe_again() const {
  Toolchain toolchain = *this;
  Command command = worker("probe.py");
  for (const Op* op : all_ops()) {
    for (const Need& need : op->needs) command.arguments.emplace_back(need.feature);
  }
  for (const std::string_view tuning : all_tunings()) command.arguments.push_back(fmt::format("tuning.{}", tuning));
  Worker prober(command, temporary_folder());
  const Json& facts = prober.greeting();
  toolchain.python_version = facts.at("python");
  toolchain.triton_version = facts.at("triton");
  toolchain.numpy_version = facts.at("numpy");
  toolchain.torch_version = facts.at("torch");
  toolchain.fingerprint = facts.at("fingerprint");
  toolchain.files = facts.at("files");
  facts.at("missing").get_to(toolchain.missing);
  if (const Json parts = facts.value("ascend", Json()); !parts.is_null())
    toolchain.ascend = {parts.at("bishengir"), parts.at("cann"), parts.at("torch_npu")};
  facts.at("watched").get_to(toolchain.watched_files);
  toolchain.probed_stamp = toolchain.stamp();
  toolchain.wrapper = hash_of_script(find_program(python));
  return toolchain;
}

std::string Toolchain::stamp() const {
  std::string text = stamp_of(find_program(python));
  for (const std::string& file : watched_files) text += stamp_of(file);
  return stable_hash(text);
}

bool Toolchain::suits(const BackendInfo& backend) const {
  return backend.distribution == Distribution::Any ||
         backend.distribution == (ascend ? Distribution::Ascend : Distribution::Upstream);
}

void Toolchain::check_settings(int capability) const {
  if (settings.empty()) return;
  Command command = worker("settings.py");
  command.arguments.insert(command.arguments.end(), {python, std::to_string(capability)});
  command.arguments.insert(command.arguments.end(), settings.begin(), settings.end());
  Worker checker(command, temporary_folder());
  const Variables complaints = checker.greeting().at("complaints");
  if (complaints.empty()) return;
  const auto& [name, why] = *complaints.begin();
  // Any other value may be a secret.
  throw BadInput("the setting {}{} has no effect: {}", name, name.ends_with("PATH") ? "=" + variables.at(name) : "",
                 why);
}

Command Toolchain::worker(std::string_view script) const {
  // One thread each: there is a worker for every core, and they fork. The case alone decides
  // between compiling and interpreting, and whether checks are on.
  Command command{
      {python, installation.worker(script)},
      {{"OMP_NUM_THREADS", "1"}, {"OPENBLAS_NUM_THREADS", "1"}, {"TRITON_INTERPRET", "0"}, {"TRITON_DEBUG", "0"}},
      unset};
  command.environment.insert(variables.begin(), variables.end());
  for (const std::string_view name : kCaches) command.unset.emplace(name);
  return command;
}

}  // namespace tridiff
