// tridiff gate
#include "harness/gate/gate.h"

#include <algorithm>
#include <cmath>

#include "harness/capture/case_files.h"
#include "harness/cli/gate_options.h"
#include "harness/gate/bundle.h"
#include "reports/summary/gate.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

struct GateOptions {
  TestbedSettings testbed;
  SidesOptions sides;
  WorkOptions work;
  GateSettings gate;
  std::vector<std::string> scripts;  // those of --script
  const ScriptWords* script = nullptr;
  std::string bundle;
  bool reverse = false;
  std::string waivers;
  std::vector<std::string> fail_on;
  std::string out = "tridiff-out/gate";
  bool json = false;
};

// The verdict of a gate that has no campaign.
void write_obstacle(std::string text, const std::filesystem::path& out) {
  StoredCampaign campaign{.setup = {CommandName::Gate}, .gate = GateRecord()};
  campaign.summary.obstacles.push_back(std::move(text));
  write_verdict(campaign, out);
}

std::string gate_progress(const Summary& summary) {
  const auto regressions =
      std::ranges::count_if(summary.findings, [](const Finding& each) { return each.is(Change::Regression); });
  return fmt::format("{:.0f} s: {} on both sides, {}", summary.seconds, counted(summary.cases, "case"),
                     counted(regressions, "regression"));
}

// `a.py b.py` are two scripts, and in `a.py --config b.py` or `a.py -- b.py` the first gets the rest.
std::vector<GateScript> scripts_of(const GateOptions& options) {
  std::vector<GateScript> scripts;
  const std::vector<std::string>& words = options.script->words;
  if (!options.script->has_dashes && std::ranges::all_of(words, [](const std::string& word) {
        return word.ends_with(".py") && !word.starts_with('-');
      })) {
    for (const std::string& word : words) scripts.push_back({{{word}}});
  } else if (!words.empty()) {
    scripts.push_back({{words}});
  }
  for (const std::string& path : options.scripts)
    scripts.push_back({{{path.starts_with('-') ? "./" + path : path}}, false});
  for (const auto& [script, must_launch] : scripts) {
    const std::string& first = script.arguments.front();
    if (script.arguments == std::vector<std::string>{"-m"}) throw BadInput("name a module after -m");
    if (first != "-m" && !fs::is_regular_file(first)) throw BadInput("there is no script {}", first);
  }
  return scripts;
}

BySide<std::unique_ptr<Testbed>> bundled_testbeds(Bundle& bundle, const GateOptions& options, Arguments arguments) {
  for (const char* const name : {"cases", "--suite", "--cases", "--seed", "--profile", "--input-sets", "--reduce-time",
                                 "--script", "--trust-source"}) {
    if (arguments.given(name))
      throw BadInput("a bundle brings its own cases and no compiler, so '{}' cannot go with --bundle", name);
  }
  if (!options.script->words.empty())
    throw BadInput("a bundle brings no compiler, so a script cannot go with --bundle");
  if (options.sides.any_given()) throw BadInput("a bundle brings its own baseline and candidate");
  const std::vector<Toolchain>& toolchains = bundle.toolchains();
  if (toolchains.size() != 2)
    throw BadInput("the bundle {} has one toolchain; use 'tridiff run', or make it with --baseline and --candidate",
                   options.bundle);
  if (!options.sides.allow_same) require_different(toolchains[kBaseline], toolchains[kCandidate]);
  BySide<std::unique_ptr<Testbed>> testbeds;
  parallel_for(2, 2, [&](std::size_t side) {
    testbeds.at(side) = bundle.testbed(options.reverse ? 1 - side : side, options.testbed);
  });
  return testbeds;
}

StoredCampaign decide(GateOptions& options, Arguments arguments, Store& store) {
  WorkOptions& work = options.work;
  GateSettings& settings = options.gate;
  const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  if (!options.waivers.empty()) settings.waivers = load_waivers(options.waivers, today);
  for (const std::string& name : options.fail_on)
    settings.record.fail_on.push_back(parse_name<Topic>(kTopicNames, name, "--fail-on"));
  settings.record.bundle = options.bundle;
  std::optional<Bundle> bundle;
  BySide<std::unique_ptr<Testbed>> testbeds;
  if (options.bundle.empty()) {
    if (options.reverse) throw BadInput("--reverse is for --bundle");
    settings.scripts = scripts_of(options);
    work.has_other_work = !settings.scripts.empty();
    std::vector<Suite> suites{Suite::Known, Suite::Corpus, Suite::Sweeps, Suite::Fresh};
    if (!options.script->words.empty() && !arguments.given("--time") && !arguments.given("--cases")) suites.clear();
    work.resolve(arguments, options.testbed.installation, std::move(suites));
    settings.known = work.settings.known;
    // Whoever names all the work does not ask for a number of cases.
    const bool only_own = std::ranges::all_of(work.settings.suites, [](Suite suite) { return suite == Suite::User; });
    settings.has_cases = !only_own || !work.settings.files.empty();
    if (only_own && work.has_other_work && !arguments.given("--min-cases")) settings.least_cases = 0;
    if (!arguments.given("--reduce-time") && !std::isinf(work.seconds))
      settings.reduce_seconds = std::max(settings.reduce_seconds, work.seconds / 4);
    testbeds = options.sides.start(options.testbed);
  } else {
    settings.known = load_known_issues(options.testbed.installation, work.known);
    settings.reduce_seconds = 0;
    testbeds = bundled_testbeds(bundle.emplace(options.bundle), options, arguments);
  }
  for (const std::unique_ptr<Testbed>& testbed : testbeds) {
    if (testbed->no_device_reason().empty()) continue;
    const std::string_view other = backend_without_device(testbed->toolchain()).name;
    if (settings.has_cases) {
      throw CannotTest(
          "there is no device ({}), so the machine code cannot be checked; to gate without one, name --backend {}{}",
          testbed->no_device_reason(), other,
          bundle ? "" : " and --backend interpreter, or take a 'tridiff bundle' to a GPU");
    }
    settings.obstacles = {fmt::format("There is no device ({}). To let a gate pass without one, name --backend {}.",
                                      testbed->no_device_reason(), other)};
  }

  settings.seconds = work.seconds;
  settings.allow_same = options.sides.allow_same;
  settings.console = terminal_console(gate_progress);
  if (work.as_imported != 0) {
    settings.record.untested.push_back(
        fmt::format("The own source of {}, which needs --trust-source.", counted(work.as_imported, "captured case")));
  }
  const auto plan = [&](Target target) {
    std::unique_ptr<Agenda> agenda =
        bundle ? bundle->agenda() : plan_work(work.settings, options.testbed.installation, std::move(target));
    note(fmt::format("Gating Triton {} against the baseline {} with seed {} on {}, into {}.",
                     testbeds[kCandidate]->toolchain().triton_version, testbeds[kBaseline]->toolchain().triton_version,
                     agenda->seed, fmt::join(testbeds[kCandidate]->backend_names(), " and "), options.out));
    return agenda;
  };
  return run_gate({testbeds[kBaseline].get(), testbeds[kCandidate].get()}, store, plan, settings);
}

ExitStatus gate(GateOptions& options, Arguments arguments) {
  // However this ends, an earlier verdict must not be taken for this one.
  write_obstacle("The gate did not finish.", options.out);
  const StoredCampaign campaign = with_results(options.out, CommandName::Gate, [&](const auto& open_store) {
    try {
      return decide(options, arguments, open_store());
    } catch (const std::exception& error) {
      write_obstacle(obstacle_of(error), options.out);
      throw;
    }
  });
  print(options.json ? gate_json(campaign) + "\n" : gate_text(campaign));
  write_verdict(campaign, options.out);
  note(fmt::format("The verdict is in {}: verdict.html, verdict.md, junit.xml and verdict.json.", options.out));
  return conclude(campaign).status();
}

}  // namespace

Action gate_command(Arguments arguments) {
  const auto options = std::make_shared<GateOptions>();
  options->sides.declare(arguments);
  arguments.option("--bundle", options->bundle, "Take both sides and the cases from this bundle");
  arguments.flag("--reverse", options->reverse, "Take the bundle's candidate as the baseline, and the other way round");
  options->work.declare(arguments);
  arguments.flag("--trust-source", options->work.settings.trust, kTrustHelp);
  arguments.flag("--share-captured", options->gate.share_captured, kShareHelp);
  arguments.option("--script", options->scripts,
                   "A script to run beside the default suites, even if it launches no kernel; may repeat");
  options->script = &arguments.script(ScriptWords::Start::AfterOthers);
  arguments.option("--slower-by", options->gate.record.slower_by, 1, 1'000'000,
                   "Fail if a launch of your scripts takes over this many percent more time (default: 10)");
  arguments.duration("--budget", options->gate.budget,
                     "About how long to judge a launch of your scripts (default: 0.25s)");
  arguments.duration("--script-time", options->gate.script_seconds,
                     "When one run of a script has failed (default: 30m)");
  arguments.duration("--reduce-time", options->gate.reduce_seconds,
                     "How long to reduce regressions afterwards (default: 2m, or a quarter of --time)");
  arguments.option("--min-cases", options->gate.least_cases, 1, INT64_MAX,
                   "With fewer compared on a backend, it cannot pass (default: 50)");
  arguments.option("--waivers", options->waivers, "A file that names the regressions to accept");
  arguments.option("--fail-on", options->fail_on,
                   fmt::format("Also fail on one of {}; may repeat", fmt::join(kTopicNames, ", ")));
  arguments.option("--out", options->out, "The folder for the verdict and the findings");
  arguments.backends(options->testbed);
  arguments.json(options->json);
  return [=] { return gate(*options, arguments); };
}

}  // namespace tridiff
