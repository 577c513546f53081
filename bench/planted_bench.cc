// Plants faults in the compiled PTX or between Triton's passes, and counts the generated kernels that it takes to catch
// each. The faults are in planted/, which only this benchmark's own toolchain loads.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>

#include "bench/bench.h"
#include "fuzzers/guidance/steering.h"
#include "harness/execute/trial.h"
#include "support/channel.h"
#include "support/files.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// What became of one fault. Kernels are known by their index in the fault's profile.
struct Hunt {
  std::string fault;
  Profile profile;
  std::set<std::uint64_t> planted = {};
  std::set<std::uint64_t> refused = {};  // the changed code did not compile
  std::map<std::uint64_t, FailureKind> catches = {};

  // Kernels run side by side, so a catch leaves the earlier ones to be tried and spares the later.
  bool wants(Profile theirs, std::uint64_t index) const {
    return theirs == profile && (catches.empty() || index < catches.begin()->first);
  }
};

std::vector<Hunt> list_faults(const std::string& python, const fs::path& planter) {
  Process listing({{python, planter}});
  receive_message(listing.channel());  // returns when it has exited
  const std::string output = listing.take_output();
  std::vector<Hunt> hunts;
  for (const std::string_view line : split(output, "\n")) {
    const std::vector<std::string_view> fields = split(line, "\t");
    if (fields.size() != 2) throw BadInput("{} lists no faults; run from the checkout's root: {}", python, line);
    hunts.push_back({std::string(fields[0]), parse_profile(fields[1])});
  }
  return hunts;
}

// An executable that stands in for the toolchain's Python, and runs each worker through the planter.
fs::path planting_python(const std::string& python, const fs::path& planter, const fs::path& folder) {
  setenv("PLANTED_PYTHON", python.c_str(), 1);   // NOLINT(concurrency-mt-unsafe): no thread has started
  setenv("PLANTED_SCRIPT", planter.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  fs::path path = folder / "python";
  write_file(path, "#!/bin/sh\nexec \"$PLANTED_PYTHON\" \"$PLANTED_SCRIPT\" \"$@\"\n");
  fs::permissions(path, fs::perms::owner_exec, fs::perm_options::add);
  return path;
}

class Hunter {
 public:
  Hunter(const Testbed& testbed, std::uint64_t seed, std::vector<Hunt> hunts)
      : testbed_(testbed), backend_(*testbed.backends().front()), seed_(seed), hunts_(std::move(hunts)) {}

  // Runs the kernel as it is, and then once with each fault that is still at large and fits it.
  void try_kernel(Profile profile, std::uint64_t index) {
    if (std::ranges::none_of(hunts_, [&](const Hunt& hunt) { return wants(hunt, profile, index); })) return;
    const Case c = campaign_case({testbed_.target(), profile}, seed_, index);
    const std::vector<std::size_t> sets = c.all_sets();
    ++kernels_;
    const std::string listed = survey(c, sets);
    const std::vector<std::string_view> fitting = split(listed, "\n");
    const auto is_due = [&](const Hunt& hunt) {
      return std::ranges::count(fitting, hunt.fault) != 0 && wants(hunt, profile, index);
    };
    if (std::ranges::none_of(hunts_, is_due)) return;

    const std::vector<Expectation> expected = expect_all(c);
    if (!try_case(backend_, {c, sets}, expected).passed()) {
      ++unsound_;
      return;
    }
    for (Hunt& hunt : hunts_) {
      if (is_due(hunt)) plant(hunt, index, {c, sets, {{{"PLANTED_FAULT", hunt.fault}}}}, expected);
    }
  }

  void report(std::uint64_t limit) const {
    constexpr auto kRow = "| {:<76} | {:<8} | {:>7} | {:>10} | {:>7} | {:<14} |\n";
    fmt::print(kRow, "Fault", "Profile", "Kernels", "Planted in", "Refused", "Caught as");
    fmt::print("|---|---|--:|--:|--:|---|\n");
    int caught = 0;
    for (const Hunt& hunt : hunts_) {
      const bool found = !hunt.catches.empty();
      const std::uint64_t took = found ? hunt.catches.begin()->first + 1 : limit;
      const auto among_them = [&](const std::set<std::uint64_t>& indices) {
        return std::distance(indices.begin(), indices.lower_bound(took));
      };
      fmt::print(kRow, hunt.fault, kProfileNames.at(static_cast<std::size_t>(hunt.profile)), took,
                 among_them(hunt.planted), among_them(hunt.refused),
                 found ? name_of(hunt.catches.begin()->second) : "not caught");
      caught += found ? 1 : 0;
    }
    fmt::print("\n{} of {} faults caught within {} kernels.\n", caught, hunts_.size(), limit);
    fmt::print("{} kernels tried; {} that a fault fitted failed or were skipped without it.\n", kernels_.load(),
               unsound_.load());
  }

 private:
  // The names of the faults that would change this kernel, one to a line.
  std::string survey(const Case& c, const std::vector<std::size_t>& sets) {
    const ScratchDir kept(testbed_.scratch());
    backend_.run({.c = c, .sets = sets, .switches = {{{"PLANTED_SURVEY", "1"}}}, .keep_ir = kept.path()});
    const fs::path listed = kept.path() / "faults.txt";
    return fs::exists(listed) ? read_file(listed, 1 << 16) : "";
  }

  bool wants(const Hunt& hunt, Profile profile, std::uint64_t index) {
    const std::scoped_lock lock(mutex_);
    return hunt.wants(profile, index);
  }

  void plant(Hunt& hunt, std::uint64_t index, const Job& job, const std::vector<Expectation>& expected) {
    const Trial trial = try_case(backend_, job, expected);
    const Outcome::Status status = trial.outcomes.front().status;
    const std::scoped_lock lock(mutex_);
    if (status == Outcome::Status::CompileCrash || status == Outcome::Status::CompileHang) {
      hunt.refused.insert(index);
      fmt::print(stderr, "refused: {} ({}): {}\n", hunt.fault, job.c.note, trial.failure.value().signature);
      return;
    }
    hunt.planted.insert(index);
    if (!trial.failure) return;
    hunt.catches.emplace(index, trial.failure->kind);
    fmt::print(stderr, "{:5.1f} s: {} in kernel {}: {}\n", clock_.seconds(), hunt.fault, index, trial.failure->rule);
  }

  const Testbed& testbed_;
  Backend& backend_;
  std::uint64_t seed_;
  Stopwatch clock_;
  std::atomic<int> kernels_ = 0;
  std::atomic<int> unsound_ = 0;
  std::mutex mutex_;
  std::vector<Hunt> hunts_;
};

void hunt_all(const BenchOptions& options) {
  const Stopwatch clock;
  TestbedSettings settings = options.testbed({options.text("backend")});
  if (options.text("backend") == "interpreter") throw BadInput("the interpreter has no compiler to plant a fault in");
  if (options.text("in") != "ptx" && options.text("in") != "passes") throw BadInput("--in takes ptx or passes");
  setenv("PLANTED_IN", options.text("in").c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no thread has started
  const std::string python = settings.toolchain.empty() ? settings.installation.default_python() : settings.toolchain;
  const fs::path planter = fs::absolute("bench/planted/plant.py");
  std::vector<Hunt> hunts = list_faults(python, planter);
  std::erase_if(hunts, [&](const Hunt& hunt) { return hunt.fault.find(options.text("only")) == std::string::npos; });
  if (hunts.empty()) throw BadInput("no fault has '{}' in its name", options.text("only"));
  const ScratchDir folder;
  settings.toolchain = planting_python(python, planter, folder.path());
  const Testbed testbed(settings);

  Hunter hunter(testbed, options.number("seed"), std::move(hunts));
  const std::uint64_t limit = options.number("kernels");
  constexpr std::size_t kProfiles = kProfileNames.size();
  parallel_for(limit * kProfiles, testbed.jobs(),
               [&](std::size_t n) { hunter.try_kernel(static_cast<Profile>(n % kProfiles), n / kProfiles); });
  fmt::print("{}seconds: {:.1f}\n\n", describe_testbed(testbed), clock.seconds());
  hunter.report(limit);
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) {
  return tridiff::run_bench(argc, argv, {{"backend", "cuda"}, {"in", "ptx"}, {"kernels", "500"}, {"only", ""}},
                            tridiff::hunt_all);
}
