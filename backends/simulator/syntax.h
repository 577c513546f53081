// The reader of PTX. It resolves names, and knows no instruction.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/simulator/simulator.h"

namespace tridiff::ptx {

inline constexpr std::size_t kMostTextBytes = 64 << 20;
inline constexpr Bits kMostVariableBytes = 64 << 20;

struct Operand {
  enum class Kind : std::uint8_t {
    Name,
    Integer,
    Single,   // `value` has the bits of a float
    Double,   // or of a double
    Vector,   // {a, b}
    Address,  // [a + value, b...]
    List,     // (a, b)
    Pair,     // a|b
  };

  Kind kind = Kind::Name;
  bool is_negated = false;
  int declaration = -1;  // of a name; -1 for a special register, and for the sink _
  Word number = 0;       // of a register in a range such as %r<9>
  std::string_view name = {};
  Bits value = 0;  // for a name, the offset that is added to it
  std::vector<Operand> items = {};
};

struct Declaration {
  // The parameters of calls and of called functions are Local.
  enum class Kind : std::uint8_t { Register, Global, Shared, Local, KernelParam, Label, Targets, Function };

  Kind kind;
  std::string_view name;
  Word bits = 0;   // of an element
  Bits count = 1;  // of elements, or of registers in a range; 0 for an array without a size
  bool is_range = false;
  Word alignment = 1;
  std::string initial = {};
  int statement = -1;  // where a label stands or a function starts; -1 for a function without a body
  int end = -1;        // of a function
  std::vector<int> params = {};
  std::vector<int> results = {};
  std::vector<Operand> targets = {};

  Bits bytes() const { return count * ((bits + 7) / 8); }
};

struct Statement {
  std::string_view opcode;  // with its modifiers
  std::vector<Operand> operands = {};
  std::vector<Operand> guard = {};  // none or one
  std::string_view text = {};
  std::string_view source = {};  // as LLVM notes it after .loc: "standard.py:291:36 @[ kernel.py:12:20 ]"
  Word line = 0;
  Word source_line = 0;
};

// It points into the text. Each function ends with a `ret`.
struct Module {
  int version = 0;     // 87 for 8.7
  int capability = 0;  // 90 for sm_90a
  std::vector<Declaration> declarations;
  std::vector<Statement> statements;
};

// Throws Refusal.
Module read_module(std::string_view text);

}  // namespace tridiff::ptx
