// A bundle: cases with their compiled kernels, for a machine without Triton. docs/gate.md
// describes the file.
#pragma once

#include <filesystem>
#include <mutex>

#include "backends/core/compiler.h"
#include "harness/gate/work.h"

namespace tridiff {

inline constexpr int kBundleFormat = 1;

// What one toolchain made of a case. There are several attempts only where the toolchains differed
// in crashing, so that a flaky crash can be told from a regression.
struct BundledKernel {
  std::size_t side;
  std::string key;  // empty for the case itself; else compile_key() of a variant that known issues need
  std::vector<Compilation> attempts;
};

// Any number of threads may add to it.
class BundleWriter {
 public:
  // A probe is there to be looked up, and is no work. The first must be the self-test.
  void add(const Work& work, const std::vector<BundledKernel>& kernels, bool is_probe = false);
  // Throws CannotTest.
  void write(const std::filesystem::path& path, const std::vector<Toolchain>& toolchains, int capability,
             const Agenda& agenda) const;

 private:
  std::mutex mutex_;
  std::vector<std::string> roles_;
  std::string frames_;
};

class Bundle {
 public:
  // By its first bytes, or else by its name, so that a damaged one is still refused as a bundle.
  static bool is_one(const std::filesystem::path& path);

  // Throws BadInput.
  explicit Bundle(const std::filesystem::path& path);

  // One, or a baseline and a candidate.
  const std::vector<Toolchain>& toolchains() const { return toolchains_; }
  // Its kernels are that toolchain's, and it skips a case that the bundle lacks. The bundle must
  // outlive both of these. Throws BadInput for another architecture.
  std::unique_ptr<Testbed> testbed(std::size_t side, TestbedSettings settings);
  std::unique_ptr<Agenda> agenda();

 private:
  class Shelf;
  class Reader;
  struct Place {
    std::size_t entry;
    std::size_t kernel;
    std::size_t taken = 0;
  };

  void read_manifest();
  // From then on its kernels can be found.
  Work load(std::size_t entry);
  Compilation find(std::size_t side, const Job& job);

  std::string path_;
  std::string bytes_;
  std::vector<std::string_view> frames_;  // of the entries
  std::vector<std::string> roles_;
  std::vector<Toolchain> toolchains_;
  int capability_ = 0;
  std::uint64_t seed_ = 0;
  std::map<Suite, std::optional<std::int64_t>> suites_;
  std::mutex mutex_;
  std::map<std::pair<std::size_t, std::string>, Place> places_;  // by side and key
};

}  // namespace tridiff
