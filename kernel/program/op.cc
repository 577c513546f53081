#include "kernel/program/op.h"

#include <algorithm>
#include <utility>

#include "support/text.h"

namespace tridiff {

void Signature::expect(std::size_t least, std::size_t most) const {
  if (operands.size() >= least && operands.size() <= most) return;
  throw BadInput("takes {} operands, not {}",
                 least == most ? fmt::format("{}", least) : fmt::format("{} to {}", least, most), operands.size());
}

std::size_t Signature::axis(std::size_t limit) const {
  const std::int64_t axis = attrs.number("axis");
  if (axis < 0 || std::cmp_greater_equal(axis, limit)) throw BadInput("has no axis {}", axis);
  return static_cast<std::size_t>(axis);
}

void Signature::choice(std::string_view name, std::string_view choices) const {
  if (attrs.has(name) && std::ranges::count(split(choices, " "), attrs.text(name)) == 0) {
    throw BadInput("its \"{}\" must be one of: {}", name, choices);
  }
}

void Signature::within(std::string_view name, std::int64_t least, std::int64_t most) const {
  if (attrs.has(name) && (attrs.number(name) < least || attrs.number(name) > most)) {
    throw BadInput("its \"{}\" must be {} to {}", name, least, most);
  }
}

bool Op::is_request(std::string_view attr) const { return std::ranges::count(split(requests, " "), attr) != 0; }

bool Op::takes(std::string_view attr) const {
  return std::ranges::count(split(attrs, " "), attr) != 0 || is_request(attr);
}

const Op& find_op(std::string_view name) {
  for (const Op* op : all_ops()) {
    if (op->name == name) return *op;
  }
  throw BadInput("unknown op '{:.40}'", name);
}

}  // namespace tridiff
