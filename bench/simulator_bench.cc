// How far the simulator can be trusted, and how fast it is. docs/benchmarks.md describes the parts.
#include <algorithm>
#include <mutex>
#include <random>
#include <regex>

#include "backends/simulator/cuda_sim.h"
#include "bench/bench.h"
#include "fuzzers/generator/generator.h"
#include "harness/triage/probe.h"
#include "kernel/case_file/case_file.h"
#include "oracles/judge.h"
#include "support/files.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

// Runs `examine` on generated kernels, and counts them under the heading that it returns.
class Census {
 public:
  Census(const BenchOptions& options, std::vector<std::string> backends)
      : options_(options), testbed_(settings_of(options, std::move(backends))), generator_{testbed_.target()} {
    generator_.target.avoid =
        probe_known_issues(testbed_, load_known_issues(Installation::of_this_executable(), {})).avoid;
    fmt::print("{}arch: {}\n", describe_rig(testbed_), testbed_.arch().name());
  }

  CompilingBackend& backend(std::string_view name) const {
    return dynamic_cast<CompilingBackend&>(*testbed_.find(name));
  }
  const Testbed& testbed() const { return testbed_; }

  // A case whose heading starts with a capital letter is saved, with its PTX.
  void take(const std::function<std::string(const Case&, Compilation&, std::uint64_t)>& examine) {
    std::map<std::string, int> counts;
    std::mutex mutex;
    const std::filesystem::path out = options_.text("out");
    std::filesystem::create_directories(out);
    parallel_for(options_.number("kernels"), testbed_.lanes(), [&](std::size_t i) {
      const Case c = generate(generator_, options_.number("seed"), i);
      Compilation compiled = backend("cuda-sim").compiler().compile({c, {0}});
      const std::string heading = compiled.ptx.empty() ? "does not compile" : examine(c, compiled, i);
      if (std::isupper(heading[0]) != 0) {
        save_case(c, out / fmt::format("{}.json", i));
        write_file(out / fmt::format("{}.ptx", i), fmt::format("// {}\n{}", heading, compiled.ptx));
      }
      const std::scoped_lock lock(mutex);
      ++counts[heading];
    });
    for (const auto& [heading, count] : counts) fmt::print("{:6} {}\n", count, heading);
  }

 private:
  static TestbedSettings settings_of(const BenchOptions& options, std::vector<std::string> backends) {
    TestbedSettings settings = options.testbed(std::move(backends));
    settings.arch = options.text("arch");
    return settings;
  }

  const BenchOptions& options_;
  Testbed testbed_;
  GeneratorSettings generator_;
};

// Empty if every launch passes.
std::string verdict(const Case& c, std::vector<Outcome>& outcomes) {
  for (std::size_t set = 0; set < outcomes.size(); ++set) {
    if (const auto failure = judge_on("cuda", c, set, expect(c, set), outcomes[set]))
      return fmt::format("{} {}", name_of(failure->kind), failure->signature);
    if (outcomes[set].status == Status::Skipped) return outcomes[set].skip.text("cuda-sim");
  }
  return {};
}

void against_model(const BenchOptions& options) {
  Census(options, {"cuda-sim"}).take([](const Case& c, const Compilation& compiled, std::uint64_t) {
    std::vector<Outcome> outcomes = simulate({c, c.all_sets()}, compiled);
    const std::string found = verdict(c, outcomes);
    return found.empty() ? "passes" : "Simulated: " + found;
  });
}

void against_device(const BenchOptions& options) {
  Census census(options, {"cuda", "cuda-sim"});
  census.take([&](const Case& c, const Compilation& compiled, std::uint64_t) -> std::string {
    std::vector<Outcome> simulated = simulate({c, c.all_sets()}, compiled);
    std::vector<Outcome> real = census.backend("cuda").launch({c, c.all_sets()}, compiled);
    const bool is_same = std::ranges::equal(
        simulated, real, [](const Outcome& a, const Outcome& b) { return a.status == b.status && a.image == b.image; });
    const bool is_determined = std::ranges::all_of(
        simulated, [](const Outcome& each) { return each.simulation && each.simulation->is_determined; });
    const std::string ours = verdict(c, simulated);
    const std::string theirs = verdict(c, real);
    if (ours != theirs)
      return fmt::format("Simulated: {}; on the device: {}", ours.empty() ? "passes" : ours,
                         theirs.empty() ? "passes" : theirs);
    if (is_same) return "the same bits";
    if (!ours.empty()) return "Both fail, with other bits";
    return is_determined ? "Other bits only in NaNs or undefined elements" : "other bits, where PTX leaves them open";
  });
}

void without_one_wait(const BenchOptions& options) {
  // The branch after an mbarrier's wait goes with it.
  const std::regex wait(R"(\b(bar(rier)?\.(warp\.)?sync|barrier\.cluster\.wait|cp\.async\.(bulk\.)?wait_group|)"
                        R"(wgmma\.wait_group|tcgen05\.wait|mbarrier\.try_wait(?=[^;]*;[^;]*bra)[^;]*;)[^;]*;)");
  Census(options, {"cuda-sim"}).take([&](const Case& c, Compilation& compiled, std::uint64_t index) -> std::string {
    const std::string whole = compiled.ptx;
    const std::vector<std::smatch> waits(std::sregex_iterator(whole.begin(), whole.end(), wait), {});
    std::vector<Outcome> before = simulate({c, c.all_sets()}, compiled);
    if (waits.empty() || !verdict(c, before).empty()) return "has no wait, or fails as it is";
    const std::smatch& chosen = waits[std::mt19937_64(index)() % waits.size()];
    // A guard before it stays valid.
    compiled.ptx.replace(chosen.position(), chosen.length(), "nanosleep.u32 0; // removed\n");
    std::vector<Outcome> after = simulate({c, c.all_sets()}, compiled);
    const std::string found = verdict(c, after);
    const std::string name = chosen.str().substr(0, chosen.str().find_first_of(" \t;"));
    return found.empty() ? "No finding without " + name : fmt::format("without {}: {}", name, found);
  });
}

void against_interpreter(const BenchOptions& options) {
  Census census(options, {"cuda-sim", "interpreter"});
  std::atomic<double> simulating = 0;
  std::atomic<double> interpreting = 0;
  census.take([&](const Case& c, const Compilation& compiled, std::uint64_t) {
    const Job job{c, c.all_sets()};
    const Stopwatch clock;
    const std::size_t simulated = simulate(job, compiled).size();
    const double middle = clock.seconds();
    if (simulated != job.sets.size() || census.testbed().find("interpreter")->run(job).size() != simulated)
      return "one of the two stops early";
    interpreting += clock.seconds() - middle;
    simulating += middle;
    return "timed";
  });
  fmt::print("The simulator took {:.2f} s, and the interpreter {:.2f} s: {:.1f} times as long.\n", simulating.load(),
             interpreting.load(), interpreting / simulating);
}

void measure(const BenchOptions& options) {
  const std::map<std::string, void (*)(const BenchOptions&)> parts{{"model", against_model},
                                                                   {"device", against_device},
                                                                   {"waits", without_one_wait},
                                                                   {"speed", against_interpreter}};
  if (!parts.contains(options.text("part"))) throw BadInput("--part must be model, device, waits or speed");
  parts.at(options.text("part"))(options);
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) {
  return tridiff::run_bench(argc, argv,
                            {{"part", "model"}, {"kernels", "1000"}, {"arch", ""}, {"out", "tridiff-out/simulator"}},
                            tridiff::measure);
}
