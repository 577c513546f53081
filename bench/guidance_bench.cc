// Guided against unguided campaigns of equal time, compile-only, on distinct features and distinct bugs.
#include <array>
#include <set>

#include "bench/bench.h"
#include "harness/campaign/campaign.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

constexpr std::array<std::string_view, 2> kArms{"unguided", "guided"};

// What one campaign found, or several together.
struct Yield {
  std::int64_t cases = 0;
  std::set<std::string> features;
  std::set<std::string> bugs;       // named by triage, or known
  std::set<std::string> untriaged;  // may be the same as each other, or as a bug

  void add(const Summary& summary) {
    cases += summary.cases;
    for (const auto& [feature, count] : summary.features) features.insert(feature);
    for (const Finding& finding : summary.findings)
      (finding.known || finding.blame ? bugs : untriaged).insert(finding.id);
  }

  void print(std::string_view seed, std::string_view arm) const {
    fmt::print("| {} | {} | {} | {} | {} | {} |\n", seed, arm, cases, features.size(), bugs.size(), untriaged.size());
    std::fflush(stdout);
  }
};

void compare(const BenchOptions& options) {
  if (options.number("seeds") == 0) throw BadInput("--seeds must be at least 1");
  const ScratchDir scratch;
  const std::filesystem::path out = options.text("out").empty() ? scratch.path().string() : options.text("out");
  TestbedSettings settings = options.testbed({"cuda-compile"});
  if (settings.jobs == 0) settings.jobs = std::max<std::size_t>(1, usable_cores() / kArms.size());
  const std::array<Testbed, 2> testbeds{Testbed(settings), Testbed(settings)};
  fmt::print("{}seconds: {}\n\n", describe_rig(testbeds[0]), options.number("seconds"));
  fmt::print(
      "| Seed | Campaign | Cases | Distinct features | Distinct bugs | Not triaged |\n|---|---|--:|--:|--:|--:|\n");

  std::array<Yield, 2> totals;
  for (std::uint64_t n = 0; n < options.number("seeds"); ++n) {
    const std::uint64_t seed = options.number("seed") + n;
    const ScratchDir corpus;  // each starts empty
    std::array<Yield, 2> yields;
    // At the same time, so that whatever else the machine does slows both alike.
    parallel_for(kArms.size(), kArms.size(), [&](std::size_t arm) {
      LocalExecutor executor(testbeds.at(arm));
      Store store(out / fmt::format("{}-{}", kArms.at(arm), seed));
      const Summary summary = run_campaign(executor, store,
                                           {.seed = seed,
                                            .seconds = static_cast<double>(options.number("seconds")),
                                            .known = load_known_issues(settings.installation, {options.text("known")}),
                                            .corpus = kArms.at(arm) == "guided" ? corpus.path() : ""})
                                  .summary;
      yields.at(arm).add(summary);
      totals.at(arm).add(summary);
    });
    for (std::size_t arm = 0; arm < kArms.size(); ++arm) yields.at(arm).print(std::to_string(seed), kArms.at(arm));
  }
  for (std::size_t arm = 0; arm < kArms.size(); ++arm) totals.at(arm).print("together", kArms.at(arm));
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) {
  return tridiff::run_bench(argc, argv, {{"seconds", "300"}, {"seeds", "3"}, {"known", "none"}, {"out", ""}},
                            tridiff::compare);
}
