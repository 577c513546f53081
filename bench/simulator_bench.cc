// How far the simulator can be trusted, and how fast it is. docs/benchmarks.md describes the parts.
#include <algorithm>
#include <mutex>
#include <random>
#include <regex>

#include "backends/simulator/cuda_sim.h"
#include "bench/bench.h"
#include "bench/recording.h"
#include "fuzzers/guidance/steering.h"
#include "harness/capture/case_files.h"
#include "harness/execute/cross_check.h"
#include "harness/triage/probe.h"
#include "kernel/case_file/case_file.h"
#include "oracles/judge.h"
#include "support/files.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

// Runs `examine` on generated kernels or those of --cases, and counts them under the heading that it returns.
class Census {
 public:
  Census(const BenchOptions& options, std::vector<std::string> backends)
      : options_(options), testbed_(settings_of(options, std::move(backends))), generator_{testbed_.target()} {
    generator_.target.avoid =
        probe_known_issues(testbed_, load_known_issues(Installation::of_this_executable(), {})).avoid;
    fmt::print("{}arch: {}\n", describe_testbed(testbed_), testbed_.arch().name());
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
    std::vector<std::filesystem::path> files;
    if (!options_.text("cases").empty()) files = find_cases({options_.text("cases")});
    parallel_for(files.empty() ? options_.number("kernels") : files.size(), testbed_.lanes(), [&](std::size_t i) {
      const Case c = files.empty() ? campaign_case(generator_, options_.number("seed"), i) : load_case(files[i]);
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

// The driver compiles PTX for an older architecture itself.
Compilation for_driver(Compilation compiled) {
  compiled.cubin.clear();
  for (const std::string_view line : split(compiled.ptx, "\n")) {
    if (!trim(line).starts_with(".loc\t")) compiled.cubin += fmt::format("{}\n", line);
  }
  compiled.cubin += '\0';
  return compiled;
}

class DeviceCheck {
 public:
  explicit DeviceCheck(const BenchOptions& options)
      : census_(options, {"cuda-sim"}), device_(options.testbed({"cuda"})), out_(options.text("out")) {
    fmt::print("{}", describe_testbed(device_));
  }

  void run() {
    census_.take([&](const Case& c, const Compilation& compiled, std::uint64_t i) { return compare(c, compiled, i); });
  }

 private:
  std::string compare(const Case& c, const Compilation& compiled, std::uint64_t index) const {
    const Job job{c, c.all_sets()};
    const bool is_native = census_.testbed().arch() == device_.arch();
    std::vector<Outcome> simulated = simulate(job, compiled);
    std::vector<Outcome> real =
        dynamic_cast<CompilingBackend&>(*device_.find("cuda")).launch(job, is_native ? compiled : for_driver(compiled));
    for (std::size_t set = 0; set < std::min(real.size(), simulated.size()); ++set) {
      real[set].capability = simulated[set].capability;
      hold_to_simulator(real[set], simulated[set]);
    }
    const std::string ours = verdict(c, simulated);
    const std::string theirs = verdict(c, real);
    const auto differing = std::ranges::mismatch(simulated, real, [](const Outcome& a, const Outcome& b) {
                             return a.status == b.status && a.image == b.image;
                           }).in1;
    if (ours == theirs && differing == simulated.end()) return "the same bits";
    if (ours != theirs || !ours.empty()) {
      write_file(out_ / fmt::format("{}{}", index, kRecordingExtension), recording_text(c, real));
      return fmt::format("Simulated: {}; on the device: {}", ours.empty() ? "passes" : ours,
                         theirs.empty() ? "passes" : theirs);
    }
    const unsigned open =
        trace_launch({c, {static_cast<std::size_t>(differing - simulated.begin())}}, compiled, 0).freedoms;
    if ((open & ptx::kPublishedCores) != 0) return "other bits: another architecture's tensor cores";
    if ((open & ptx::kApproximation) != 0) return "other bits: an approximate instruction";
    if ((open & ptx::kOpenOrder) != 0) return "other bits: the order of atomics";
    if (open == 0) return "other bits: only in NaNs or undefined elements";
    if (!c.options.fp_fusion) return "Other bits, although fusion is off";
    Case unfused = c;
    unfused.options.fp_fusion = false;
    const Compilation again = census_.backend("cuda-sim").compiler().compile({unfused, {0}});
    return again.ptx.empty() ? "Does not compile without fusion" : compare(unfused, again, index) + ", without fusion";
  }

  Census census_;
  Testbed device_;
  std::filesystem::path out_;
};

void against_device(const BenchOptions& options) { DeviceCheck(options).run(); }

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
  return tridiff::run_bench(
      argc, argv,
      {{"part", "model"}, {"kernels", "1000"}, {"cases", ""}, {"arch", ""}, {"out", "tridiff-out/simulator"}},
      tridiff::measure);
}
