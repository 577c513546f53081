// Small helpers for lists.
#pragma once

#include <algorithm>
#include <vector>

#include "support/error.h"

namespace tridiff {

template <typename List, typename Item>
bool contains(const List& list, const Item& item) {
  return std::ranges::find(list, item) != std::ranges::end(list);
}

template <typename Item>
void add_once(std::vector<Item>& list, const std::type_identity_t<Item>& item) {
  if (!contains(list, item)) list.push_back(item);
}

// The enumerator whose name, in a list of all their names, is `name`. `what` says what it is, for the BadInput.
template <typename Enum, typename Names>
Enum parse_name(const Names& names, std::string_view name, std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw BadInput("{} is one of {}, not '{:.40}'", what, fmt::join(names, ", "), name);
  return static_cast<Enum>(found - names.begin());
}

}  // namespace tridiff
