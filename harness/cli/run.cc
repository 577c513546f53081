// tridiff run
#include "harness/run/run.h"

#include <algorithm>

#include "harness/capture/case_files.h"
#include "harness/cli/capture_output.h"
#include "harness/cli/commands.h"
#include "harness/gate/bundle.h"
#include "harness/run/modules.h"
#include "reports/summary/summary.h"
#include "support/lists.h"

namespace tridiff {
namespace {

struct RunOptions {
  TestbedSettings testbed;
  std::vector<std::string> paths;
  std::vector<std::string> known;
  std::string side = "candidate";
  std::string out;
  bool trust = false;
  bool share_captured = false;
  bool json = false;
};

using OpenStore = std::function<Store*()>;

RunSettings settings_of(const RunOptions& options) {
  RunSettings settings{.next = {},
                       .known = load_known_issues(options.testbed.checked().installation, options.known),
                       .share_captured = options.share_captured,
                       .console = {.interrupted = catch_interrupts(), .say = note}};
  if (!options.json) settings.report = [](std::string_view text) { print(printable(text)); };
  return settings;
}

RunResults run_files(const RunOptions& options, const OpenStore& open_store) {
  const std::vector<std::filesystem::path> files = find_cases(options.paths);
  // Bad input is refused before anything runs.
  bool captured = false;
  for (const std::filesystem::path& file : files) {
    if (is_module_file(file)) {
      load_module(file);
      continue;
    }
    const bool has_source = load_runnable_case(file, options.trust).source != nullptr;
    // Undefined behaviour in a user's kernel is a result, and does not keep the others from running.
    if (!has_source) load_defined_case(file);
    captured |= has_source;
  }
  if (captured && !options.trust) note(kRunsAsImported);
  RunSettings settings = settings_of(options);
  std::atomic<std::size_t> taken = 0;
  settings.next = [&]() -> std::optional<NamedCase> {
    const std::size_t i = taken++;
    if (i >= files.size()) return {};
    const std::filesystem::path folder = files[i].has_parent_path() ? files[i].parent_path() : ".";
    if (is_module_file(files[i])) return NamedCase{files[i], {}, folder, load_module(files[i])};
    return NamedCase{files[i], load_runnable_case(files[i], options.trust), folder};
  };
  Store* const store = open_store();
  settings.triages = store != nullptr;
  return run_cases(Testbed(options.testbed), store, settings);
}

RunResults run_bundle(const RunOptions& options, const OpenStore& open_store) {
  if (options.paths.size() != 1 || !options.testbed.toolchain.empty())
    throw BadInput("a bundle runs alone, with no other cases and no --toolchain");
  if (options.trust) throw BadInput("a bundle holds compiled kernels, so --trust-source cannot go with it");
  const auto side = parse_name<std::size_t>(kSideNames, options.side, "--side");
  Bundle bundle(options.paths.front());
  RunSettings settings = settings_of(options);
  Store* const store = open_store();
  const std::unique_ptr<Testbed> testbed =
      bundle.testbed(std::min(side, bundle.toolchains().size() - 1), options.testbed);
  if (!testbed->no_device_reason().empty()) {
    throw CannotTest(
        "there is no device ({}); add --backend cuda-sim to simulate the bundle's kernels, or --backend cuda-compile "
        "to see "
        "only how they compiled",
        testbed->no_device_reason());
  }
  const std::unique_ptr<Agenda> agenda = bundle.agenda();
  settings.seed = agenda->seed;
  settings.are_generated = agenda->suites.size() != 1 || !agenda->suites.contains(Suite::User);
  settings.next = [&]() -> std::optional<NamedCase> {
    const std::optional<Work> work = agenda->next();
    if (!work) return {};
    return NamedCase{work->label(),
                     work->suite == Suite::Sweeps && testbed->device() ? SweepWork(*work).whole(false) : work->c,
                     {},
                     {},
                     [work](std::string_view backend) { return work->group(backend); }};
  };
  return run_cases(*testbed, store, settings);
}

ExitStatus run(RunOptions options, Arguments arguments) {
  const bool is_bundle = std::ranges::any_of(options.paths, Bundle::is_one);
  if (!is_bundle && arguments.given("--side")) throw BadInput("--side is for a bundle");
  // A bundle's failing cases have no files of their own.
  if (is_bundle && options.out.empty()) options.out = "tridiff-out/bundle";
  RunResults results;
  const auto run_all = [&](const OpenStore& open_store) {
    results = is_bundle ? run_bundle(options, open_store) : run_files(options, open_store);
    return results.campaign;
  };
  if (options.out.empty()) {
    run_all([] { return nullptr; });
  } else {
    with_results(options.out, CommandName::Run,
                 [&](const auto& open_store) { return run_all([&] { return &open_store(); }); });
  }
  const Conclusion conclusion = conclude(results.campaign);
  Json json = summary_json(results.campaign.summary, conclusion);
  for (const auto& [file, assessment] : results.kernels) json["kernels"].push_back(assessment_json(file, assessment));
  print(options.json ? json_text(json) + "\n" : "\n" + summary_text(results.campaign.summary, conclusion));
  return conclusion.status();
}

}  // namespace

Action run_command(Arguments arguments) {
  const auto options = std::make_shared<RunOptions>();
  arguments.option("cases", options->paths, "Case files, folders of them, files of IR, or one bundle", true);
  arguments.option("--side", options->side, "Of a bundle with two toolchains: baseline or candidate");
  arguments.option(
      "--out", options->out,
      "A results folder, in which the failures are also reduced and blamed (for a bundle: tridiff-out/bundle)");
  arguments.flag("--share-captured", options->share_captured, kShareHelp);
  arguments.flag("--trust-source", options->trust, kTrustHelp);
  arguments.known(options->known);
  arguments.testbed(options->testbed);
  arguments.json(options->json);
  return [=] { return run(*options, arguments); };
}

}  // namespace tridiff
