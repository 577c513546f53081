// Finds a `while` loop that comes back to an earlier state, and so never ends.
#pragma once

#include <map>

#include "kernel/model/frame.h"
#include "support/error.h"

namespace tridiff {

struct EndlessLoop : UndefinedBehaviour {
  using UndefinedBehaviour::UndefinedBehaviour;
};

// Watches one program after another.
class EndlessLoops {
 public:
  explicit EndlessLoops(const Program& program);

  // After each statement. `writes` counts the elements that were written so far. Throws EndlessLoop, or BadInput if the
  // loop may be waiting for another program.
  void watch(const Frame& frame, const Statement& statement, std::size_t writes);

 private:
  // Each trip is compared with the latest one whose number is a power of two.
  struct Loop {
    const Statement* statement;
    bool loads = false;
    bool polls = false;  // with an atomic, a volatile load or inline PTX
    std::int64_t trips = 0;
    std::vector<Bits> remembered = {};
  };

  std::map<const Statement*, Loop> loops_;  // by the first statement of their bodies
};

}  // namespace tridiff
