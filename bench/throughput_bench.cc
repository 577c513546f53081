// A campaign's speed against stock triton.compile, and against the loop that a user would write.
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

#include "backends/core/request.h"
#include "bench/bench.h"
#include "fuzzers/guidance/steering.h"
#include "harness/campaign/campaign.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// Workers start on first use, so keep as many busy at once as there are cores.
void start_workers(const Testbed& testbed, const std::function<void(const Job&)>& run) {
  const Case small = self_test_case();
  const Stopwatch clock;
  // A job is over in milliseconds, and the last worker may take seconds.
  constexpr double kSeconds = 3;
  parallel_for(2 * testbed.jobs(), 2 * testbed.jobs(), [&](std::size_t) {
    while (clock.seconds() < (testbed.jobs() == 1 ? 1 : kSeconds)) run({small, {0}});
  });
}

void start_workers(const Testbed& testbed) {
  start_workers(testbed, [&](const Job& job) {
    for (const auto& backend : testbed.backends()) backend->run(job);
  });
}

// Kernels a second up to the start of the last one. After that cores fall idle, for as long as the
// slowest kernel takes, which would bring all sides closer to each other.
class Pace {
 public:
  // Each of the `lanes` takes the next kernel when it has finished one.
  Pace(std::size_t kernels, std::size_t lanes) : kernels_(kernels), lanes_(lanes) {
    if (kernels <= lanes) throw BadInput("--kernels is too small to keep the cores busy");
  }

  void start(std::size_t index) {
    if (index + 1 == kernels_) seconds_ = clock_.seconds();
  }
  double rate() const { return static_cast<double>(kernels_ - lanes_) / seconds_; }

 private:
  std::size_t kernels_;
  std::size_t lanes_;
  Stopwatch clock_;
  double seconds_ = 0;
};

double rate_of(std::size_t kernels, std::size_t lanes, const std::function<void(std::size_t)>& work) {
  Pace pace(kernels, lanes);
  parallel_for(kernels, lanes, [&](std::size_t i) {
    pace.start(i);
    work(i);
  });
  return pace.rate();
}

// The sides of the comparison, each timed on the first kernels of one campaign.
class Race {
 public:
  explicit Race(const BenchOptions& options)
      : options_(options), known_(load_known_issues(Installation::of_this_executable(), {})) {
    const Testbed testbed(testbed_settings({}));
    fmt::print("{}\n", describe_testbed(testbed));
    device_ = testbed.backends().front()->name();
    arch_ = testbed.arch().name();
    generator_.target = testbed.target();
    generator_.target.avoid = probe_known_issues(testbed, known_).avoid;
  }

  // From now on the kernels repeat after this many.
  void repeat_after(std::uint64_t kernels) { period_ = kernels; }

  bool has_device() const { return device_ == "cuda"; }

  // All that `tridiff fuzz` does up to its first stored verdict, with the probes cached.
  void time_first_result(std::uint64_t seed) const {
    const ScratchDir out;
    const Stopwatch clock;
    const std::vector<KnownIssue> known = load_known_issues(Installation::of_this_executable(), {});
    const Testbed testbed(testbed_settings({}));
    const double ready = clock.seconds();
    LocalExecutor executor(testbed);
    Store store(out.path());
    run_campaign(executor, store, {.seed = seed, .cases = 1, .known = known});
    fmt::print("First result after {:.2f} s, of which {:.2f} s up to the end of the self-tests.\n", clock.seconds(),
               ready);
    std::fflush(stdout);
  }

  struct Rate {
    double kernels = 0;  // a second
    double checked = 0;  // launches on the device that were compared with something, a second
  };

  Rate campaign(std::size_t kernels, bool interprets) const {
    return campaign_on(interprets ? std::vector<std::string>() : std::vector{device_}, kernels);
  }

  Rate campaign_on(std::vector<std::string> backends, std::size_t kernels) const {
    const Testbed testbed(testbed_settings(std::move(backends)));
    start_workers(testbed);
    const ScratchDir out;
    Pace pace(kernels, testbed.lanes());
    const auto make = [&](std::uint64_t, std::uint64_t index) {
      pace.start(index);
      return case_at(index);
    };
    const CampaignSettings settings{.seed = options_.number("seed"),
                                    .cases = kernels,
                                    .known = known_,
                                    .triage_share = 0,
                                    .source = CaseSource{"bench", make, [](std::uint64_t) { return false; }}};
    LocalExecutor executor(testbed);
    Store store(out.path());
    const Summary summary = run_campaign(executor, store, settings).summary;
    return {pace.rate(), pace.rate() * static_cast<double>(summary.executions) / static_cast<double>(kernels)};
  }

  struct Compiled {
    double rate = 0;
    std::vector<std::string> digests;  // empty for a kernel that did not compile
  };

  Compiled stock(std::size_t kernels) const { return stock(first_cases(kernels)); }

  // The machine codes that stock gives for one kernel.
  std::set<std::string> stock_codes(std::uint64_t index) const {
    const std::vector<std::string> digests = stock(std::vector(32 + usable_cores(), case_at(index))).digests;
    return {digests.begin(), digests.end()};
  }

  Compiled stock(const std::vector<Case>& cases) const {
    const std::size_t kernels = cases.size();
    const Testbed testbed(testbed_settings({"cuda-compile"}));
    const Toolchain& toolchain = testbed.toolchain();
    Command command = toolchain.worker("");
    command.arguments = {"env", "PYTHONPATH=" + command.arguments.back(), toolchain.python,
                         fs::absolute("bench/stock.py"), std::to_string(testbed.capability())};
    WorkerPool workers(command, testbed.scratch(), testbed.jobs());
    start_workers(testbed, [&](const Job& job) {
      const WorkerPool::Lease worker = workers.lease();
      worker->send(describe_job(job));
      worker->receive(kCompileSeconds);
    });
    std::vector<std::string> digests(kernels);
    std::atomic<double> busy = 0;
    std::atomic<double> compiling = 0;
    const double rate = rate_of(kernels, testbed.jobs(), [&](std::size_t i) {
      const Stopwatch job;
      const WorkerPool::Lease worker = workers.lease();
      worker->send(describe_job({cases[i], {0}}));
      const Reply reply = worker->receive(kCompileSeconds);
      if (reply.status == "compiled") digests[i] = code_digest(reply.header);
      compiling += reply.header.value("seconds", job.seconds());
      busy += job.seconds();
    });
    // The time outside triton.compile is taken off its clock.
    return {rate * busy / compiling, std::move(digests)};
  }

  Compiled our_compiling(std::size_t kernels) const {
    const std::vector<Case> cases = first_cases(kernels);
    const Testbed testbed(testbed_settings({"cuda-compile"}));
    start_workers(testbed);
    std::vector<std::string> digests(kernels);
    const double rate = rate_of(kernels, testbed.jobs(), [&](std::size_t i) {
      digests[i] = testbed.backends().front()->run({cases[i], {0}}).front().code.value_or(Code()).digest;
    });
    return {rate, std::move(digests)};
  }

  // Every input set is launched through the JIT, and interpreted.
  Rate users_loop(std::size_t kernels) const {
    const std::vector<Case> cases = first_cases(kernels);
    const Testbed testbed(testbed_settings({"cuda-jit", "interpreter"}));
    // Importing PyTorch takes longer.
    for (int n = 0; n < 3; ++n) start_workers(testbed);
    std::atomic<std::size_t> checked = 0;
    const double rate = rate_of(kernels, testbed.jobs(), [&](std::size_t i) {
      const auto ended = [&](Backend& backend) {
        return std::ranges::count_if(backend.run({cases[i], cases[i].all_sets()}), [](const Outcome& outcome) {
          return outcome.status == Outcome::Status::Ran || outcome.status == Outcome::Status::Trapped;
        });
      };
      checked +=
          static_cast<std::size_t>(std::min(ended(*testbed.backends().front()), ended(*testbed.backends().back())));
    });
    return {rate, rate * static_cast<double>(checked) / static_cast<double>(kernels)};
  }

 private:
  TestbedSettings testbed_settings(std::vector<std::string> backends) const {
    TestbedSettings settings = options_.testbed(std::move(backends));
    settings.arch = arch_;
    settings.probe_cache = scratch_.path() / "probes";
    return settings;
  }

  Case case_at(std::uint64_t index) const {
    return campaign_case(generator_, options_.number("seed"), index % period_);
  }

  std::vector<Case> first_cases(std::size_t count) const {
    std::vector<Case> cases(count);
    parallel_for(count, usable_cores(), [&](std::size_t i) { cases[i] = case_at(i); });
    return cases;
  }

  const BenchOptions& options_;
  ScratchDir scratch_;
  std::vector<KnownIssue> known_;
  std::string device_;
  std::string arch_;
  GeneratorSettings generator_;
  std::uint64_t period_ = UINT64_MAX;
};

// Threads and processes that start from now on inherit it.
void keep_to_one_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) throw CannotTest("cannot keep to one core");
}

void row(std::string_view what, double ours, double theirs) {
  fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} |\n", what, ours, theirs, ours / theirs);
  std::fflush(stdout);
}

void compare_code(const Race& race, const std::vector<std::string>& ours, const std::vector<std::string>& stock) {
  std::size_t same = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] == stock[i]) {
      same += ours[i].empty() ? 0 : 1;
    } else if (ours[i].empty() || stock[i].empty()) {
      fmt::print("Only one side compiled kernel {}.\n", i);
    } else {
      const std::set<std::string> codes = race.stock_codes(i);
      fmt::print("Kernel {} has other machine code. Further tries of stock give {}, and ours is {}among them.\n", i,
                 codes.size(), codes.contains(ours[i]) ? "" : "not ");
    }
  }
  fmt::print("The machine code is stock's for {} kernels.\n\n", same);
}

// A few kernels take much of the time, so every core gets the same ones as the single core does.
void compare_scaling(Race& race, std::size_t kernels) {
  const std::size_t cores = usable_cores();
  const std::size_t each = std::max<std::size_t>(1, kernels / cores);
  race.repeat_after(each);
  const double compiling = race.stock(each * cores).rate;
  const double campaign = race.campaign(each * cores, true).kernels;
  keep_to_one_core();
  row(fmt::format("speed-up from 1 to {} cores", cores), campaign / race.campaign(each, true).kernels,
      compiling / race.stock(each).rate);
}

void compare(const BenchOptions& options) {
  const std::size_t kernels = options.number("kernels");
  if (options.number("jobs") != 0) throw BadInput("it uses all cores; give it fewer with taskset");
  const auto wants = [&](std::string_view part) {
    return std::ranges::count(split(options.text("parts"), ","), part) != 0;
  };
  Race race(options);
  for (std::uint64_t seed = 0; wants("start") && seed < 3; ++seed) race.time_first_result(seed);
  if (wants("simulator")) {
    const double compiling = race.campaign_on({"cuda-compile"}, kernels).kernels;
    const double simulating = race.campaign_on({"cuda-sim"}, kernels).kernels;
    fmt::print("A campaign makes {:.2f} kernels a second on cuda-sim, and {:.2f} on cuda-compile: {:.2f} of that.\n",
               simulating, compiling, simulating / compiling);
    if (options.text("parts") == "simulator") return;
  }
  const Race::Compiled stock = race.stock(kernels);
  const Race::Compiled ours = race.our_compiling(kernels);
  compare_code(race, ours.digests, stock.digests);
  fmt::print("| A second | tridiff | Baseline | Ratio |\n|---|--:|--:|--:|\n");
  row("kernels, only compiling", ours.rate, stock.rate);
  if (wants("campaign")) {
    const Race::Rate device = race.campaign(kernels, false);
    const Race::Rate both = race.campaign(kernels, true);
    row("kernels, a campaign without the interpreter", device.kernels, stock.rate);
    row("kernels, a campaign with it", both.kernels, stock.rate);
    if (wants("loop") && race.has_device()) {
      const Race::Rate loop = race.users_loop(kernels);
      row("kernels, against a user's loop", both.kernels, loop.kernels);
      // The interpreter's own executions are left out of the campaign's.
      row("checked launches, against a user's loop", both.kernels * device.checked / device.kernels, loop.checked);
    }
  }
  if (wants("scaling")) compare_scaling(race, kernels);
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) {
  return tridiff::run_bench(argc, argv, {{"kernels", "1600"}, {"parts", "start,campaign,loop,scaling"}},
                            tridiff::compare);
}
