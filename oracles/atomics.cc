// The oracle for what depends on the order of atomic updates. Final values that do not are exact,
// and judged like any other.
#include <algorithm>
#include <map>
#include <set>

#include "backends/core/image.h"
#include "oracles/judge.h"
#include "oracles/order_search.h"
#include "oracles/serial_order.h"

namespace tridiff {
namespace {

Failure broken(std::string rule) { return {FailureKind::AtomicOrder, {}, std::move(rule)}; }

struct Cell {
  DType dtype;
  Bits initial;
  Bits last;
  std::vector<AtomicUpdate> updates = {};
  std::vector<std::optional<Bits>> olds = {};  // by update, if its old value was stored

  // Whether some order of the updates explains what was seen; nothing if that could not be decided.
  std::optional<bool> is_explained(bool may_search) const {
    std::vector<Transition> seen;
    for (std::size_t i = 0; i < updates.size(); ++i) {
      if (const std::optional<Bits>& old = olds[i]) seen.push_back({*old, updates[i].apply(dtype, *old)});
    }
    const bool computes = !std::ranges::all_of(updates, &AtomicUpdate::replaces);
    if (computes && is_float(dtype) && is_unspecified(seen)) return true;
    if (seen.size() == updates.size()) return has_serial_order(initial, last, seen);
    if (seen.empty() && !computes) return can_end_with_last();
    const auto count = [&](AtomicKind kind) { return std::ranges::count(updates, kind, &AtomicUpdate::kind); };
    if (seen.empty() && count(updates.front().kind) == std::ssize(updates)) return true;  // the model knows `last`
    if (!may_search) return {};
    std::vector<SeenUpdate> all;
    all.reserve(updates.size());
    for (std::size_t i = 0; i < updates.size(); ++i) all.push_back({updates[i], olds[i]});
    const OrderSearch result = search_order(dtype, initial, last, all);
    if (result != OrderSearch::GaveUp) return result == OrderSearch::Found;
    if (!computes && !can_end_with_last()) return false;
    return {};
  }

 private:
  bool is_unspecified(const std::vector<Transition>& seen) const {
    const auto odd = [&](Bits bits) { return has_unspecified_arithmetic(dtype, bits); };
    return odd(initial) || std::ranges::any_of(updates, [&](const AtomicUpdate& u) { return odd(u.value); }) ||
           std::ranges::any_of(seen, [&](const Transition& t) { return odd(t.after) && !odd(t.before); });
  }

  // For exchanges alone, without their old values. `last` must be reachable by swaps from some
  // unconditional exchange, or if there is none, from a swap that changes the initial value. The
  // swaps that are not needed can always run when they have no effect.
  bool can_end_with_last() const {
    const bool exchanges = std::ranges::count(updates, AtomicKind::Exchange, &AtomicUpdate::kind) > 0;
    std::multimap<Bits, Bits> steps;
    std::vector<Bits> frontier;
    for (const AtomicUpdate& update : updates) {
      const bool swaps = update.kind == AtomicKind::CompareExchange;
      if (swaps) steps.emplace(update.expected, update.value);
      if (exchanges ? !swaps : update.apply(dtype, initial) != initial) frontier.push_back(update.value);
    }
    if (frontier.empty()) return last == initial;
    std::set<Bits> reached;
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
  const ImageLayout layout(c);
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
    cell.olds.push_back(olds[e]);
  }
  bool undecided = false;
  for (const auto& [pointer, cell] : cells) {
    // One cell without a verdict is enough, and each may cost a whole search.
    const std::optional<bool> explained = cell.is_explained(!undecided);
    undecided |= !explained;
    if (explained.value_or(true)) continue;
    const Address address = Address::of(pointer);
    return broken(
        fmt::format("Some order of the {} atomic updates of element {} of {} must lead from {} to {} and give the old "
                    "values returned; none does.",
                    cell.updates.size(), address.index, buffer_name(c, address.buffer),
                    describe(cell.dtype, cell.initial), describe(cell.dtype, cell.last)));
  }
  if (!undecided) return {};
  throw Undecided(
      "an element has too many atomic updates to search their orders; store the old value that each returns");
}

}  // namespace tridiff
