// The statements that import_optimized() makes and no case has. They are for an Observer, or for the caller to replace.
#pragma once

#include <cstdint>
#include <optional>

#include "kernel/program/op.h"

namespace tridiff::ttir {

// What runs beside the threads, and completes its work in groups.
enum class AsyncUnit : std::uint8_t { None, Dots, Copies, DescriptorStores };

// A statement that does nothing, but says what the IR does at that point.
struct Event {
  enum class Kind : std::uint8_t {
    Print,   // of its operand, by a tt.print whose prefix is `number`
    Read,    // by `unit`, of the shared or tensor memory that its operand points to
    Write,   // likewise; freeing memory counts as writing it
    Commit,  // of all that `unit` has started since its last commit, as one group
    Wait,    // until `unit` has at most `number` groups left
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
