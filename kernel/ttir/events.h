// The statements that import_optimized() makes and no case has. They are for an Observer, or for the caller to replace.
#pragma once

#include <cstdint>
#include <optional>

#include "kernel/program/op.h"

namespace tridiff::ttir {

// What runs beside the threads, and completes its work in groups.
enum class AsyncUnit : std::uint8_t { None, Dots, Copies, DescriptorStores, DescriptorLoads, TensorCores };

// The imported program waits for an mbarrier, and would do so for ever.
struct Deadlock : BadInput {
  Deadlock() : BadInput("a ttng.wait_barrier waits for a phase that nothing can complete any more") {}
};

// A statement that does nothing, but says what the IR does at that point. Global memory has events only in partitions.
struct Event {
  enum class Kind : std::uint8_t {
    Print,    // of its operand, by a tt.print whose prefix is `number`
    Read,     // by `unit`, of the memory that its operand points to, under the mask that may follow
    Write,    // likewise; freeing memory counts as writing it
    Commit,   // of all that `unit` has started since its last commit, as one group
    Wait,     // until `unit` has at most `number` groups left
    Arrive,   // at the mbarrier that its operand points to, once all that `unit` has started is complete
    Acquire,  // a wait for that mbarrier has ended
    Fork,     // the partitions of a ttg.warp_specialize start
    Join,     // they have ended
  };

  Kind kind;
  AsyncUnit unit = AsyncUnit::None;
  std::int64_t number = 0;
};

Statement statement_of(const Event& event, std::vector<ValueId> operands = {});
std::optional<Event> event_of(const Statement& statement);

// Inline PTX that the model has no op for. Running it throws BadInput. Its attributes are "text", "constraints" and
// "pack", as in the IR, and "results", the names of their types with spaces between.
extern const Op kInlinePtx;

}  // namespace tridiff::ttir
