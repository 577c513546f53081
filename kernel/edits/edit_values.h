// Edits that use the values which the model computes: loading one in place of computing it, and
// storing one to see whether it is right.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel/edits/edit.h"
#include "kernel/model/tile.h"

namespace tridiff {

// Every execution of every statement of a valid case with one input set.
struct Trace {
  struct Execution {
    Grid program;
    std::vector<Int> loops;
    std::vector<TileRef> results;
  };

  explicit Trace(const Case& c);

  std::vector<std::vector<Execution>> statements;  // by number
};

// How a new load or store numbers its tile. The compiler picks other layouts for each.
enum class Indexing : std::uint8_t { Reshaped, ByAxis };

// Makes a scalar operand of the statement at `point` a load of these bits, from a new buffer.
void load_operand(Case& c, InsertionPoint& point, std::size_t operand, Bits bits);

// These take the number of a statement in the traced case, and change no earlier number.

// Makes the uses of one of the statement's results use a load of the model's values.
void load_result(Case& c, const Trace& trace, std::size_t number, std::size_t result, Indexing indexing);

// Stores a value that is visible after the statement, each time that it runs, in a new buffer.
void store_after(Case& c, const Trace& trace, std::size_t number, ValueId value, Indexing indexing);

// The case without these statements' own work, in which all else is still checked: their results
// are loaded, and their operands stored. No two variables of a loop start as one value. A store to a window becomes a
// plain one, and any other statement without such results has its float literals and arguments loaded.
Case without_statements(const Case& c, const std::vector<std::size_t>& numbers);

}  // namespace tridiff
