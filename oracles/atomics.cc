// The oracle for what depends on the order of atomic updates. Final values that do not are exact,
// and judged like any other.
#include <algorithm>
#include <map>
#include <set>

#include "backends/image.h"
#include "oracles/judge.h"
#include "oracles/serial_order.h"

namespace tridiff {
namespace {

Failure broken(std::string rule) { return {FailureKind::AtomicOrder, {}, std::move(rule)}; }

struct Cell {
  DType dtype;
  Bits initial;
  Bits last;
  std::vector<AtomicUpdate> updates = {};
  std::vector<Transition> seen = {};  // of the updates whose old values were stored

  // Where the hardware is free: NaNs' bits and order, and the flushing of fp32 subnormals.
  bool is_unspecified() const {
    const auto odd = [&](Bits bits) {
      return is_nan(dtype, bits) || (dtype == DType::F32 && is_subnormal(dtype, bits));
    };
    const bool computes = std::ranges::any_of(updates, [](const AtomicUpdate& update) { return !update.replaces(); });
    return computes &&
           (odd(initial) || std::ranges::any_of(updates, [&](const AtomicUpdate& u) { return odd(u.value); }) ||
            std::ranges::any_of(seen, [&](const Transition& t) { return odd(t.after) && !odd(t.before); }));
  }

  bool is_explained() const {
    if (seen.size() == updates.size()) return has_serial_order(initial, last, seen);
    if (!std::ranges::all_of(updates, &AtomicUpdate::replaces)) return true;
    return can_end_with_last();
  }

 private:
  // Without old values: `last` must be reachable through exchanges. Staying as it was is possible
  // only if no update is bound to change the initial value.
  bool can_end_with_last() const {
    std::multimap<Bits, Bits> steps;
    std::vector<Bits> frontier;
    bool must_change = false;
    for (const AtomicUpdate& update : updates) {
      if (update.kind == AtomicKind::Exchange) frontier.push_back(update.value);
      if (update.kind == AtomicKind::CompareExchange) steps.emplace(update.expected, update.value);
      if (update.kind == AtomicKind::CompareExchange && update.expected == initial) frontier.push_back(update.value);
      must_change |= update.apply(dtype, initial) != initial;
    }
    std::set<Bits> reached;
    if (!must_change) return last == initial;
    while (!frontier.empty()) {
      const Bits value = frontier.back();
      frontier.pop_back();
      if (!reached.insert(value).second) continue;
      for (auto [step, end] = steps.equal_range(value); step != end; ++step) frontier.push_back(step->second);
    }
    return reached.contains(last);
  }
};

}  // namespace

std::optional<Failure> judge_atomics(const Case& c, std::size_t set, const Expectation& expected,
                                     const std::string& image) {
  if (expected.atomics.empty()) return {};
  const Layout layout(c);
  std::vector<std::optional<Bits>> olds(expected.atomics.size());
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const Expectation::Contents& contents = expected.buffers[b];
    for (std::size_t i = 0; i < contents.written.size(); ++i) {
      const Allowed allowed = contents.allowed.allowed(i);
      if (allowed.kind != Allowed::Kind::Old) continue;
      const Bits actual = layout.read(image, b, i);
      std::optional<Bits>& old = olds[allowed.lo];
      if (old && *old != actual) {
        const DType dtype = c.buffers[b].dtype;
        return broken(
            fmt::format("Copies of one atomic's old value must agree, but element {} of {} is {} and another is {}.", i,
                        buffer_name(c, b), describe(dtype, actual), describe(dtype, *old)));
      }
      old = actual;
    }
  }
  std::map<Bits, Cell> cells;
  for (std::size_t e = 0; e < olds.size(); ++e) {
    const auto& [address, update] = expected.atomics[e];
    const Bits last = layout.read(image, address.buffer, static_cast<std::size_t>(address.index));
    Cell& cell =
        cells.try_emplace(address.pointer(), Cell{c.buffers[address.buffer].dtype, initial_bits(c, set, address), last})
            .first->second;
    cell.updates.push_back(update);
    if (const std::optional<Bits>& old = olds[e]) cell.seen.push_back({*old, update.apply(cell.dtype, *old)});
  }
  for (const auto& [pointer, cell] : cells) {
    if ((is_float(cell.dtype) && cell.is_unspecified()) || cell.is_explained()) continue;
    const Address address = Address::of(pointer);
    return broken(
        fmt::format("Some order of the {} atomic updates of element {} of {} must lead from {} to {} and give the old "
                    "values returned; none does.",
                    cell.updates.size(), address.index, buffer_name(c, address.buffer),
                    describe(cell.dtype, cell.initial), describe(cell.dtype, cell.last)));
  }
  return {};
}

}  // namespace tridiff
