// The layouts of a Gluon kernel's tiles, and the conversions that its ops need between them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernel/program/case.h"

namespace tridiff {

// A tile has the default layout of its rank, unless it comes from a statement that chose or derived another.
struct Layout {
  std::string text = {};  // an expression in Gluon; empty for the default
  bool is_blocked = true;
  bool fits_any_shape = true;

  bool operator==(const Layout&) const = default;
};

std::string blocked_layout(const Shape& per_thread, const Shape& lanes, const Shape& warps, const Shape& order);

class KernelLayouts {
 public:
  explicit KernelLayouts(const Case& c) : case_(c), layouts_(c.program.values.size()) {}

  Layout& of(ValueId id) { return layouts_[id]; }
  // The layout that all tiles among the statement's operands must have. It is one of theirs if that serves.
  Layout for_operands(const Statement& statement);
  // An expression for the layout of a tile of this rank.
  std::string text(const Layout& layout, std::size_t rank);
  // A variable for the expression.
  std::string declare(const std::string& expression);
  // The lines that define those variables.
  const std::vector<std::string>& declarations() const { return declarations_; }

 private:
  const Case& case_;
  std::vector<Layout> layouts_;  // by value
  std::map<std::string, std::string> names_;
  std::vector<std::string> declarations_;
};

}  // namespace tridiff
