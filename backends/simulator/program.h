// A module as it is run: each instruction decoded once, with its operands turned into rows.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/simulator/lanes.h"
#include "backends/simulator/syntax.h"

namespace tridiff::ptx {

class Warp;

// What an instruction does to the active lanes of a warp.
using Action = std::function<void(Warp&)>;

enum class Space : std::uint8_t {
  Generic,
  Global,
  Shared,
  Cluster,  // the shared memory of any block in the cluster
  Local,
  Param,
  Tensor,  // by bytes, one lane after another
};

// Where each space lies among the generic addresses. The low 32 bits are the address within the space. No memory of
// a process lies this high.
inline constexpr Bits kSharedWindow = Bits{0x10001} << 32;
inline constexpr Bits kLocalWindow = Bits{0x10002} << 32;
inline constexpr Bits kParamWindow = Bits{0x10003} << 32;
inline constexpr Bits kModuleVariables = Bits{0x10000} << 32;
// As on the hardware: the driver keeps the first kilobyte, and the high byte is the block's rank in its cluster.
inline constexpr Word kSharedStart = 1024;
inline constexpr int kRankShift = 24;

struct Instruction {
  Action action;
  Word guard = 0;  // a row
  bool is_guarded = false;
  bool is_negated = false;
  std::uint8_t freedoms = 0;
};

// What is needed of an instruction only while asynchronous results are due.
struct Dataflow {
  std::vector<Word> reads;  // rows
  std::vector<Word> writes;
  bool only_moves = false;
};

// A row that is set before a warp starts, to `value` plus what `varying` gives for each lane.
struct Preset {
  Word row;
  Word value;
  Word (*varying)(const Warp&, Word lane) = nullptr;
};

struct Extent {
  Word start = 0;
  Word size = 0;
};

struct CallSite {
  struct Copy {
    Word from;
    Word to;
    Word size;
  };

  std::vector<Copy> results;  // within local memory
  Word next;
};

struct Program {
  std::string text;
  Module module;
  // By statement.
  std::vector<Instruction> code;
  std::vector<Dataflow> dataflow;
  Word entry = 0;
  Word rows = 0;
  std::vector<Preset> presets;
  std::vector<CallSite> calls;
  std::vector<Extent> params;
  Word param_bytes = 0;
  Word local_bytes = 0;
  Word static_shared_bytes = 0;
  Word dynamic_shared_start = kSharedStart;
  std::string variables;  // the module's global ones, as they start
  // With a fence, relaxed atomics can order other accesses.
  bool has_fence = false;
  // The first statement that reads a register which may not have been written.
  std::optional<Word> uninitialized_read;

  // "`st.shared.b32 [%r1], %r2` (kernel.py:12:20; line 88 of the PTX)".
  std::string describe(Word statement) const;
};

// Throws Refusal.
std::shared_ptr<const Program> load_program(std::string text, std::string_view entry);

}  // namespace tridiff::ptx
