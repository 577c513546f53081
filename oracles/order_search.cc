#include "oracles/order_search.h"

#include <map>
#include <random>
#include <set>
#include <tuple>
#include <vector>

namespace tridiff {
namespace {

constexpr std::int64_t kMostSteps = 1 << 20;

// Updates that are alike, of which `left` have not run yet.
struct Group {
  SeenUpdate seen;
  std::size_t left = 0;
  Bits key = 0;  // random, so that a sum of keys stands for the updates that have run
};

// Those with a known old value come first, because they can run only while the cell holds that value.
std::vector<Group> group_alike(std::span<const SeenUpdate> updates) {
  std::vector<Group> groups;
  std::map<std::tuple<AtomicKind, Bits, Bits, std::optional<Bits>>, std::size_t> numbers;
  std::mt19937_64 random;
  for (const bool known : {true, false}) {
    for (const SeenUpdate& seen : updates) {
      if (seen.old.has_value() != known) continue;
      const auto& [kind, value, expected] = seen.update;
      const auto [entry, is_new] = numbers.try_emplace({kind, value, expected, seen.old}, groups.size());
      if (is_new) groups.push_back({seen, 0, random()});
      ++groups[entry->second].left;
    }
  }
  return groups;
}

}  // namespace

bool has_unspecified_arithmetic(DType type, Bits bits) {
  return is_nan(type, bits) || (type == DType::F32 && is_subnormal(type, bits));
}

OrderSearch search_order(DType type, Bits initial, Bits last, std::span<const SeenUpdate> updates) {
  struct State {
    Bits value;
    Bits done;             // the sum of the keys of the updates so far
    std::size_t next = 0;  // the first group that has not been tried from here
  };
  std::vector<Group> groups = group_alike(updates);
  std::vector<State> path{{initial, 0}};
  std::set<std::pair<Bits, Bits>> visited;
  bool unspecified = false;
  for (std::int64_t steps = 0; steps < kMostSteps;) {
    State& state = path.back();
    if (path.size() > updates.size() && state.value == last) return OrderSearch::Found;
    if (state.next == groups.size()) {
      path.pop_back();
      if (path.empty()) return unspecified ? OrderSearch::GaveUp : OrderSearch::Impossible;
      ++groups[path.back().next - 1].left;
      continue;
    }
    Group& group = groups[state.next++];
    // Passing over a group costs far less than trying one, but must count once there are many.
    steps += state.next % 64 == 0 ? 1 : 0;
    if (group.left == 0 || group.seen.old.value_or(state.value) != state.value) continue;
    ++steps;
    const State after{group.seen.update.apply(type, state.value), state.done + group.key};
    unspecified |= !group.seen.update.replaces() && has_unspecified_arithmetic(type, after.value);
    if (!visited.emplace(after.value, after.done).second) continue;
    --group.left;
    path.push_back(after);
  }
  return OrderSearch::GaveUp;
}

}  // namespace tridiff
