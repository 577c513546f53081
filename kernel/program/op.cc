#include "kernel/program/op.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "support/text.h"

namespace tridiff {

void TypeQuery::expect(std::size_t least, std::size_t most) const {
  if (operands.size() >= least && operands.size() <= most) return;
  throw BadInput("takes {} operands, not {}",
                 least == most ? fmt::format("{}", least) : fmt::format("{} to {}", least, most), operands.size());
}

std::size_t TypeQuery::axis(std::size_t limit) const {
  const std::int64_t axis = attrs.number("axis");
  if (axis < 0 || std::cmp_greater_equal(axis, limit)) throw BadInput("has no axis {}", axis);
  return static_cast<std::size_t>(axis);
}

void TypeQuery::choice(std::string_view name, std::string_view choices) const {
  if (attrs.has(name) && std::ranges::count(split(choices, " "), attrs.text(name)) == 0) {
    throw BadInput("its \"{}\" must be one of: {}", name, choices);
  }
}

void TypeQuery::order(std::string_view name, std::size_t rank) const {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(axes, attrs.list(name))) throw BadInput("its {} must name each axis once", name);
}

void TypeQuery::powers_of_two(std::string_view name, std::size_t count) const {
  if (!attrs.has(name)) return;
  if (attrs.list(name).size() != count) throw BadInput("its \"{}\" needs {} numbers", name, count);
  check_shape(attrs.list(name));
}

void TypeQuery::small_numbers(std::string_view name) const {
  constexpr std::int64_t kLimit = 24;
  const Shape list = attrs.list_or(name, {});
  if (std::ssize(list) > kLimit || std::ranges::any_of(list, [](std::int64_t n) { return n < 0 || n >= kLimit; }))
    throw BadInput("its \"{}\" takes up to {} numbers from 0 to {}", name, kLimit, kLimit - 1);
}

void TypeQuery::bit_numbers(std::string_view name) const {
  small_numbers(name);
  Shape bits = attrs.list_or(name, {});
  std::ranges::sort(bits);
  if (std::ranges::adjacent_find(bits) != bits.end()) throw BadInput("its \"{}\" names a bit twice", name);
}

void TypeQuery::within(std::string_view name, std::int64_t least, std::int64_t most) const {
  if (attrs.has(name) && (attrs.number(name) < least || attrs.number(name) > most)) {
    throw BadInput("its \"{}\" must be {} to {}", name, least, most);
  }
}

bool Op::is_request(std::string_view attr) const { return std::ranges::count(split(requests, " "), attr) != 0; }

bool Op::takes(std::string_view attr) const {
  return std::ranges::count(split(attrs, " "), attr) != 0 || is_request(attr);
}

std::string_view name_of(Family family) {
  switch (family) {
    case Family::Arithmetic: return "arithmetic";
    case Family::Compare: return "compare";
    case Family::Reduction: return "reduction";
    case Family::Scan: return "scan";
    case Family::Sort: return "sort";
    case Family::Atomic: return "atomic";
    case Family::Math: return "math";
    case Family::Custom: return "custom";
    case Family::None: break;
  }
  return "";
}

const Op& find_op(std::string_view name) {
  const auto found = std::ranges::find(all_ops(), name, &Op::name);
  if (found == all_ops().end()) throw BadInput("unknown op '{:.40}'", name);
  return **found;
}

const Op& op_named(std::string_view name) {
  const auto found = std::ranges::find(all_ops(), name, &Op::name);
  if (found == all_ops().end()) throw std::logic_error(fmt::format("tridiff's code names the unknown op '{}'", name));
  return **found;
}

}  // namespace tridiff
