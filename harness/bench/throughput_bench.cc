// Kernels per second of a default campaign, against only compiling the same kernels on the same cores.
#include <atomic>
#include <utility>

#include "fuzzers/generator.h"
#include "harness/bench/bench.h"
#include "harness/campaign.h"
#include "harness/parallel.h"
#include "reports/summary.h"

namespace tridiff {
namespace {

struct Timing {
  double start_up = 0;
  double work = 0;
};

// Workers start on first use, so keep as many busy at once as there are cores.
void start_workers(const Rig& rig) {
  const Case small = generate({rig.target(), Profile::Default, 1, 4}, 0, 0);
  for (const auto& backend : rig.backends()) {
    parallel_for(rig.jobs(), rig.jobs(), [&](std::size_t) { backend->run({small, {0}}); });
  }
}

struct CampaignRun {
  Timing timing;
  double last_case = 0;  // seconds into the work, up to one late
  Target target;         // with what the active known issues made it avoid
  int capability = 0;
};

CampaignRun time_campaign(const RigSettings& rig_settings, CampaignSettings settings) {
  const Stopwatch clock;
  const Rig rig(rig_settings);
  start_workers(rig);
  const double start_up = clock.seconds();
  std::optional<double> last_case;
  settings.progress = [&](const Summary& summary) {
    if (!last_case && std::cmp_equal(summary.cases, settings.cases)) last_case = summary.seconds;
  };
  const Summary summary = run_campaign(rig, settings);
  const double work = clock.seconds() - start_up;
  fmt::print("{}\n{}\n", describe_rig(rig), summary_text(summary));
  Target target = rig.target();
  target.avoid = KnownIssues(rig, settings.known).to_avoid();
  return {{start_up, work}, last_case.value_or(work), std::move(target), rig.capability()};
}

Timing time_compiling(const RigSettings& rig_settings, const CampaignSettings& campaign, const Target& target) {
  // One input set decides how a kernel is specialized.
  std::vector<Case> cases(campaign.cases);
  parallel_for(cases.size(), usable_cores(), [&](std::size_t i) {
    cases[i] = generate({target, campaign.profile, campaign.input_sets}, campaign.seed, i).with_input(0);
  });
  const Stopwatch clock;
  const Rig rig(rig_settings);
  start_workers(rig);
  const double start_up = clock.seconds();
  std::atomic<std::size_t> compiled = 0;
  parallel_for(cases.size(), rig.jobs(), [&](std::size_t i) {
    if (rig.backends().front()->run({cases[i], {0}}).front().status == Outcome::Status::Compiled) ++compiled;
  });
  const double work = clock.seconds() - start_up;
  fmt::print("Compiling only: {} of {} kernels compiled.\n\n", compiled.load(), cases.size());
  return {start_up, work};
}

void compare(const BenchOptions& options) {
  const ScratchDir scratch;
  const RigSettings defaults = options.rig({});
  const CampaignSettings campaign{
      .out = options.text("out").empty() ? scratch.path() : std::filesystem::path(options.text("out")),
      .seed = options.number("seed"),
      .cases = options.number("kernels"),
      .known = load_known_issues(defaults.installation, {})};
  if (campaign.cases == 0) throw BadInput("--kernels must be at least 1");
  const CampaignRun run = time_campaign(defaults, campaign);
  RigSettings compile_only = options.rig({"cuda-compile"});
  compile_only.arch = fmt::format("sm_{}", run.capability);
  const Timing compiling = time_compiling(compile_only, campaign, run.target);

  const auto row = [kernels = static_cast<double>(campaign.cases)](std::string_view timed, double ours, double theirs) {
    fmt::print("| {:<22} | {:6.1f} in {:5.1f} s | {:6.1f} in {:5.1f} s | {:.2f} |\n", timed, kernels / ours, ours,
               kernels / theirs, theirs, theirs / ours);
  };
  fmt::print("| Timed | Campaign, kernels/s | Compiling only, kernels/s | Ratio |\n|---|--:|--:|--:|\n");
  row("the whole campaign", run.timing.work, compiling.work);
  row("with start-up", run.timing.start_up + run.timing.work, compiling.start_up + compiling.work);
  row("up to the last case", run.last_case, compiling.work);
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) {
  return tridiff::run_bench(argc, argv, {{"kernels", "1500"}, {"out", ""}}, tridiff::compare);
}
