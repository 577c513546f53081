// An op is declared once, in kernel/ops: its type rule, its meaning and its Triton spelling.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/error.h"
#include "kernel/program.h"

namespace tridiff {

class Frame;
class Printer;
struct Elementwise;

// What a type rule looks at.
struct Signature {
  std::vector<Type> operands;
  const Attrs& attrs;
  std::vector<std::vector<Type>> yields;  // by region

  // Throws unless there are `least` to `most` operands.
  void expect(std::size_t least, std::size_t most) const;
  void expect(std::size_t count) const { expect(count, count); }
  // The "axis" attribute, which must be below `limit`.
  std::size_t axis(std::size_t limit) const;
};

using Types = std::vector<Type>;

struct Op {
  std::string_view name;
  // For ops that come in kinds: "arithmetic", "compare", "reduction", "scan" or "atomic".
  std::string_view family = {};
  // The attributes that it takes, separated by spaces.
  std::string_view attrs = {};
  // The types of its results. Throws BadInput for operands or attributes that it does not take.
  Types (*infer)(const Signature&) = nullptr;
  // For an op with regions: the types of each one's parameters.
  std::vector<Types> (*region_params)(const Types& operands) = nullptr;
  void (*run)(Frame&, const Statement&) = nullptr;
  void (*print)(Printer&, const Statement&) = nullptr;
  // It writes memory or asserts, so it stays even when its results are unused.
  bool has_effect = false;
  // It only numbers, moves or addresses elements, as every kernel must.
  bool is_plumbing = false;
  // It ends the kernel, and its region runs in some one program. So its operands are parameters, and
  // the region sees only those and does not ask for the program's id.
  bool is_epilogue = false;
  // For ops that the generator, the sweep and the reducer treat alike: the types of their operands.
  DTypeSet types = {};
  const Elementwise* elementwise = nullptr;
};

// Simpler ops come before their more complex siblings.
std::span<const Op* const> all_ops();

// Throws BadInput.
const Op& find_op(std::string_view name);

// For type rules.
inline void require(bool condition, std::string_view rule) {
  if (!condition) throw BadInput("{}", rule);
}

// Each file of kernel/ops offers one of these lists.
std::span<const Op> integer_ops();
std::span<const Op> float_ops();
std::span<const Op> compare_ops();
std::span<const Op> cast_ops();
std::span<const Op> shape_ops();
std::span<const Op> memory_ops();
std::span<const Op> fold_ops();
std::span<const Op> control_ops();
std::span<const Op> atomic_ops();

}  // namespace tridiff
