#include "oracles/serial_order.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace tridiff {

bool has_serial_order(Bits initial, Bits last, std::span<const Transition> transitions) {
  std::vector<Bits> values{initial, last};
  for (const Transition& transition : transitions) values.insert(values.end(), {transition.before, transition.after});
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  const auto node = [&](Bits value) {
    return static_cast<std::size_t>(std::ranges::lower_bound(values, value) - values.begin());
  };

  std::vector<std::size_t> parent(values.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](std::size_t n) {
    while (parent[n] != n) n = parent[n] = parent[parent[n]];
    return n;
  };
  std::vector<std::int64_t> balance(values.size());
  ++balance[node(initial)];
  --balance[node(last)];
  std::size_t parts = values.size();
  for (const Transition& transition : transitions) {
    const std::size_t from = node(transition.before);
    const std::size_t to = node(transition.after);
    --balance[from];
    ++balance[to];
    const std::size_t a = root(from);
    const std::size_t b = root(to);
    if (a != b) --parts;
    parent[a] = b;
  }
  return parts == 1 && std::ranges::all_of(balance, [](std::int64_t count) { return count == 0; });
}

}  // namespace tridiff
