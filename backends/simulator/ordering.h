// Which accesses happen before which: vector clocks within a cluster, and a log of atomics between clusters.
#pragma once

#include <memory_resource>
#include <span>
#include <utility>
#include <vector>

#include "backends/simulator/simulator.h"

namespace tridiff::ptx {

// Something whose accesses complete in order: one Unit of a warp, a block's tensor core, or the bulk copies that
// signal one mbarrier. Each cluster numbers its own.
using Agent = Word;

inline constexpr Word kUnitsOfWarp = 8;

// For each agent, the time up to which its accesses are known to be complete.
class Clock {
 public:
  explicit Clock(std::size_t agents = 0) : times_(agents) {}

  Word operator[](Agent agent) const { return agent < times_.size() ? times_[agent] : 0; }
  std::span<const Word> times() const { return times_; }

  void raise(Agent agent, Word time) {
    if (agent >= times_.size()) times_.resize(agent + 1);
    times_[agent] = std::max(times_[agent], time);
  }

  void join(const Clock& other) {
    if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
    for (std::size_t i = 0; i < other.times_.size(); ++i) times_[i] = std::max(times_[i], other.times_[i]);
  }

 private:
  std::vector<Word> times_;
};

// The accesses of one instruction of one warp.
struct Event {
  Word cluster;
  Agent agent;
  Word time;
  Word statement;
  std::uint16_t warp;  // in the cluster
  Unit unit;
  bool is_atomic;
};

// Memory that is freed all at once. Throws Refusal once the arenas of a launch together pass their limit.
class Arena {
 public:
  using Budget = std::atomic<std::size_t>;  // the bytes that are in use
  static constexpr std::size_t kMostBytes = std::size_t{4} << 30;

  explicit Arena(Budget& budget) : budget_(budget) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { budget_ -= charged_; }

  // Of what keep() has taken since the last call. A loop that never ends takes more and more.
  std::size_t take_kept_bytes() { return std::exchange(kept_, 0); }

  // Not initialized.
  template <typename T>
  T* allocate(std::size_t count) {
    constexpr std::size_t kCharge = 1 << 20;
    for (used_ += count * sizeof(T); used_ > charged_;) {
      charged_ += kCharge;
      if (budget_.fetch_add(kCharge) + kCharge > kMostBytes)
        throw Refusal("a launch whose accesses take over {} GiB to check", kMostBytes >> 30);
    }
    return static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T)));
  }

  template <typename T>
  const T* keep(const T& value) {
    kept_ += sizeof(T);
    return std::construct_at(allocate<T>(1), value);
  }

 private:
  std::pmr::monotonic_buffer_resource memory_{std::size_t{1} << 16};
  Budget& budget_;
  std::size_t used_ = 0;
  std::size_t charged_ = 0;
  std::size_t kept_ = 0;
};

// Atomics seldom order anything that matters. So they are only logged, and the log is searched for an access that
// would otherwise be a race.
struct Acquire;

struct Release {
  Word cluster;
  std::span<const Word> clock;
  const Acquire* acquires;  // of its cluster so far
  bool is_local = false;    // only its own cluster can acquire it
};

// The releases on one address, from the latest back.
struct Releases {
  const Release* release;
  const Releases* earlier;
};

struct Acquire {
  Agent agent;
  Word time;
  const Releases* releases;
  const Acquire* earlier;
  bool is_local;
};

// Whether a chain of releases and acquires leads from the event to what a warp would release now.
bool is_ordered_by_atomics(const Event& event, const Release& warp);

}  // namespace tridiff::ptx
