// The `tridiff` executable.
#include <CLI/CLI.hpp>
#include <cmath>
#include <csignal>

#include "harness/cli/commands.h"
#include "harness/cli/settings_file.h"
#include "harness/triage/probe_cache.h"
#include "support/lists.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

struct Entry {
  const char* name;
  const char* help;
  Action (*declare)(Arguments);
};

constexpr std::array kCommands{
    Entry{"fuzz", "Run a campaign of generated cases", fuzz_command},
    Entry{"sweep", "Test single ops and conversions over whole input ranges", sweep_command},
    Entry{"gen", "Write one generated case", gen_command},
    Entry{"show", "Print a case as Triton source", show_command},
    Entry{"run", "Replay cases, or a bundle", run_command},
    Entry{"reduce", "Minimize and blame a failing case", reduce_command},
    Entry{"releases", "Say which releases of Triton have a finding's bug", releases_command},
    Entry{"bisect", "Find the release or the commit that broke a case, or fixed it", bisect_command},
    Entry{"gate", "Decide whether a candidate toolchain is worse than a baseline", gate_command},
    Entry{"bundle", "Compile cases into one file, for a machine with a GPU and no Triton", bundle_command},
    Entry{"check", "Run a Python script, and say whether its kernels are compiled right", check_command},
    Entry{"capture", "Run a Python script and save its launches as cases", capture_command},
    Entry{"merge", "Join the results of several campaigns or shards", merge_command},
    Entry{"report", "Write a results folder as HTML, Markdown and JUnit XML", report_command},
    Entry{"conform", "Run a backend's conformance tests", conform_command},
    Entry{"adopt", "Turn a finding into a known issue", adopt_command},
    Entry{"doctor", "Say what this machine can test, and how to get the rest", doctor_command},
    Entry{"toolchains", "List or clear the toolchains that were installed by name", toolchains_command},
    Entry{"serve", "Work for a campaign on a Dask cluster, which starts it", serve_command},
};

// Each names a program, a machine that runs one, or the environment that decides which one runs.
constexpr std::array<std::string_view, 17> kProgramOptions{
    "toolchain",        "baseline", "candidate", "baseline-env", "candidate-env", "baseline-script",
    "candidate-script", "script",   "bundle",    "scheduler",    "good",          "bad",
    "wheels",           "repo",     "build",     "llvm-repo",    "llvm-build"};

double parse_duration(std::string_view text) {
  const std::size_t unit = text.empty() ? std::string_view::npos : std::string_view("smh").find(text.back());
  if (unit != std::string_view::npos) text.remove_suffix(1);
  const double seconds = parse_number<double>(text) * (unit == 2 ? 3600 : unit == 1 ? 60 : 1);
  if (std::isnan(seconds) || seconds <= 0 || seconds >= 1e9) throw BadInput("out of range");
  return seconds;
}

// Also of the commands that are not running, so that a misspelling shows before it matters.
void check_setting(const CLI::App& app, const Setting& setting) {
  const std::string name = "--" + setting.option;
  // A file may have come with a download, and must not vouch for it.
  if (name == "--trust-source" || name == "--share-captured" || name == "--config" || name == "--help" ||
      name == "--clear" || name == "--listen")
    throw BadInput("{} must be given on the command line", name);
  const std::vector<const CLI::App*> commands = app.get_subcommands(
      [&](const CLI::App* command) { return setting.command.empty() || command->get_name() == setting.command; });
  if (commands.empty()) throw BadInput("there is no command '{}'", setting.command);
  if (std::ranges::any_of(commands, [&](const CLI::App* each) { return each->get_option_no_throw(name) != nullptr; }))
    return;
  if (setting.command.empty()) throw BadInput("no command has the option {}", name);
  throw BadInput("{} has no option {}", setting.command, name);
}

// Gives the command's options that were not typed their values from the file.
void apply_settings(CLI::App& command, const std::string& named) {
  if (command.count() == 0 || command.count("--help") != 0 || named == "none") return;
  const std::string path = named.empty() ? "tridiff.toml" : named;
  if (named.empty() && !std::filesystem::exists(std::filesystem::symlink_status(path))) return;
  std::vector<std::string> taken;
  for (const Setting& setting : read_settings(path)) {
    try {
      check_setting(*command.get_parent(), setting);
      CLI::Option* const option = command.get_option_no_throw("--" + setting.option);
      const bool is_for_it = setting.command.empty() || setting.command == command.get_name();
      if (!is_for_it || option == nullptr || !option->empty()) continue;
      if (named.empty() && contains(kProgramOptions, setting.option)) {
        throw BadInput(
            "{} chooses code to run, which a file cannot do just by lying in this folder; if you trust the file, add "
            "--config {}",
            setting.option, path);
      }
      option->add_result(setting.values)->run_callback();
      taken.push_back("--" + setting.option);
    } catch (const std::runtime_error& error) {
      throw BadInput("{}: {}", setting.place, error.what());
    }
  }
  if (!taken.empty()) note(fmt::format("From {}: {}.", path, fmt::join(taken, ", ")));
}

// Moves a script and its arguments from the command's words into `script`.
void take_script(const CLI::App& command, std::vector<std::string>& words, ScriptWords& script) {
  std::vector<std::string> ours{words.front()};
  std::vector<std::string>& theirs = script.words;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (*word == "--") {
      script.has_dashes = true;
      const bool are_ours = theirs.empty() && script.start == ScriptWords::Start::AfterOthers;
      std::copy(word + (are_ours ? 0 : 1), words.end(), std::back_inserter(are_ours ? ours : theirs));
      break;
    }
    const std::string name = word->substr(0, word->find('='));
    const bool may_be_ours =
        theirs.empty() ? name.starts_with('-') : name.starts_with("--") && name != "--help" && name != "--config";
    const CLI::Option* const option = may_be_ours ? command.get_option_no_throw(name) : nullptr;
    const bool starts_script = script.start == ScriptWords::Start::First || *word == "-m" || word->ends_with(".py");
    (option == nullptr && (!theirs.empty() || starts_script) ? theirs : ours).push_back(*word);
    if (option == nullptr || option->get_items_expected_max() == 0 || name != *word) continue;
    if (++word == words.end()) throw BadInput("{} needs a value", name);
    ours.push_back(*word);
  }
  words = std::move(ours);
}

ExitStatus run(int argc, char** argv) {
  CLI::App app("A differential fuzzer for the Triton kernel compiler.", "tridiff");
  app.set_version_flag("--version", "tridiff " TRIDIFF_VERSION);
  app.require_subcommand(0, 1);
  std::map<std::string, Action> actions;
  std::map<std::string, ScriptWords> scripts;
  for (const Entry& entry : kCommands) {
    CLI::App& command = *app.add_subcommand(entry.name, entry.help);
    actions[entry.name] = entry.declare(Arguments(command, scripts[entry.name]));
    // CLI11 calls this before it looks for the options that are required.
    command
        .add_option_function<std::string>(
            "--config", [&command](const std::string& named) { apply_settings(command, named); },
            "A file of options, or none (default: tridiff.toml, if it is here)")
        ->type_name("FILE")
        ->force_callback();
  }
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && scripts[words.front()].start != ScriptWords::Start::Never)
    take_script(*app.get_subcommand(words.front()), words, scripts[words.front()]);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::Pass;
  } catch (const CLI::ParseError& error) {
    throw BadInput("{}; see --help", error.what());
  }
  if (!app.get_subcommands().empty()) return actions[app.get_subcommands().front()->get_name()]();
  note(app.help());
  return ExitStatus::BadInput;
}

}  // namespace

void Arguments::option(const std::string& name, std::string& value, const std::string& help, bool required) {
  app_->add_option(name, value, help)->required(required)->default_str(value);
}

void Arguments::option(const std::string& name, std::vector<std::string>& values, const std::string& help,
                       bool required) {
  app_->add_option(name, values, help)->required(required)->allow_extra_args(!name.starts_with('-'));
}

void Arguments::option(const std::string& name, std::uint64_t& value, std::uint64_t least, std::uint64_t most,
                       const std::string& help, bool required) {
  const auto parse = [=, &value](const std::string& text) {
    try {
      value = parse_number<std::uint64_t>(text);
      if (value >= least && value <= most) return;
    } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): the message below says more
    }
    throw BadInput("{} takes a whole number from {} to {}, not '{}'", name, least, most, text);
  };
  app_->add_option_function<std::string>(name, parse, help)->required(required)->type_name("N");
}

void Arguments::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void Arguments::duration(const std::string& name, double& seconds, const std::string& help) {
  const auto parse = [name, &seconds](const std::string& text) {
    try {
      seconds = parse_duration(text);
    } catch (const BadInput&) {
      throw BadInput("{} takes a duration such as 90s, 10m or 8h, not '{}'", name, text);
    }
  };
  app_->add_option_function<std::string>(name, parse, help)->type_name("DURATION");
}

void Arguments::testbed(TestbedSettings& settings) {
  option("--toolchain", settings.toolchain,
         "The Python whose Triton is tested, or a requirement such as triton==3.9.0 (default: the one beside tridiff, "
         "else python3)");
  settings.probe_cache = default_probe_cache();
  backends(settings);
}

void Arguments::backends(TestbedSettings& settings) {
  option("--backend", settings.backends,
         fmt::format("One of {}; may repeat (default: the interpreter and the device)",
                     fmt::join(all_backend_names(), ", ")));
  machine(settings);
}

void Arguments::machine(TestbedSettings& settings) {
  settings.installation = Installation::of_this_executable();
  option("--arch", settings.arch,
         "What to compile for without a device: sm_90 (the default), or an Ascend chip such as Ascend910B4");
  option("--jobs", settings.jobs, 1, 1024, "Workers of each kind (default: the number of cores)");
}

void Arguments::known(std::vector<std::string>& places) {
  option("--known", places, "A folder of known issues, or shipped, or none; may repeat (default: shipped)");
}

void Arguments::json(bool& wanted) { flag("--json", wanted, "Print the result as one JSON object"); }

const ScriptWords& Arguments::script(ScriptWords::Start start) {
  app_->footer(
      "Name SCRIPT or -m MODULE, and its arguments. It RUNS with your rights. Its own options go after --, if tridiff "
      "has the same.");
  script_->start = start;
  return *script_;
}

bool Arguments::given(const std::string& name) const { return app_->count(name) != 0; }

}  // namespace tridiff

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files is then an error, like a full disk
  tridiff::keep_freed_memory();
  try {
    return static_cast<int>(tridiff::run(argc, argv));
  } catch (const std::exception& error) {
    tridiff::note(std::string("tridiff: ") + error.what());
    using enum tridiff::ExitStatus;
    return static_cast<int>(dynamic_cast<const tridiff::BadInput*>(&error) != nullptr ? BadInput : CouldNotTest);
  }
}
