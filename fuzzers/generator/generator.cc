#include "fuzzers/generator/generator.h"

#include <algorithm>

#include "fuzzers/generator/steps.h"

namespace tridiff {
namespace {

std::vector<ValueId> take(Draft& d, Step step) {
  switch (step) {
    case Step::Load: {
      const DType dtype = d.choices.pick(d.policy.types);
      const Shape shape = any_shape(d);
      return {load(d, dtype, shape, any_fill(d))};
    }
    case Step::Index: return {any_index(d, any_shape(d))};
    case Step::Elementwise: return {elementwise(d)};
    case Step::Select: return {select(d)};
    case Step::Cast: return {cast(d)};
    case Step::Bitcast: return {bitcast(d)};
    case Step::Reshape: return {reshape(d)};
    case Step::Fold: return {fold(d)};
    case Step::Loop: return loop(d, 0);
    case Step::Branch: return branch(d);
    case Step::Store: store(d, any_value(d, kAllTypes)); break;
    case Step::Atomic: atomic_update(d); break;
    case Step::Math: return math_step(d);
    case Step::Move: return move_elements(d);
    case Step::Order: return order_elements(d);
    case Step::Dot: return {chained_dot(d)};
    case Step::Call: return call(d);
    case Step::Barrier: return {across_barrier(d)};
    case Step::Assume: assume(d); break;
    case Step::Rewrite: return {tempt_rewrite(d)};
    case Step::Facts: return {rely_on_facts(d)};
  }
  return {};
}

// Tries a few times, since a rejection is usually about one unlucky choice.
bool insist(Draft& d, const std::function<void()>& step) {
  constexpr int kTries = 4;
  for (int n = 0; n < kTries; ++n) {
    if (d.attempt(step)) return true;
  }
  return false;
}

}  // namespace

void grow(Draft& d, int count) {
  for (int n = 0; n < count; ++n) {
    insist(d, [&] {
      for (const ValueId id : take(d, static_cast<Step>(d.choices.weighted(d.policy.weights)))) {
        if (std::ranges::find(d.pool, id) == d.pool.end()) d.pool.push_back(id);
      }
    });
  }
}

void store_unused(Draft& d, std::size_t first, int chance) {
  for (std::size_t i = first; i < d.pool.size(); ++i) {
    const ValueId id = d.pool[i];
    if (d.facts(id).uses == 0 && !d.choices.percent(100 - chance)) insist(d, [&] { store(d, id); });
  }
}

Case generate(const GeneratorSettings& settings, Choices& choices) {
  Draft d(settings, choices);
  const Profile theme = d.policy.theme;
  const int before = theme == Profile::Default ? 0 : static_cast<int>(choices.between(0, d.policy.steps));
  grow(d, before);
  if (theme == Profile::Overflow) {
    insist(d, [&] {
      const ValueId result = approach_boundary(d);
      // A check fires even if nothing uses the value.
      if (!choices.percent(15)) d.pool.push_back(result);
    });
  }
  if (theme == Profile::Fp8) insist(d, [&] { d.pool.push_back(convert_fp8(d)); });
  if (theme == Profile::Atomics) insist(d, [&] { atomic_update(d); });
  insist(d, [&] { write_idiom(d); });
  const auto finish = [&] {
    grow(d, d.policy.steps - before);
    store_unused(d, 0, 100);
    if (!d.has_effect()) insist(d, [&] { store(d, any_value(d, kAllTypes)); });
    return std::vector<ValueId>();
  };
  const auto leave = [&] {
    if (choices.percent(40)) store(d, any_value(d, kAllTypes));
    return std::vector<ValueId>();
  };
  const bool returns = theme == Profile::Default && choices.percent(d.policy.early_return);
  if (!returns || !d.attempt([&] { either(d, leave, finish, {{"returns", 1}}); })) finish();
  if (theme == Profile::Atomics && choices.percent(20)) d.attempt([&] { pass_message(d); });
  return d.finish();
}

Choices choices_for(std::uint64_t seed, std::uint64_t index, std::uint64_t candidate) {
  return Choices(candidate == 0 ? mix(seed, index) : mix(mix(seed, index), candidate));
}

Case generate(const GeneratorSettings& settings, std::uint64_t seed, std::uint64_t index, std::uint64_t candidate) {
  Choices choices = choices_for(seed, index, candidate);
  Case c = generate(settings, choices);
  c.note = fmt::format("generator {}, seed {}, index {}, profile {}, target {}", kGeneratorVersion, seed, index,
                       kProfileNames.at(static_cast<std::size_t>(settings.profile)), settings.target.name);
  return c;
}

}  // namespace tridiff
