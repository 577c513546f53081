#include "harness/cli/gate_options.h"

#include <algorithm>
#include <random>

#include "harness/capture/case_files.h"
#include "harness/gate/gate.h"

namespace tridiff {

void SidesOptions::declare(Arguments arguments) {
  arguments.option("--baseline", pythons[kBaseline], "The Python whose Triton is in use today");
  arguments.option("--candidate", pythons[kCandidate], "The Python whose Triton is to replace it");
  for (const std::size_t side : {kBaseline, kCandidate}) {
    const std::string_view name = kSideNames.at(side);
    arguments.option(fmt::format("--{}-env", name), environments.at(side).settings,
                     fmt::format("NAME=VALUE for the {} alone; may repeat", name));
    arguments.option(fmt::format("--{}-script", name), environments.at(side).script,
                     fmt::format("A script for bash to source before it starts the {}", name));
  }
  arguments.flag("--allow-same", allow_same, "Go on even if nothing tells the sides apart");
}

bool SidesOptions::any_given() const {
  return !(pythons[kBaseline] + pythons[kCandidate] + environments[kBaseline].text() + environments[kCandidate].text())
              .empty();
}

BySide<std::unique_ptr<Testbed>> SidesOptions::start(const TestbedSettings& settings) const {
  if (pythons[kBaseline].empty() || pythons[kCandidate].empty())
    throw BadInput("give both --baseline PYTHON and --candidate PYTHON");
  settings.checked();
  const auto on_each = [](const std::function<void(std::size_t)>& step) {
    parallel_for(2, 2, [&](std::size_t side) {
      try {
        step(side);
      } catch (const BadInput& error) {
        throw BadInput("the {}: {}", kSideNames.at(side), error.what());
      } catch (const CannotTest& error) {
        throw CannotTest("the {}: {}", kSideNames.at(side), error.what());
      }
    });
  };
  BySide<Toolchain> toolchains;
  BySide<std::unique_ptr<Testbed>> testbeds;
  on_each([&](std::size_t side) {
    toolchains.at(side) = Toolchain::probe(settings.installation, pythons.at(side), environments.at(side));
  });
  // If a setting is why they are the same, that is the better message.
  const bool has_settings = !toolchains[kBaseline].settings.empty() || !toolchains[kCandidate].settings.empty();
  if (!allow_same && !has_settings) require_different(toolchains[kBaseline], toolchains[kCandidate]);
  on_each([&](std::size_t side) {
    testbeds.at(side) = std::make_unique<Testbed>(settings, toolchains.at(side));
    toolchains.at(side).check_settings(testbeds.at(side)->capability());
  });
  if (!allow_same) require_different(toolchains[kBaseline], toolchains[kCandidate]);
  return testbeds;
}

void WorkOptions::declare(Arguments arguments) {
  arguments.option("cases", paths, "Your own case files, or folders of them");
  arguments.option("--suite", suites, "One of known, corpus, sweeps, fresh, smaller, or none; may repeat");
  arguments.duration("--time", seconds, "How long to start cases (default: 10m, if fresh cases would not end)");
  arguments.option("--cases", settings.cases, 1, kNoEnd, "How many fresh cases to generate");
  arguments.option("--seed", settings.seed, 0, UINT64_MAX,
                   "Decides the fresh cases and the order (default: a random one, which is printed)");
  arguments.option("--profile", profile, fmt::format("For fresh cases: one of {}", fmt::join(kProfileNames, ", ")));
  arguments.option("--input-sets", settings.input_sets, 1, kMostGeneratedSets, "For each fresh case (default: 16)");
  arguments.known(known);
}

void WorkOptions::resolve(Arguments arguments, const Installation& installation, std::vector<Suite> by_default) {
  constexpr double kDefaultSeconds = 600;
  if (suites.empty()) settings.suites = std::move(by_default);
  for (const std::string& name : suites) {
    if (name != "none") settings.suites.push_back(parse_suite(name));
  }
  const bool fresh = std::ranges::count(settings.suites, Suite::Fresh) != 0;
  if (!fresh && arguments.given("--cases")) throw BadInput("--cases counts fresh cases; add --suite fresh");
  settings.profile = parse_profile(profile);
  settings.files = find_cases(paths);
  for (const std::filesystem::path& file : settings.files)
    as_imported += load_defined_case(file, settings.trust).source && !settings.trust ? 1 : 0;
  if (as_imported != 0) note(kRunsAsImported);
  if (settings.files.empty() && !has_other_work &&
      std::ranges::all_of(settings.suites, [](Suite suite) { return suite == Suite::User || suite == Suite::Smaller; }))
    throw BadInput("there is no work: name some cases, or another --suite");
  settings.known = load_known_issues(installation, known);
  if (!arguments.given("--seed")) settings.seed = std::random_device()();
  if (fresh && !arguments.given("--time") && !arguments.given("--cases")) seconds = kDefaultSeconds;
}

}  // namespace tridiff
