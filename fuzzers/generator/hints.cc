// Hints to the compiler. They are guessed, and the model refuses those that are false.
#include <algorithm>

#include "fuzzers/generator/steps.h"

namespace tridiff {

ValueId hinted(Draft& d, ValueId index) {
  if (!d.choices.percent(d.policy.hints)) return index;
  const Shape shape = d.type(index).is_scalar() ? Shape{1} : d.type(index).shape;
  const std::size_t axis = d.choices.percent(70) ? shape.size() - 1 : d.choices.below(shape.size());
  const auto only_there = [&](std::int64_t size) {
    Shape sizes(shape.size(), 1);
    sizes[axis] = size;
    return sizes;
  };
  const auto holds = [&](const Attrs& attrs) { return d.attempt([&] { index = d.emit("hint", {index}, attrs); }); };
  // The boldest first.
  for (std::int64_t run = std::min<std::int64_t>(shape[axis], 64); run > 1; run /= 2) {
    if (holds({{"max_contiguous", only_there(run)}, {"multiple_of", only_there(run)}}) ||
        holds({{"max_contiguous", only_there(run)}}) || holds({{"max_constancy", only_there(run)}})) {
      return index;
    }
  }
  for (std::int64_t multiple = 16; multiple > 1; multiple /= 2) {
    if (holds({{"multiple_of", only_there(multiple)}})) break;
  }
  return index;
}

void assume(Draft& d) {
  const std::vector<ValueId> scalars = d.scalar_integers();
  if (scalars.empty()) reject();
  const ValueId value = d.choices.pick(scalars);
  const Draft::Facts facts = d.facts(value);
  const bool below = d.choices.percent(35);
  const Int slack = d.choices.pick({0, 0, 1, 8});
  const Int bound = below ? facts.hi + 1 + slack : facts.lo > 0 && slack > 0 ? 0 : facts.lo - slack;
  d.emit("assume", {d.emit(below ? "lt" : "ge", {value, d.integer(bound, d.type(value).dtype)})});
}

}  // namespace tridiff
