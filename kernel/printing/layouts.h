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
  bool is_mma = false;       // that of the result of mma.sync
  std::int64_t k_width = 0;  // of an operand of mma.sync

  bool operator==(const Layout&) const = default;
};

inline constexpr std::ptrdiff_t kLaneBits = 5;

// For each bit of a number, such as a lane's, the step that it makes along each axis of a tile. All zeros make a copy.
using Bases = std::vector<Shape>;

// How the blocks of a cluster share a tile.
struct Split {
  // Each bit of a block's number halves the axis that `axes` names for it. If there is none, or it is too short, the
  // two blocks hold copies.
  Split(const Shape& shape, const Shape& axes, std::int64_t blocks);

  bool has_copies() const;
  // ", cga_layout=...", or nothing if there is only one block.
  std::string keyword() const;

  Shape part;  // of one block
  Bases in_parts;
  Bases in_elements;
};

// The bases for these bits of an element's row-major index, and then for the other bits in their order. A bit that the
// index does not have makes a copy.
Bases bases_of(const Shape& shape, const Shape& bits);

// The axes of a tile from the last to the first, as in row-major order.
Shape row_major_order(std::size_t rank);

class KernelLayouts {
 public:
  explicit KernelLayouts(const Case& c) : case_(c), layouts_(c.program.values.size()) {}

  Layout& of(ValueId id) { return layouts_[id]; }
  // The layout that all tiles among the statement's operands must have. It is one of theirs if that serves.
  Layout for_operands(const Statement& statement);
  // The layout in registers that the attributes of a convert_layout describe.
  Layout chosen(const Attrs& attrs, Shape shape);
  Split split(const Shape& shape, const Shape& axes) const { return {shape, axes, case_.options.num_ctas}; }
  // An expression for the layout of a tile of this rank.
  std::string text(const Layout& layout, std::size_t rank);
  // A variable for the expression.
  std::string declare(const std::string& expression);
  // The lines that define those variables.
  const std::vector<std::string>& declarations() const { return declarations_; }

 private:
  // The lanes and the warps along each axis.
  std::pair<Shape, Shape> default_threads(std::size_t rank) const;
  std::string linear(const Shape& bits, const Shape& shape, const Split& blocks) const;

  const Case& case_;
  std::vector<Layout> layouts_;  // by value
  std::map<std::string, std::string> names_;
  std::vector<std::string> declarations_;
  std::map<std::size_t, std::string> default_texts_;  // by rank
};

}  // namespace tridiff
