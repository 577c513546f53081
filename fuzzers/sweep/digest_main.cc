// tridiff-digest COUNT [FAMILY] prints hashes of generated cases, of the sweeps (all, or one family's) and of the
// model's results, one line each.
// Builds for different processors must print the same; scripts/check-aarch64 compares two.
#include <cstdio>

#include "fuzzers/generator/generator.h"
#include "fuzzers/sweep/sweep.h"
#include "kernel/case_file/case_file.h"
#include "kernel/model/model.h"
#include "kernel/printing/source.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostInputs = 4096;  // of each operation

std::string digest_of(const Case& c) {
  std::vector<Bits> words;
  std::string traps;
  for (const Expectation& expected : expect_all(c)) {
    for (const Expectation::Contents& contents : expected.buffers) {
      for (std::size_t i = 0; i < contents.written.size(); ++i) {
        const Allowed allowed = contents.allowed.allowed(i);
        words.insert(words.end(), {contents.written[i] ? 1U : 0U, allowed.lo, allowed.hi,
                                   static_cast<Bits>(allowed.kind), allowed.or_nan ? 1U : 0U});
      }
    }
    for (const AtomicEvent& event : expected.atomics)
      words.insert(words.end(), {event.update.value, event.update.expected});
    traps += fmt::format("{} {}", expected.traps.certain, fmt::join(expected.traps.possible, " "));
  }
  return fmt::format("case {} source {} model {}", stable_hash(case_text(c)), stable_hash(annotated_source(c)),
                     stable_hash(traps + words_text(DType::U64, words)));
}

void print_digests(std::uint64_t count, std::string_view family) {
  for (std::uint64_t index = 0; index < count; ++index) {
    for (const char* arch : {"sm_90", "Ascend910B4", "Ascend910_9589"})
      fmt::print(
          "{} {}: {}\n", arch, index,
          digest_of(generate({.target = Arch::parse(arch).target(), .input_sets = 2, .max_tile_bits = 9}, 1, index)));
  }
  // Generated cases seldom use the math functions, for which the model asks the host's library.
  for (const Operation& operation : sweep_operations()) {
    if (!family.empty() && name_of(operation.op->family) != family) continue;
    std::vector<Input> inputs = sweep_inputs(operation);
    inputs.resize(std::min<std::size_t>(inputs.size(), kMostInputs) / kWarpSize * kWarpSize);
    if (!inputs.empty()) fmt::print("{}: {}\n", operation.name(), digest_of(sweep_case(operation, inputs, kWarpSize)));
  }
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) {
  try {
    if (argc != 2 && argc != 3) throw tridiff::BadInput("usage: tridiff-digest COUNT [FAMILY]");
    tridiff::print_digests(tridiff::parse_number<std::uint64_t>(argv[1]), argc == 3 ? argv[2] : "");
    return 0;
  } catch (const std::exception& error) {
    std::fputs((std::string(error.what()) + "\n").c_str(), stderr);
    return 2;
  }
}
