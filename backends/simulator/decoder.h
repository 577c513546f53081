// What an instruction's definition uses to take its modifiers and operands. Whatever it leaves is refused.
#pragma once

#include <span>

#include "backends/simulator/layout.h"
#include "backends/simulator/types.h"

namespace tridiff::ptx {

struct Address {
  Space space;
  Register base;
  Bits offset;
  bool is_symbol;  // and so the same in all lanes
};

class Decoder {
 public:
  // `name` is the part of the opcode that chose the definition.
  Decoder(Layout& layout, Word index, const Declaration& function, std::string_view name);

  Layout& layout() const { return layout_; }
  Program& program() const { return layout_.program(); }
  int capability() const { return program().module.capability; }
  Word index() const { return index_; }
  const Declaration& function() const { return function_; }

  [[noreturn]] void refuse() const;
  void require(bool condition) const {
    if (!condition) refuse();
  }

  // Modifiers, in any order. A list of choices is separated by spaces.
  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  // The place in the list of the one that is there; -1 if none is.
  int choose(std::string_view choices);
  // The rest of the modifier that starts so; empty if there is none.
  std::string_view take_prefixed(std::string_view prefix);
  // The numbers in a modifier of this form, in which # stands for one: "m#n#k#". Empty if there is none.
  std::vector<Word> take_numbers(std::string_view form);
  // The first that is left, which must be one of these unless the list is empty.
  const Type& type(std::string_view choices = {});
  Space space();
  void skip_cache_hints();

  // Operands, from left to right.
  std::size_t operands_left() const { return statement_.operands.size() - next_; }
  bool next_is(Operand::Kind kind) const { return operands_left() != 0 && statement_.operands[next_].kind == kind; }
  // Whether a later statement names a register of the next operand.
  bool next_is_read_later() const;
  const Operand& operand();
  Register source(Word bits) { return source(operand(), bits); }
  Register source(const Operand& operand, Word bits);
  // The register may be wider than `bits`.
  Register result(Word bits) { return result(operand(), bits); }
  Register result(const Operand& operand, Word bits);
  // `d|p`, where p may be left out.
  std::pair<Register, Register> result_and_predicate(Word bits);
  // A vector, or one operand alone. Any number of them if `count` is 0.
  std::vector<Register> sources(Word bits, std::size_t count) { return sources(operand(), bits, count); }
  std::vector<Register> sources(const Operand& operand, Word bits, std::size_t count);
  std::vector<Register> results(Word bits, std::size_t count) { return results(operand(), bits, count); }
  std::vector<Register> results(const Operand& operand, Word bits, std::size_t count);
  // The instruction reads and writes them, in an order that it keeps with others of its kind.
  std::vector<Register> accumulators(std::size_t count);
  // A predicate, and 1 if it is negated.
  std::pair<Register, Word> predicate();
  Bits literal();
  Address address(Space space) { return address(operand(), space, 1); }
  Address address(const Operand& operand, Space space, std::size_t items);
  Word label(const Operand& operand) const;
  Register constant(Bits value) { return layout_.constant(value, 1); }

  // What the instruction is.
  void allow(Freedom freedom) { instruction_.freedoms |= freedom; }
  void only_moves() { dataflow_.only_moves = passes_product_ = true; }
  // Of a multiplication that ptxas may fuse with an addition.
  void makes_product() { makes_product_ = true; }
  void passes_product() { passes_product_ = true; }
  // Its result is what a compare-and-swap expects to find.
  bool makes_guess() const { return written_.size() == 1 && written_[0]->is_guess; }
  bool reads_product() const { return reads_product_; }

  // Adds the instruction to the program.
  void finish(Action action);

 private:
  std::span<const Operand> items_of(const Operand& operand, std::size_t count) const;
  Layout::Variable& variable(const Operand& operand, Word bits, bool overwrites);

  Layout& layout_;
  Word index_;
  const Declaration& function_;
  const Statement& statement_;
  std::vector<std::string_view> modifiers_;
  std::size_t next_ = 0;
  Instruction instruction_;
  Dataflow dataflow_;
  std::vector<Layout::Variable*> written_;
  bool makes_product_ = false;
  bool passes_product_ = false;
  bool reads_product_ = false;
};

struct Definition {
  // Whether an instruction's last type is a float decides between two definitions with one name.
  enum class For : std::uint8_t { All, Integers, Floats };

  std::string_view name;
  Action (*decode)(Decoder&);
  For types = For::All;
};

}  // namespace tridiff::ptx
