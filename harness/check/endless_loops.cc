#include "harness/check/endless_loops.h"

#include <bit>

#include "kernel/ops/unprinted.h"

namespace tridiff {
namespace {

// A spin loop repeats itself from its second trip on, and a search only later.
constexpr std::int64_t kTripsOfSpin = 3;

}  // namespace

EndlessLoops::EndlessLoops(const Program& program) {
  const std::vector<int> uses = count_uses(program);
  walk(program.kernel, [&](const Statement& statement) {
    if (!is_op<"while">(statement.op) || !statement.attrs.flag("guarded")) return;
    const Region& body = statement.regions[0];
    // A loop that was imported from `while` has a counter that only we have added.
    if (body.body.empty() || uses[body.params[0]] != 0) return;
    Loop& loop = loops_.emplace(&body.body.front(), Loop{&statement}).first->second;
    walk(body, [&](const Statement& inner) {
      loop.loads |= inner.op->reads_memory;
      loop.polls |= inner.op->family == Family::Atomic || inner.op == &kOpaque || inner.attrs.has("volatile");
    });
  });
}

void EndlessLoops::watch(const Frame& frame, const Statement& statement, std::size_t writes) {
  if (loops_.empty()) return;
  if (statement.op->is_loop && !statement.regions[0].body.empty()) {
    if (const auto ended = loops_.find(&statement.regions[0].body.front()); ended != loops_.end())
      ended->second.trips = 0;
  }
  const auto found = loops_.find(&statement);
  if (found == loops_.end()) return;
  Loop& loop = found->second;
  std::vector<Bits> state{writes};
  for (const ValueId id : std::span(loop.statement->regions[0].params).subspan(1)) {
    const TileRef tile = frame.get(id);
    for (std::size_t i = 0; i < tile->size(); ++i) {
      // The real values may differ although their ranges are the same.
      state.push_back(tile->is_exact(i) ? tile->bits()[i] : static_cast<Bits>(loop.trips));
    }
  }
  if (loop.trips++ != 0 && state == loop.remembered) {
    require(!loop.polls && (!loop.loads || loop.trips > kTripsOfSpin), "a program waits for one that comes after it");
    EndlessLoop error("its variables have the same values in trip {} as in an earlier one", loop.trips);
    error.line = loop.statement->line != 0 ? loop.statement->line : statement.line;
    throw EndlessLoop(error);
  }
  if (std::has_single_bit(static_cast<Bits>(loop.trips))) loop.remembered = std::move(state);
}

}  // namespace tridiff
