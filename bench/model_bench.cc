// The model's time for an input set against that of Triton's interpreter, on the same cases.
#include <algorithm>
#include <cmath>
#include <mutex>

#include "backends/core/request.h"
#include "bench/bench.h"
#include "fuzzers/generator/generator.h"
#include "kernel/model/memo.h"
#include "kernel/model/model.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

// Seconds for a case's first input set, and for each of its others.
struct Times {
  double first = 0;
  double further = 0;
};

// Nothing unless `run` is true for every set.
std::optional<Times> time_sets(const Case& c, const std::function<bool(std::size_t set)>& run) {
  const Stopwatch clock;
  if (!run(0)) return {};
  const double first = clock.seconds();
  for (std::size_t set = 1; set < c.inputs.size(); ++set) {
    if (!run(set)) return {};
  }
  return Times{first, (clock.seconds() - first) / static_cast<double>(c.inputs.size() - 1)};
}

std::optional<Times> time_interpreter(Worker& worker, const Case& c) {
  constexpr double kMostSeconds = 10;
  const Job job{c, c.all_sets()};
  Json request = describe_job(job);
  request["processor_seconds"] = kMostSeconds;
  worker.send(std::move(request), images_of(job));
  return time_sets(c, [&](std::size_t) { return worker.receive(10 * kMostSeconds).status == "ran"; });
}

double geometric_mean(const std::vector<Times>& times, double Times::* which) {
  double logs = 0;
  for (const Times& each : times) logs += std::log(each.*which);
  return std::exp(logs / static_cast<double>(times.size()));
}

void compare(const BenchOptions& options) {
  constexpr std::size_t kSets = 4;
  const Testbed testbed(options.testbed({"interpreter"}));
  WorkerPool workers(testbed.toolchain().worker("interpret.py"), testbed.scratch(), testbed.jobs());
  std::mutex mutex;
  std::vector<Times> model;
  std::vector<Times> interpreter;
  parallel_for(options.number("kernels"), testbed.jobs(), [&](std::size_t i) {
    const Case c = generate({testbed.target(), Profile::Default, kSets}, options.number("seed"), i);
    Memo memo;
    const std::optional<Times> ours = time_sets(c, [&](std::size_t set) {
      expect(c, set, &memo);
      return true;
    });
    const std::optional<Times> theirs = time_interpreter(*workers.lease(), c);
    if (!ours || !theirs) return;
    const std::scoped_lock lock(mutex);
    model.push_back(*ours);
    interpreter.push_back(*theirs);
  });
  if (model.empty()) throw CannotTest("the interpreter ran none of the kernels");
  fmt::print("{}\nThe interpreter ran {} of {} kernels to their end.\n\n", describe_testbed(testbed), model.size(),
             options.number("kernels"));
  fmt::print("| Geometric mean | Model, ms | Interpreter, ms | Ratio |\n|---|--:|--:|--:|\n");
  for (const auto& [name, which] :
       {std::pair("a kernel's first input set", &Times::first), {"each further one", &Times::further}}) {
    const double ours = geometric_mean(model, which);
    const double theirs = geometric_mean(interpreter, which);
    fmt::print("| {} | {:.4f} | {:.2f} | {:.0f} |\n", name, 1000 * ours, 1000 * theirs, theirs / ours);
  }
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) { return tridiff::run_bench(argc, argv, {{"kernels", "1000"}}, tridiff::compare); }
