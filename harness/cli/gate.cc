// tridiff gate
#include "harness/gate/gate.h"

#include <algorithm>
#include <cmath>

#include "harness/cli/gate_options.h"
#include "harness/gate/bundle.h"
#include "harness/gate/scripts.h"
#include "harness/run/replay.h"
#include "reports/summary/summary.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

struct GateOptions {
  TestbedSettings testbed;
  SidesOptions sides;
  WorkOptions work;
  GateSettings gate;
  ScriptSettings scripts;
  std::string bundle;
  bool reverse = false;
  std::string waivers;
  std::vector<std::string> fail_on;
  std::string out = "tridiff-out/gate";
  bool json = false;
};

std::vector<Topic> parse_topics(const std::vector<std::string>& names) {
  std::vector<Topic> topics;
  for (const std::string& name : names) {
    const auto* const found = std::ranges::find(kTopicNames, name);
    if (found == kTopicNames.end())
      throw BadInput("--fail-on takes one of {}, not '{}'", fmt::join(kTopicNames, ", "), name);
    topics.push_back(static_cast<Topic>(found - kTopicNames.begin()));
  }
  return topics;
}

void write_reports(const GateReport& report, const fs::path& out) {
  std::error_code error;
  fs::create_directories(out, error);
  if (error) throw CannotTest("cannot make the folder {}: {}", out.string(), error.message());
  write_file(out / "verdict.md", gate_markdown(report));
  write_file(out / "junit.xml", gate_junit(report));
  write_file(out / "verdict.json", gate_json(report) + "\n");
}

void write_obstacle(std::string text, const fs::path& out) {
  GateReport report;
  report.obstacles.push_back(std::move(text));
  write_reports(report, out);
}

// Earlier findings stay, and may even be this gate's cases.
fs::path unused_folder(const fs::path& out) {
  int number = 1;
  while (fs::exists(out / fmt::format("findings-{}", number))) ++number;
  return out / fmt::format("findings-{}", number);
}

BySide<std::unique_ptr<Testbed>> bundled_testbeds(Bundle& bundle, const GateOptions& options, Arguments arguments) {
  for (const char* const name : {"cases", "--suite", "--cases", "--seed", "--profile", "--input-sets", "--reduce-time",
                                 "--script", "--trust-source"}) {
    if (arguments.given(name))
      throw BadInput("a bundle brings its own cases and no compiler, so '{}' cannot go with --bundle", name);
  }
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

GateReport decide(GateOptions& options, Arguments arguments) {
  const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  const std::vector<Waiver> waivers =
      options.waivers.empty() ? std::vector<Waiver>() : load_waivers(options.waivers, today);
  const std::vector<Topic> fail_on = parse_topics(options.fail_on);
  WorkOptions& work = options.work;
  GateSettings& settings = options.gate;
  std::optional<Bundle> bundle;
  BySide<std::unique_ptr<Testbed>> testbeds;
  if (options.bundle.empty()) {
    if (options.reverse) throw BadInput("--reverse is for --bundle");
    for (const std::string& script : options.scripts.scripts) {
      if (!fs::is_regular_file(script)) throw BadInput("there is no script {}", script);
    }
    work.has_other_work = !options.scripts.scripts.empty();
    work.resolve(arguments, options.testbed.installation, {Suite::Known, Suite::Corpus, Suite::Sweeps, Suite::Fresh});
    settings.known = work.settings.known;
    // Whoever names all the work does not ask for a number of cases.
    const bool only_own = std::ranges::all_of(work.settings.suites, [](Suite suite) { return suite == Suite::User; });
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
    throw CannotTest(
        "there is no device ({}), so no compiled kernel can be checked; to gate without one, name --backend "
        "{}-compile{}",
        testbed->no_device_reason(), testbed->arch().is_ascend() ? "ascend" : "cuda",
        bundle ? "" : " and --backend interpreter, or take a 'tridiff bundle' to a GPU");
  }

  settings.folder = unused_folder(options.out);
  settings.seconds = work.seconds;
  settings.allow_same = options.sides.allow_same;
  settings.progress = Ticker();
  settings.interrupted = catch_interrupts();
  const auto plan = [&](Target target) {
    std::unique_ptr<Agenda> agenda =
        bundle ? bundle->agenda() : plan_work(work.settings, options.testbed.installation, std::move(target));
    note(fmt::format("Gating Triton {} against the baseline {} with seed {} on {}, into {}.",
                     testbeds[kCandidate]->toolchain().triton_version, testbeds[kBaseline]->toolchain().triton_version,
                     agenda->seed, fmt::join(testbeds[kCandidate]->backend_names(), " and "), options.out));
    return agenda;
  };
  GateReport report = run_gate({testbeds[kBaseline].get(), testbeds[kCandidate].get()}, plan, settings);
  gate_scripts(options.scripts, settings.folder, settings.interrupted, report);
  if (work.as_imported != 0)
    report.untested.push_back(
        fmt::format("The own source of {}, which needs --trust-source.", counted(work.as_imported, "captured case")));
  report.bundle = options.bundle;
  report.fail_on = fail_on;
  report.apply(waivers);
  return report;
}

ExitStatus gate(GateOptions& options, Arguments arguments) {
  // However this ends, an earlier verdict must not be taken for this one.
  write_obstacle("The gate did not finish.", options.out);
  GateReport report;
  try {
    report = decide(options, arguments);
  } catch (const std::exception& error) {
    write_obstacle(error.what(), options.out);
    throw;
  }
  print(options.json ? gate_json(report) + "\n" : gate_text(report));
  write_reports(report, options.out);
  note(fmt::format("The verdict is in {}: verdict.md, junit.xml and verdict.json.", options.out));
  constexpr std::array kStatuses{kNothingNew, kNewFindings, kCannotTest};
  return kStatuses.at(static_cast<std::size_t>(report.verdict()));
}

}  // namespace

Action gate_command(Arguments arguments) {
  const auto options = std::make_shared<GateOptions>();
  options->sides.declare(arguments);
  arguments.option("--bundle", options->bundle, "Take both sides and the cases from this bundle");
  arguments.flag("--reverse", options->reverse, "Take the bundle's candidate as the baseline, and the other way round");
  options->work.declare(arguments);
  arguments.flag("--trust-source", options->work.settings.trust, kTrustHelp);
  arguments.option("--script", options->scripts.scripts, "A Python script to run on both sides; may repeat");
  arguments.duration("--script-time", options->scripts.seconds, "When one run of a script has failed (default: 30m)");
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
