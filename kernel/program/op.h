// An op is declared once, in kernel/ops: its type rule, its meaning and its Triton spelling.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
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

// What a type rule is asked about: a statement's operand types, attributes and regions.
struct TypeQuery {
  std::vector<Type> operands;
  const Attrs& attrs;
  std::vector<std::vector<Type>> yields;  // by region

  // Throws unless there are `least` to `most` operands.
  void expect(std::size_t least, std::size_t most) const;
  void expect(std::size_t count) const { expect(count, count); }
  // The "axis" attribute, which must be below `limit`.
  std::size_t axis(std::size_t limit) const;
  // Throws unless the attribute names each of `rank` axes once.
  void order(std::string_view name, std::size_t rank) const;
  // Throws unless the attribute is absent or one of `choices`, which are separated by spaces.
  void choice(std::string_view name, std::string_view choices) const;
  // Throws unless the attribute is absent or a number from `least` to `most`.
  void within(std::string_view name, std::int64_t least, std::int64_t most) const;
  // Each of these throws unless the attribute is absent or such a list. A small number is from 0 to 23, and a list of
  // bits has each of them at most once.
  void powers_of_two(std::string_view name, std::size_t count) const;
  void small_numbers(std::string_view name) const;
  void bit_numbers(std::string_view name) const;
};

using Types = std::vector<Type>;

inline constexpr std::size_t kLoopBounds = 3;  // start, stop and step

// Ops of one family take the same operands and attributes, so that one can stand in for another.
enum class Family : std::uint8_t { None, Arithmetic, Compare, Reduction, Scan, Sort, Atomic, Math, Custom };

// As patterns and `sweep --op` spell it: "arithmetic", "scan", ... Empty for None.
std::string_view name_of(Family family);

// What an op does with layouts in Gluon. All tiles among its operands have the same one.
enum class Layouts : std::uint8_t {
  NotInGluon,
  Keeps,         // its results have that layout too
  NeedsBlocked,  // likewise, and it must be a blocked layout
  NeedsSlice,    // that layout is its result's without the new axis
  Derives,       // Gluon works out another for its results
  Makes,         // it is told its result's
  Chooses,       // its attributes describe its result's
  Multiplies,    // an exception: its operands' layouts follow from its accumulator's, and it converts them itself
};

// Something that a toolchain must offer for an op.
struct Need {
  static constexpr bool always(const Program& /*program*/, const Statement& /*statement*/) { return true; }

  // A name in triton.language ("topk"), a keyword of one ("range.flatten"), or "ptx". workers/probe.py looks for it.
  std::string_view feature;
  // Whether this statement of the op has the need. ops/needs.h has the usual conditions.
  bool (*applies)(const Program&, const Statement&) = always;
};

// A list that can stand in a constant.
class Needs {
 public:
  constexpr Needs() = default;
  constexpr Needs(std::initializer_list<Need> needs) {
    for (const Need& need : needs) needs_.at(size_++) = need;
  }

  constexpr const Need* begin() const { return needs_.data(); }
  constexpr const Need* end() const { return needs_.data() + size_; }
  constexpr bool empty() const { return size_ == 0; }

 private:
  std::array<Need, 4> needs_{};
  std::size_t size_ = 0;
};

struct Op {
  std::string_view name;
  Family family = Family::None;
  // The attributes that it takes, separated by spaces.
  std::string_view attrs = {};
  // The optional attributes that ask the front end or the compiler for something.
  std::string_view requests = {};
  Needs needs = {};
  // The types of its results. Throws BadInput for operands or attributes that it does not take.
  Types (*infer)(const TypeQuery&) = nullptr;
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
  // Its result has its operand's elements, in another shape.
  bool only_reshapes = false;
  // It multiplies matrices.
  bool is_dot = false;
  // With the option `debug` it may fail an assertion: its own, or an overflow check.
  bool may_trap = false;
  // Its result may be a product that the compiler fuses into an addition.
  bool may_multiply = false;
  // It evaluates a math function, so what it allows depends on the Accuracy.
  bool approximates = false;
  // On operands of these types it is part of nearly every kernel's indices and masks.
  DTypeSet index_types = {};
  // What a printed kernel calls its results, if not "v" or "m".
  std::string_view variable = {};
  // For ops that the generator, the sweep and the reducer treat alike: the types of their operands.
  DTypeSet types = {};
  const Elementwise* elementwise = nullptr;
  Layouts layouts = Layouts::NotInGluon;

  bool is_request(std::string_view attr) const;
  bool takes(std::string_view attr) const;
};

// Simpler ops come before their more complex siblings.
std::span<const Op* const> all_ops();

// For a name from a file. Throws BadInput.
const Op& find_op(std::string_view name);

// For a name in tridiff's own code. It throws std::logic_error, which no caller takes for an invalid case.
const Op& op_named(std::string_view name);

// A string literal as a template argument.
template <std::size_t kSize>
struct StringLiteral {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): that is a literal's type
  constexpr StringLiteral(const char (&literal)[kSize]) { std::copy_n(literal, kSize, chars.begin()); }
  constexpr std::string_view text() const { return {chars.data(), kSize - 1}; }

  std::array<char, kSize> chars{};
};

// For code that means one particular op; a pass over all ops reads their flags. The name is looked up before main(),
// so a program with a misspelt one does not start.
template <StringLiteral kName>
inline const Op* const kOpNamed = &op_named(kName.text());  // NOLINT(bugprone-throwing-static-initialization)

// is_op<"load", "store">(statement.op): whether it is one of these. It may be null.
template <StringLiteral... kNames>
bool is_op(const Op* op) {
  return ((op == kOpNamed<kNames>) || ...);
}

// For type rules.
inline void require(bool condition, std::string_view rule) {
  if (!condition) throw BadInput("{}", rule);
}

}  // namespace tridiff
