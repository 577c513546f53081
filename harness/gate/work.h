// The work that both sides of a gate get, and that a bundle carries.
#pragma once

#include <limits>
#include <optional>
#include <span>

#include "fuzzers/generator/policy.h"
#include "harness/execute/testbed.h"
#include "harness/triage/known.h"
#include "kernel/model/model.h"
#include "oracles/operation.h"

namespace tridiff {

// "smaller" is one step of reduction for each of the user's cases, all under that case's name.
enum class Suite : std::uint8_t { User, Known, Corpus, Sweeps, Fresh, Smaller };
inline constexpr std::array<std::string_view, 6> kSuiteNames{"user", "known", "corpus", "sweeps", "fresh", "smaller"};
inline std::string_view name_of(Suite suite) { return kSuiteNames.at(static_cast<std::size_t>(suite)); }
// Throws BadInput.
Suite parse_suite(std::string_view name);

struct Work {
  Suite suite;
  std::string name;    // a path, a known issue's id, an operation, ...
  Case c;              // for a sweep, its kernel with two tiles of its inputs
  bool hangs = false;  // it is a known issue that does

  // A finding that has no name yet gets this id, if it is not empty, in place of its case's hash.
  std::string group(std::string_view backend) const;
  std::string label() const { return fmt::format("{} {}", name_of(suite), name); }
};

// Hands out work to any number of threads.
class Agenda {
 public:
  virtual ~Agenda() = default;
  virtual std::optional<Work> next() = 0;

  std::uint64_t seed = 0;
  // The size of each suite that was chosen; nothing for one that has no end.
  std::map<Suite, std::optional<std::int64_t>> suites;
};

inline constexpr std::uint64_t kNoEnd = std::numeric_limits<std::uint64_t>::max();

struct WorkSettings {
  std::vector<std::filesystem::path> files = {};  // the user's cases
  std::vector<Suite> suites = {};                 // the others
  std::vector<KnownIssue> known = {};
  std::uint64_t seed = 0;
  std::uint64_t cases = kNoEnd;  // fresh ones
  Profile profile = Profile::Default;
  std::size_t input_sets = 16;
  bool overlaps_sets = false;  // as in GeneratorSettings
  bool trust = false;          // the own sources of the user's cases
};

// The user's cases and the known issues come first. The other suites take turns, each in an order
// that the seed decides, so that a short time samples them all.
std::unique_ptr<Agenda> plan_work(const WorkSettings& settings, const Installation& installation, Target target);

// What all of the testbeds offer.
Target common_target(std::span<const Testbed* const> testbeds);

// With hyphens for what an id or a folder should not have.
std::string slug(std::string_view text);

Work work_of(const KnownIssue& issue);

// A sweep's kernel is the same for any inputs, so they are made only where it runs.
class SweepWork {
 public:
  explicit SweepWork(const Work& work);

  // With all of the operation's inputs. The interpreter gets larger tiles, in the same memory.
  Case whole(bool interpreted) const;
  // For each way in which the two images of the whole case have a wrong element (only the first,
  // only the second, both), a small case whose inputs show that way alone.
  std::vector<Case> narrowed(const Expectation& expected, const std::string& first, const std::string& second) const;

 private:
  Case with_inputs(std::span<const Input> inputs) const;

  const Case& kernel_;
  std::size_t tile_;
  std::optional<Operation> operation_;  // unless a later tridiff named it
  std::vector<Input> inputs_;
};

}  // namespace tridiff
