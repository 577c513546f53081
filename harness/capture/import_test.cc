#include "kernel/ttir/import.h"

#include <gmock/gmock.h>

#include <map>
#include <mutex>

#include "backends/core/front_end.h"
#include "fuzzers/generator/generator.h"
#include "harness/testing.h"
#include "kernel/case_file/case_file.h"
#include "kernel/edits/edit.h"
#include "kernel/model/model.h"
#include "kernel/program/op.h"
#include "kernel/testing.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

// These must each end exactly as expected. Further ones, which TRIDIFF_ROUND_TRIPS asks for, must only not be wrong.
constexpr std::uint64_t kExactCases = 60;

// What comes of importing one generated case: "same", or why not.
std::string compare(const Case& c, const Case& imported) {
  bool same = true;
  for (std::size_t set = 0; set < c.inputs.size(); ++set) {
    const Expectation before = expect(c, set);
    const Expectation after = expect(imported, set);
    if ((before.traps.certain && after.traps.possible.empty()) ||
        (after.traps.certain && before.traps.possible.empty()))
      return "WRONG: only one traps";
    if (!before.traps.possible.empty()) continue;
    for (std::size_t b = 0; b < c.buffers.size(); ++b) {
      if (before.buffers[b].written != after.buffers[b].written) return "WRONG: other elements are written";
      const DType type = c.buffers[b].dtype;
      for (std::size_t i = 0; i < before.buffers[b].written.size(); ++i) {
        const Allowed x = before.buffers[b].allowed.allowed(i);
        const Allowed y = after.buffers[b].allowed.allowed(i);
        if (x == y || (x.kind == Allowed::Kind::Old && y.kind == x.kind)) continue;
        same = false;
        if (!overlap(type, x, y))
          return fmt::format("WRONG: element {} of buffer {} is {}, not {}", i, b, describe(type, y),
                             describe(type, x));
      }
    }
  }
  return same ? "same" : "compatible, with other ranges";
}

// The importer has no rule for map_elementwise, for assembly with several results, or for the assembly with which
// Triton's front end converts fp8e4b15. A case cannot branch on what an atomic returns. All else must round-trip.
std::string expected_ending(const Case& c) {
  for (const Statement* statement : list_statements(c.program)) {
    if (is_op<"map_branch", "map_gcd">(statement->op)) return "refused: tt.map_elementwise: the model has no such op";
    if (is_op<"last_arrival">(statement->op)) return "unjudged: a condition has no single defined value";
    const bool converts_e4b15 =
        is_op<"cast">(statement->op) && (c.program.type(statement->operands[0]).is({DType::E4B15}) ||
                                         c.program.type(statement->results[0]).is({DType::E4B15}));
    if (is_op<"asm_nibbles">(statement->op) || converts_e4b15)
      return "refused: tt.elementwise_inline_asm: the model does not run PTX";
  }
  return "same";
}

// Then there is no TTIR to import, through no fault of the importer.
bool crashes_triton(const std::string& python, const Case& c) {
  TestbedSettings settings = test_settings({"cuda-compile"});
  settings.toolchain = python;
  return Testbed(settings).backends().front()->run({c, {0}}).front().status == Outcome::Status::CompileCrash;
}

// Returns how many cases ended in each way.
std::map<std::string, int> round_trips(const std::string& python, std::uint64_t count) {
  const Toolchain toolchain = Toolchain::probe(Installation::of_this_executable(), python);
  GeneratorSettings settings{cuda_target(90), Profile::Default, 2};
  settings.target.remove(toolchain.missing);
  // A captured kernel's atomic loads and stores may race, so they are not imported as a case's.
  settings.target.remove({"gluon", "atomic_load", "atomic_store"});
  // Triton's front end changes their meaning, so its TTIR does not have the case's.
  settings.target.avoid = {
      {{"op:fneg"}}, {{"literal:negative-zero"}}, {{"literal:bf16"}}, {{"op:for|op:while", "operands:repeated"}}};
  FrontEnd front_end(toolchain, {90}, 2);
  std::map<std::string, int> endings;
  std::mutex mutex;
  parallel_for(count, 2, [&](std::size_t index) {
    const Case c = generate(settings, 9, index);
    std::string ending;
    try {
      ending = compare(c, parse_case(case_text(front_end.import(c))));
    } catch (const NotImportable& error) {
      ending = fmt::format("refused: {:.90}", error.what());
    } catch (const ProvenUndefined& error) {
      ending = fmt::format("WRONG: {}", error.what());
    } catch (const UndefinedBehaviour& error) {
      ending = fmt::format("unjudged: {:.60}", error.what());
    }
    if (index < kExactCases &&
        !(ending.starts_with("refused: Triton's front end fails") && crashes_triton(python, c))) {
      EXPECT_EQ(ending, expected_ending(c)) << "case " << index;
    }
    const std::scoped_lock lock(mutex);
    if (ending.starts_with("WRONG")) {
      ADD_FAILURE() << "case " << index << ": " << ending << "\n" << (count > 100 ? "" : case_text(c));
      save_case(c, std::filesystem::path(testing::TempDir()) / fmt::format("round-trip-{}.json", index));
    }
    ++endings[ending];
  });
  return endings;
}

void expect_round_trips(const std::string& python) {
  const char* const wanted = std::getenv("TRIDIFF_ROUND_TRIPS");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  const std::uint64_t count = wanted != nullptr ? parse_number<std::uint64_t>(wanted) : kExactCases;
  for (const auto& [ending, cases] : round_trips(python, count)) fmt::print("{:6} {}\n", cases, ending);
}

TEST(Import, AKernelInGluonIsRefused) {
  FrontEnd front_end(host_testbed().toolchain(), {90}, 1);
  const Case c =
      sketch("x = tile int32 1 2; y = convert_layout x per_thread=[1] lanes=[32] warps=[4] order=[0]; result y");
  EXPECT_THAT(error_of([&] { front_end.import(c); }), testing::HasSubstr("Gluon"));
}

TEST(Import, GeneratedCasesKeepTheirResults) { expect_round_trips(test_settings({}).toolchain); }

TEST(Import, GeneratedCasesKeepTheirResultsOnTheNewestRelease) {
  std::string newest;
  std::error_code error;
  for (const auto& release : std::filesystem::directory_iterator(TRIDIFF_SOURCE_DIR "/build/releases", error))
    newest = std::max(newest, (release.path() / "bin/python").string(),
                      [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  if (newest.empty()) GTEST_SKIP() << "run ./dev releases first";
  expect_round_trips(newest);
}

}  // namespace
}  // namespace tridiff
