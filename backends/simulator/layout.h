// Gives each register of a module its rows, and each variable its address.
#pragma once

#include <map>
#include <unordered_map>

#include "backends/simulator/program.h"

namespace tridiff::ptx {

class Layout {
 public:
  struct Variable {
    Register reg = {.row = 0, .rows = 0};
    Word first;  // the statements that name it
    Word last;
    bool is_reusable = false;  // its rows serve others after the last
    bool is_written = false;   // in every lane, by the statements so far
    bool is_guess = false;     // of what a compare-and-swap will find
    bool is_product = false;   // of a multiplication that ptxas may fuse
  };

  // Sets the program's sizes and parameters.
  Layout(Program& program, const Declaration& entry);

  Program& program() const { return program_; }
  // Null unless the operand is a declared name.
  const Declaration* declaration(const Operand& operand) const;
  // Within its space.
  Bits address(int declaration) const { return addresses_[static_cast<std::size_t>(declaration)]; }

  // `overwrites` says that this use sets all lanes.
  Variable& variable(const Operand& operand, bool overwrites);
  // A register of a loop may be named only before the statement, and yet be read after it.
  bool is_named_after(const Operand& operand, Word statement) const;
  Register constant(Bits value, Word rows);
  // A special register, or the address of a variable. Throws Refusal.
  Register symbol(const Operand& operand, Word rows);
  // One that no operand names: the sink _, the carry flag, or where a function is to return.
  Register hidden(std::string_view name);
  void end_statement(const Statement& statement, Word index);

 private:
  void place_variables(const Declaration& entry);
  void note_uses(const std::vector<Operand>& operands, Word statement);
  void free_rows(const std::vector<Operand>& operands, Word statement);
  Register allocate(Word rows);
  bool is_register(const Operand& operand) const;
  Bits key_of(const Operand& operand) const;

  Program& program_;
  std::vector<Bits> addresses_;  // by declaration
  std::vector<Word> stretch_;    // by statement; no branch or return leads into the middle of a stretch
  std::unordered_map<Bits, Variable> variables_;
  std::array<std::unordered_map<Bits, Register>, 2> constants_;  // by number of rows
  std::map<std::pair<std::string_view, Bits>, Register> named_;
  std::array<std::vector<Word>, 2> free_;
};

}  // namespace tridiff::ptx
