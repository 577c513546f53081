// The checks of atomic histories against trying every order.
#include "oracles/serial_order.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "backends/core/image.h"
#include "kernel/properties.h"
#include "kernel/testing.h"
#include "oracles/judge.h"

namespace tridiff {
namespace {

template <typename Explains>
bool some_order(std::size_t count, const Explains& explains) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  do {
    if (explains(order)) return true;
  } while (std::ranges::next_permutation(order).found);
  return false;
}

TEST(SerialOrder, AgreesWithBruteForce) {
  std::array<int, 2> verdicts{};
  expect_property(3000, [&] {
    // A real history, with up to two values changed.
    std::vector<Transition> history(any_below(6));
    const Bits initial = any_below(4);
    Bits last = initial;
    for (Transition& transition : history) transition = {std::exchange(last, any_below(4)), last};
    for (std::size_t n = any_below(3); n > 0; --n) {
      const std::size_t at = any_below(2 * history.size() + 1);
      (at == 2 * history.size() ? last : at % 2 == 0 ? history[at / 2].before : history[at / 2].after) = any_below(4);
    }
    if (any_below(4) == 0) history.push_back({3, 3});
    const bool wanted = some_order(history.size(), [&](const std::vector<std::size_t>& order) {
      Bits value = initial;
      for (const std::size_t i : order) {
        if (std::exchange(value, history[i].after) != history[i].before) return false;
      }
      return value == last;
    });
    ++verdicts.at(wanted ? 1 : 0);
    RC_ASSERT(has_serial_order(initial, last, history) == wanted);
  });
  EXPECT_GT(std::ranges::min(verdicts), 500);
}

TEST(SerialOrder, FindsOneFaultAmongAHundredThousandUpdates) {
  std::mt19937_64 random(1);
  std::vector<Transition> history(100'000);
  Bits last = 0;
  for (Transition& transition : history) transition = {std::exchange(last, last + 1 + random() % 9), last};
  std::ranges::shuffle(history, random);
  EXPECT_TRUE(has_serial_order(0, last, history));
  // The counts of a detached cycle balance, but no order reaches it.
  history.insert(history.end(), {{last + 1, last + 2}, {last + 2, last + 1}});
  EXPECT_FALSE(has_serial_order(0, last, history));
  history.resize(100'000);
  history[7].before = history[8].before;
  EXPECT_FALSE(has_serial_order(0, last, history));
}

struct Update {
  std::string_view op;
  Bits value;
  Bits expected;
  bool observed;

  Bits after(Bits old) const {
    if (op == "add") return old + value;
    if (op == "min") return std::min(old, value);
    if (op == "max") return std::max(old, value);
    if (op == "and") return old & value;
    if (op == "or") return old | value;
    if (op == "xor") return old ^ value;
    return op == "xchg" || old == expected ? value : old;
  }
};

// Updates of one kind, of the two that exchange, or of any; with none, some or all of their old values stored.
std::vector<Update> any_updates() {
  constexpr std::array<std::string_view, 8> kOps{"cas", "xchg", "add", "min", "max", "and", "or", "xor"};
  const std::size_t mixture = any_below(4);
  const std::size_t only = mixture == 0 ? 0 : any_below(kOps.size());
  const std::size_t observed = any_below(3);
  std::vector<Update> updates(1 + any_below(5));
  for (Update& update : updates) {
    const std::size_t op = mixture < 2 ? only : any_below(mixture == 2 ? 2 : kOps.size());
    update = {kOps.at(op), any_below(4), any_below(4), any_below(2) < observed};
  }
  return updates;
}

TEST(AtomicsOracle, AgreesWithBruteForce) {
  std::array<int, 2> verdicts{};
  expect_property(4000, [&] {
    const std::vector<Update> updates = any_updates();
    const Bits initial = any_below(4);
    std::string text = fmt::format("p = buffer int32 {}\n", initial);
    // What one order gives: the cell, and then the stored old values. One of them may be changed.
    std::vector<Bits> seen{initial};
    std::vector<std::size_t> slots;
    for (const Update& update : updates) {
      text += fmt::format("old = atomic_{} p {} {}\n{}", update.op,
                          update.op == "cas" ? std::to_string(update.expected) : "", update.value,
                          update.observed ? "result old\n" : "");
      slots.push_back(seen.size());
      if (update.observed) seen.push_back(Bits{seen[0]});
      seen[0] = update.after(seen[0]);
    }
    if (any_below(4) != 0) seen[any_below(seen.size())] = any_below(4);
    RC_LOG() << text << fmt::format("seen: {}\n", fmt::join(seen, " "));

    const bool wanted = some_order(updates.size(), [&](const std::vector<std::size_t>& order) {
      Bits value = initial;
      for (const std::size_t i : order) {
        if (updates[i].observed && seen[slots[i]] != value) return false;
        value = updates[i].after(value);
      }
      return value == seen[0];
    });
    const Case c = sketch(text);
    const ImageLayout layout(c);
    Outcome outcome{Outcome::Status::Ran, {}, layout.image(0)};
    for (std::size_t b = 0; b < seen.size(); ++b) layout.write(outcome.image, b, {seen[b]});
    ++verdicts.at(wanted ? 1 : 0);
    RC_ASSERT(judge(c, 0, expect(c, 0), outcome).has_value() == !wanted);
  });
  EXPECT_GT(std::ranges::min(verdicts), 500);
}

}  // namespace
}  // namespace tridiff
