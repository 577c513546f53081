// What the benchmarks share: their command line and their exit status.
#pragma once

#include <getopt.h>

#include <cstdint>
#include <exception>
#include <map>
#include <string>
#include <vector>

#include "harness/execute/testbed.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {

// Options of the form --name VALUE. CLI11 would take longer to compile than the benchmarks do.
class BenchOptions {
 public:
  using Values = std::map<std::string, std::string>;

  // `defaults` names the benchmark's own options. All have --toolchain, --jobs and --seed.
  BenchOptions(int argc, char** argv, Values defaults) : values_(std::move(defaults)) {
    values_.insert({{"toolchain", ""}, {"jobs", "0"}, {"seed", "1"}});
    std::vector<option> table;
    std::string usage = "the options and their defaults are";
    for (const auto& [name, value] : values_) {
      table.push_back({name.c_str(), required_argument, nullptr, 0});
      usage += fmt::format(" --{} '{}'", name, value);
    }
    table.emplace_back();
    int which = 0;
    int result = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started
    while ((result = getopt_long(argc, argv, "", table.data(), &which)) == 0) {
      values_[table[static_cast<std::size_t>(which)].name] = optarg;
    }
    if (result != -1 || optind != argc) throw BadInput("{}", usage);
  }

  const std::string& text(const std::string& name) const { return values_.at(name); }
  std::uint64_t number(const std::string& name) const { return parse_number<std::uint64_t>(text(name)); }

  TestbedSettings testbed(std::vector<std::string> backends) const {
    return {.installation = Installation::of_this_executable(),
            .toolchain = text("toolchain"),
            .backends = std::move(backends),
            .jobs = number("jobs")};
  }

 private:
  Values values_;
};

// A benchmark's main(). Exit statuses are those of tridiff.
inline int run_bench(int argc, char** argv, BenchOptions::Values defaults, void (*bench)(const BenchOptions&)) {
  keep_freed_memory();
  try {
    bench(BenchOptions(argc, argv, std::move(defaults)));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return dynamic_cast<const BadInput*>(&error) != nullptr ? 2 : 3;
  }
}

// What the figures were measured on.
inline std::string describe_testbed(const Testbed& testbed) {
  const std::optional<Device>& device = testbed.device();
  return fmt::format("device: {}\ndriver: {}\ntriton: {} (fingerprint {})\nbackends: {}\njobs: {}\n",
                     device ? fmt::format("{} (sm_{})", device->name, device->capability) : "none",
                     device ? device->driver : "none", testbed.toolchain().triton_version,
                     testbed.toolchain().fingerprint, fmt::join(testbed.backend_names(), ", "), testbed.jobs());
}

}  // namespace tridiff
