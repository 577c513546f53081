// An op is declared once, in kernel/ops: its type rule, its meaning and its Triton spelling.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/program/program.h"
#include "support/error.h"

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
  // Throws unless the attribute is absent or one of `choices`, which are separated by spaces.
  void choice(std::string_view name, std::string_view choices) const;
  // Throws unless the attribute is absent or a number from `least` to `most`.
  void within(std::string_view name, std::int64_t least, std::int64_t most) const;
};

using Types = std::vector<Type>;

inline constexpr std::size_t kLoopBounds = 3;  // start, stop and step

struct Op {
  std::string_view name;
  // For ops that come in kinds: "arithmetic", "compare", "reduction", "scan" or "atomic".
  std::string_view family = {};
  // The attributes that it takes, separated by spaces.
  std::string_view attrs = {};
  // Those that it can do without, and that ask the front end or the compiler for something.
  std::string_view requests = {};
  // What a toolchain must offer for it, separated by spaces: a name in triton.language ("topk"), a
  // keyword of one ("range.flatten"), or "ptx". After "X=", only for a statement that has the
  // attribute X, an attribute whose text is X, or X operands.
  std::string_view needs = {};
  // The types of its results. Throws BadInput for operands or attributes that it does not take.
  Types (*infer)(const Signature&) = nullptr;
  // For an op with regions: the types of each one's parameters.
  std::vector<Types> (*region_params)(const Types& operands) = nullptr;
  void (*run)(Frame&, const Statement&) = nullptr;
  void (*print)(Printer&, const Statement&) = nullptr;
  // It writes memory or asserts, so it stays even when its results are unused.
  bool has_effect = false;
  // It reads memory, so it is neither moved nor merged with another.
  bool reads_memory = false;
  // Its operands are kLoopBounds bounds and the values that it carries. Its region takes the counter
  // and those values, and yields the next ones.
  bool is_loop = false;
  // Its operands may be block pointers and descriptors.
  bool takes_windows = false;
  // Triton attaches it to the op that made its operand, so that one must stand in the same region.
  bool annotates = false;
  // It only numbers, moves or addresses elements, as every kernel must.
  bool is_plumbing = false;
  // It ends the kernel, and its region runs in some one program. So its operands are parameters, and
  // the region sees only those and does not ask for the program's id.
  bool is_epilogue = false;
  // For ops that the generator, the sweep and the reducer treat alike: the types of their operands.
  DTypeSet types = {};
  const Elementwise* elementwise = nullptr;

  bool is_request(std::string_view attr) const;
  bool takes(std::string_view attr) const;
};

// Simpler ops come before their more complex siblings.
std::span<const Op* const> all_ops();

// Throws BadInput.
const Op& find_op(std::string_view name);

// For type rules.
inline void require(bool condition, std::string_view rule) {
  if (!condition) throw BadInput("{}", rule);
}

}  // namespace tridiff
