// Records what a device does with small generated cases, for corpus/recorded.
#include <algorithm>
#include <mutex>

#include "bench/bench.h"
#include "bench/recording.h"
#include "fuzzers/generator/generator.h"
#include "harness/capture/case_files.h"
#include "harness/execute/trial.h"
#include "support/files.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// Half of the cases follow the default profile.
constexpr std::array kProfiles{Profile::Default,  Profile::Fp8,     Profile::Default,
                               Profile::Overflow, Profile::Default, Profile::Atomics};
constexpr std::size_t kInputSets = 3;
constexpr int kTileBits = 7;
constexpr std::size_t kMostBytes = 16 << 10;  // of a case and its outputs

struct NamedCase {
  std::string name;
  Case c;
};

std::size_t bytes_to_record(const Case& c) {
  std::size_t bytes = case_text(c).size();
  for (const Buffer& buffer : c.buffers) {
    bytes += c.inputs.size() * static_cast<std::size_t>(buffer.size * (2 * size_of(buffer.dtype) + 1));
  }
  return bytes;
}

// Cases are chosen by their size alone, before any runs.
std::vector<NamedCase> small_cases(const Target& target, std::uint64_t seed, std::size_t count) {
  std::vector<NamedCase> cases;
  for (std::uint64_t index = 0; cases.size() < count; ++index) {
    const Profile profile = kProfiles.at(cases.size() % kProfiles.size());
    Case c = generate({target, profile, kInputSets, kTileBits}, seed, index);
    if (bytes_to_record(c) > kMostBytes) continue;
    cases.push_back(
        {fmt::format("{}-{:04}", kProfileNames.at(static_cast<std::size_t>(profile)), index), std::move(c)});
  }
  return cases;
}

// Returns the heading under which the case is counted.
std::string record(Backend& backend, const NamedCase& named, const fs::path& agreeing, const fs::path& disagreeing) {
  const Case& c = named.c;
  const std::vector<std::size_t> sets = c.all_sets();
  CaseTrials verdict{expect_all(c), {}};
  const Trial& trial = verdict.trials.emplace_back(try_case(backend, {c, sets}, verdict.expected));
  if (!trial.failure && !trial.passed()) return "skipped: " + trial.outcomes.back().log;

  const std::string stem = (trial.failure ? disagreeing : agreeing) / named.name;
  save_case(c, stem + ".json");
  write_file(stem + std::string(kRecordingExtension), recording_text(c, trial.outcomes));
  if (trial.failure) {
    write_file(stem + ".txt", explain(verdict.failing_case(c, trial)));
    return fmt::format("disagree with the model: {}", name_of(trial.failure->kind));
  }
  const bool trapped = std::ranges::count(trial.outcomes, Outcome::Status::Trapped, &Outcome::status) != 0;
  return trapped ? "recorded, with a trap" : "recorded, without a trap";
}

void record_all(const BenchOptions& options) {
  if (options.text("backend") == "cuda-compile") throw BadInput("cuda-compile runs nothing that could be recorded");
  const fs::path out = options.text("out");
  const fs::path agreeing = out / "recorded";
  const fs::path disagreeing = out / "disagreeing";
  for (const fs::path& folder : {agreeing, disagreeing}) {
    if (fs::exists(folder)) throw BadInput("{} exists; name another --out", folder.string());
  }
  const Testbed testbed(options.testbed({options.text("backend")}));
  std::vector<NamedCase> cases;
  if (options.text("from").empty()) {
    cases = small_cases(testbed.target(), options.number("seed"), options.number("cases"));
  } else {
    for (const fs::path& file : find_cases({options.text("from")})) cases.push_back({file.stem(), load_case(file)});
  }
  fs::create_directories(agreeing);
  fs::create_directories(disagreeing);

  std::mutex mutex;
  std::map<std::string, int> counts;
  parallel_for(cases.size(), testbed.jobs(), [&](std::size_t i) {
    const std::string heading = record(*testbed.backends().front(), cases[i], agreeing, disagreeing);
    const std::scoped_lock lock(mutex);
    ++counts[heading];
  });

  std::string origin = describe_testbed(testbed) + fmt::format("cases: {}\n", cases.size());
  for (const auto& [heading, count] : counts) origin += fmt::format("{:6} {}\n", count, heading);
  write_file(agreeing / "origin.txt", origin);
  fmt::print("{}", origin);
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) {
  return tridiff::run_bench(argc, argv,
                            {{"backend", "cuda"}, {"cases", "330"}, {"from", ""}, {"out", "tridiff-out/recording"}},
                            tridiff::record_all);
}
