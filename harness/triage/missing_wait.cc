#include "harness/triage/missing_wait.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

namespace tridiff {
namespace {

using ttir::AsyncUnit;
using ttir::Event;

struct Unit {
  AsyncUnit unit;  // they are listed in its order
  std::string_view ptx_wait;
  std::string_view op;
  std::string_view wait;
  bool writes;  // shared memory; otherwise it reads that
};

constexpr std::array<Unit, 3> kUnits{{
    {AsyncUnit::Dots, "wgmma.wait_group", "ttng.warp_group_dot", "ttng.warp_group_dot_wait", false},
    {AsyncUnit::Copies, "cp.async.wait_group", "ttg.async_copy_global_to_local", "ttg.async_wait", true},
    {AsyncUnit::DescriptorStores, "cp.async.bulk.wait_group", "ttng.async_tma_copy_local_to_global",
     "ttng.async_tma_store_wait", false},
}};

// The memory that one unit may still be using, in one program.
class InFlight {
 public:
  // Whether the event is an access that collides with the unit's.
  bool collides(const Unit& unit, const Event& event, const Frame& frame, const Statement& s) {
    const bool is_own = event.unit == unit.unit;
    if (is_own && event.kind == Event::Kind::Commit) groups_.emplace_back();
    while (is_own && event.kind == Event::Kind::Wait &&
           std::ssize(groups_) - 1 > std::max<std::int64_t>(event.number, 0))
      groups_.pop_front();
    if (event.kind != Event::Kind::Read && event.kind != Event::Kind::Write) return false;
    const TileRef pointers = frame.get(s.operands[0]);
    const auto overlaps = [&](const std::unordered_set<Bits>& group) {
      return std::ranges::any_of(pointers->bits(), [&](Bits pointer) { return group.contains(pointer); });
    };
    if ((unit.writes || event.kind == Event::Kind::Write) && std::ranges::any_of(groups_, overlaps)) return true;
    if (is_own) groups_.back().insert(pointers->bits().begin(), pointers->bits().end());
    return false;
  }

 private:
  std::deque<std::unordered_set<Bits>> groups_{1};  // the last is not committed
};

}  // namespace

AsyncUnit unit_in_race(const Outcome& simulated) {
  if (!simulated.simulation->race_needs_wait || simulated.simulation->race_place != "shared memory")
    return AsyncUnit::None;
  const auto* const found = std::ranges::find_if(
      kUnits, [&](const Unit& unit) { return simulated.log.find(unit.ptx_wait) != std::string::npos; });
  return found == kUnits.end() ? AsyncUnit::None : found->unit;
}

ModuleVerdict check_waits(const Case& c, AsyncUnit unit, const std::string& generic,
                          const std::vector<std::size_t>& passed) try {
  const Unit& facts = kUnits.at(static_cast<std::size_t>(unit) - 1);
  std::map<Grid, InFlight> in_flight;
  ModuleVerdict verdict{ModuleVerdict::Kind::Right};
  expect(import_module(generic, c, passed), 0, [&](const Frame& frame, const Statement& s) {
    const std::optional<Event> event = ttir::event_of(s);
    if (!event || !verdict.detail.empty() || !in_flight[frame.id()].collides(facts, *event, frame, s)) return;
    verdict = {ModuleVerdict::Kind::Wrong,
               fmt::format("shared memory is {} while a {} may still {} it: no {} has completed that op",
                           event->kind == Event::Kind::Write ? "written or freed" : "read", facts.op,
                           facts.writes ? "write" : "read", facts.wait)};
  });
  return verdict;
} catch (const BadInput& error) {
  return {ModuleVerdict::Kind::Unclear, error.what()};
}

}  // namespace tridiff
