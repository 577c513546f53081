// Reads Triton's IR in MLIR's generic form, which spells every op alike in every release:
//   %0 = "arith.addi"(%a, %b) <{name = value}> : (i32, i32) -> i32 loc(#loc1)
// All text here is a view of the text that was read, and all functions throw BadInput.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/program/type.h"

namespace tridiff::ttir {

struct Operation;
using Words = std::vector<std::string_view>;

struct Block {
  std::string_view label;
  Words params;
  Words param_types;
  std::vector<Operation> operations;
};

using Blocks = std::vector<Block>;

struct Operation {
  std::string_view name;
  std::string_view result;  // "%0". Several results are used as "%0#0", "%0#1" and so on.
  Words operands;
  Words successors;
  std::map<std::string_view, std::string_view> attrs;  // empty text for one without a value
  std::vector<Blocks> regions;
  Words operand_types;  // one for each operand
  Words result_types;
  std::string_view location;

  bool has(std::string_view attr) const { return attrs.contains(attr); }
  // Empty if it is absent.
  std::string_view text(std::string_view attr) const;
  // "3 : i32".
  std::int64_t number(std::string_view attr) const;
  // "array<i32: 1, 0>" or "dense<[4, 1]> : tensor<2xi32>". Empty if it is absent.
  Shape list(std::string_view attr) const;
};

struct Module {
  std::vector<Operation> functions;
  std::map<std::string_view, std::string_view> aliases;

  // The operation's file, in quotes, and its line there. The line is 0 if it has none.
  std::pair<std::string_view, int> place_of(const Operation& operation) const;
  // Its line in the file kernel.py, or 0 if it comes from elsewhere.
  int line_of(const Operation& operation) const;
};

Module read_module(std::string_view text);

// An integer is signed, except for an int1. A memdesc is a tile of offsets, and a token an int32.
Type read_type(std::string_view text);

// Of a memdesc. A pointer is held as an int64.
DType read_element_type(std::string_view text);

// A string in quotes, or a symbol.
std::string unquoted(std::string_view text);

}  // namespace tridiff::ttir
