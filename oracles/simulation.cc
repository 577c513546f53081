// The oracle for what a simulator sees beside the output: uninitialized values, stray reads, and a device that differs.
#include "backends/core/image.h"
#include "oracles/judge.h"
#include "oracles/signature.h"

namespace tridiff {
namespace {

// Where the model allows a range, the simulator still knows the one result that the PTX has.
std::optional<Failure> judge_against_simulator(const Case& c, const Expectation& expected, const std::string& simulated,
                                               const std::string& image) {
  const ImageLayout layout(c);
  for (std::size_t buffer = 0; buffer < c.buffers.size(); ++buffer) {
    const Expectation::Contents& contents = expected.buffers[buffer];
    const DType type = c.buffers[buffer].dtype;
    Mismatch first;
    for (std::size_t i = 0; i < contents.written.size(); ++i) {
      const Bits wanted = layout.read(simulated, buffer, i);
      const Bits actual = layout.read(image, buffer, i);
      // PTX leaves the bits of a NaN open, and ptxas may fold an undefined value to anything.
      if (wanted == actual || (is_nan(type, wanted) && is_nan(type, actual)) ||
          contents.allowed.allowed(i).is_unknown() || !allows(type, contents.allowed.allowed(i), wanted))
        continue;
      if (first.count++ == 0)
        first = {buffer,
                 static_cast<std::int64_t>(i),
                 Allowed::exact(wanted),
                 actual,
                 1,
                 std::vector<bool>(contents.written.size())};
      first.wrong[i] = true;
    }
    if (first.count != 0) {
      return Failure{FailureKind::WrongResult, "the device and the simulator disagree",
                     "The device must give the bits that the simulator computes from the same PTX.", first};
    }
  }
  return {};
}

}  // namespace

Failure race_in(std::string_view place) {
  return {FailureKind::Race, fmt::format("race in {}", place),
          "Two accesses to one place must be ordered, unless neither changes what the other finds or leaves."};
}

std::optional<Failure> judge_simulation(const Case& c, std::size_t set, const Expectation& expected,
                                        const Outcome& outcome, std::optional<Failure> failure) {
  const Simulation& simulation = *outcome.simulation;
  for (const auto& [image, cause, is_race] : simulation.variants) {
    std::optional<Failure> other = judge_image(c, set, expected, image);
    if (is_race && failure.has_value() != other.has_value()) {
      failure = race_in("shared memory");
    } else if (!failure) {
      failure = std::move(other);
    }
    if (failure) failure->rule += " " + cause;
  }
  if (!failure && !simulation.stray_access.empty()) {
    failure = {FailureKind::Fault, std::string(kStrayAccess), "A kernel must access only its own buffers."};
  }
  if (failure && !simulation.stray_access.empty()) failure->rule += " " + simulation.stray_access;
  if (failure || simulation.image.empty() || simulation.image == outcome.image) return failure;
  return judge_against_simulator(c, expected, simulation.image, outcome.image);
}

}  // namespace tridiff
