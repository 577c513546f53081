// Campaigns of equal time in the simulator, on distinct features and distinct causes: one that compiles each kernel
// that is generated, and one that is steered, or with `--corpus yes` also breeds from a corpus.
#include <array>
#include <set>

#include "bench/bench.h"
#include "fuzzers/generator/generator.h"
#include "harness/campaign/campaign.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

constexpr std::array<std::string_view, 2> kArms{"unsteered", "steered"};

// What one campaign found, or several together.
struct Yield {
  std::int64_t cases = 0;
  std::set<std::string> features;
  std::set<std::string> causes;  // the known issues that it met
  std::set<std::string> causes_at_run_time;
  std::set<std::string> others;  // may be the same as each other, or as a cause

  void add(const Summary& summary) {
    cases += summary.cases;
    for (const auto& [feature, count] : summary.features) features.insert(feature);
    for (const Finding& finding : summary.findings) {
      (finding.known ? causes : others).insert(finding.id);
      if (finding.known && finding.kind != FailureKind::CompileCrash && finding.kind != FailureKind::Hang)
        causes_at_run_time.insert(finding.id);
    }
  }

  void print(std::string_view seed, std::string_view arm) const {
    fmt::print("| {} | {} | {} | {} | {} | {} | {} |\n", seed, arm, cases, features.size(), causes.size(),
               causes_at_run_time.size(), others.size());
    std::fflush(stdout);
  }
};

// They name the cause of a failure at little cost. The generator does not avoid them.
std::vector<KnownIssue> issues_to_count(const Installation& installation) {
  std::vector<KnownIssue> issues = load_known_issues(installation, {"shipped"});
  for (KnownIssue& issue : issues) issue.avoid.clear();
  return issues;
}

void compare(const BenchOptions& options) {
  if (options.number("seeds") == 0) throw BadInput("--seeds must be at least 1");
  const ScratchDir scratch;
  const std::filesystem::path out = options.text("out").empty() ? scratch.path().string() : options.text("out");
  TestbedSettings settings = options.testbed({"cuda-sim"});
  if (settings.jobs == 0) settings.jobs = std::max<std::size_t>(1, usable_cores() / kArms.size());
  const std::array<Testbed, 2> testbeds{Testbed(settings), Testbed(settings)};
  fmt::print("{}seconds: {}\n\n", describe_testbed(testbeds[0]), options.number("seconds"));
  fmt::print(
      "| Seed | Campaign | Cases | Features | Causes | At run time | Other failures "
      "|\n|---|---|--:|--:|--:|--:|--:|\n");

  const GeneratorSettings generator{.target = testbeds[0].target(), .input_sets = options.number("input-sets")};
  const CaseSource unsteered{"unsteered",
                             [&](std::uint64_t seed, std::uint64_t index) { return generate(generator, seed, index); },
                             [](std::uint64_t /*index*/) { return false; }};
  std::array<Yield, 2> totals;
  for (std::uint64_t n = 0; n < options.number("seeds"); ++n) {
    const std::uint64_t seed = options.number("seed") + n;
    const ScratchDir corpus;  // each starts empty
    std::array<Yield, 2> yields;
    // At the same time, so that whatever else the machine does slows both alike.
    parallel_for(kArms.size(), kArms.size(), [&](std::size_t arm) {
      const bool is_steered = kArms.at(arm) == "steered";
      LocalExecutor executor(testbeds.at(arm));
      Store store(out / fmt::format("{}-{}", kArms.at(arm), seed));
      const Summary summary =
          run_campaign(executor, store,
                       {.seed = seed,
                        .seconds = static_cast<double>(options.number("seconds")),
                        .input_sets = generator.input_sets,
                        .known = issues_to_count(settings.installation),
                        .corpus = is_steered && options.text("corpus") == "yes" ? corpus.path() : "",
                        .triage_share = 0,
                        .source = is_steered ? std::nullopt : std::optional(unsteered)})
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
  return tridiff::run_bench(argc, argv,
                            {{"seconds", "300"}, {"seeds", "3"}, {"input-sets", "3"}, {"corpus", "no"}, {"out", ""}},
                            tridiff::compare);
}
