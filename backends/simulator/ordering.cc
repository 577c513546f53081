#include "backends/simulator/ordering.h"

#include <deque>
#include <unordered_set>

namespace tridiff::ptx {

bool is_ordered_by_atomics(const Event& event, const Release& warp) {
  const auto knows = [](std::span<const Word> times, Agent agent, Word time) {
    return agent < times.size() && time <= times[agent];
  };
  std::unordered_set<const void*> seen;
  // The latest first: a lock's last holder is usually the answer.
  for (std::deque<Release> open{warp}; !open.empty(); open.pop_front()) {
    const Release& from = open.front();
    for (const Acquire* acquire = from.acquires; acquire != nullptr; acquire = acquire->earlier) {
      if (!knows(from.clock, acquire->agent, acquire->time)) continue;
      // A local acquire sees only some of the releases, and so must not hide the rest from others.
      for (const Releases* each = acquire->releases; each != nullptr && (acquire->is_local || seen.insert(each).second);
           each = each->earlier) {
        const Release& release = *each->release;
        if ((acquire->is_local || release.is_local) && release.cluster != from.cluster) continue;
        if (release.cluster == event.cluster && knows(release.clock, event.agent, event.time)) return true;
        if (seen.insert(&release).second) open.push_back(release);
      }
    }
  }
  return false;
}

}  // namespace tridiff::ptx
