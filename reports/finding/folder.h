// The files in a finding's folder.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <string>

#include "backends/core/toolchain.h"
#include "kernel/targets/target.h"
#include "reports/finding/failing_case.h"
#include "reports/store/store.h"

namespace tridiff {

// What is wrong in the code after the step that is blamed. It tells apart the bugs of a pass that has many.
enum class Flaw : std::uint8_t {
  Unknown,
  WrongStore,    // it writes other elements of global memory than the IR before it
  WrongLoad,     // it writes the same ones, but reads others
  WrongValue,    // neither of those
  NoPartitions,  // the pass took up a loop to specialize, and left it wrong without making partitions
  Deadlock,
  WrongWarps,       // a partition calls a function whose tiles are laid out for another number of warps
  OperandRace,      // an asynchronous dot's operand is overwritten
  AccumulatorRace,  // its result is used before it is complete
  LoadRace,         // the buffer of an asynchronous load is used meanwhile
  StoreRace,        // likewise, of a store
  PartitionRace,    // of two partitions' own accesses
  CtaRace,          // the lowering has no cluster barrier between two CTAs' uses of a buffer
  WrongFact,        // the axis analysis infers something false about an op's result, and the lowering relies on that
  DeadFold,         // a pass deleted a sum or scan whose result does not matter, and its overflow check with it
};
inline constexpr std::array<std::string_view, 15> kFlawNames{
    "unknown",    "wrong-store",    "wrong-load",   "wrong-value",      "no-partitions",
    "deadlock",   "wrong-warps",    "operand-race", "accumulator-race", "load-race",
    "store-race", "partition-race", "cta-race",     "wrong-fact",       "dead-fold"};

// The IR on the two sides of the stage that is blamed. Either may be empty.
struct Proof {
  std::string before = {};
  std::string after = {};
  std::string pipeline = {};  // that turns the one into the other, as triton-opt takes it; may be empty
  bool is_llvm = false;
  Flaw flaw = Flaw::Unknown;
  // If set, it gives the smallest PTX that ptxas gets wrong, or nothing. That takes seconds on the device, so it waits
  // until a finding's files are made.
  std::function<std::string()> reduce_ptx = {};
};

struct FindingReport {
  FailingCase failing;  // of a case with one input set
  Finding finding;      // without a blame if it was not triaged
  Toolchain toolchain;
  std::string device;  // empty without one
  Arch arch;
  std::string limitation = {};  // where Triton documents it, if it does
  std::string sanitizer_log = {};
  Proof proof = {};
};

enum class ScriptForm : std::uint8_t { Script, Pytest };

// repro.py, a script that needs nothing of tridiff. It exits 1 while the bug is there, 0 when it is gone, and
// 125 when it cannot tell. Or the same as a test for pytest.
std::string reproducer(const FindingReport& report, ScriptForm form = ScriptForm::Script);

// case.json and evidence.json, which every stored failure has.
Files failure_files(const FailingCase& failing);

// The IR on the two sides, and a lit test if the proof has a pipeline.
Files proof_files(const Proof& proof, const Blame& blame);

// Those two, repro.py, the tests, issue.md, the logs, and the IR that the compiler left below `dumps`, which may be
// empty.
Files finding_files(const FindingReport& report, const std::filesystem::path& dumps);

// Whether the folder's case.json or original.json is a captured case, or a variation of one. A file that is there but
// cannot be read counts as one.
bool holds_captured_kernel(const std::filesystem::path& folder);

}  // namespace tridiff
