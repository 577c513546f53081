// PTX as the reducer sees it: lines, and the names that each reads and writes. Any text can be read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tridiff {

// One instruction; or a label, a brace, a directive or whatever else, which has no opcode.
struct PtxLine {
  explicit PtxLine(std::string_view line);

  bool is_instruction() const { return !opcode.empty(); }
  // Whether its opcode starts with one of these, which have spaces between them.
  bool is_any_of(std::string_view prefixes) const;
  // Beyond writing registers.
  bool has_effect() const;
  PtxLine renamed(std::string_view from, std::string_view to) const;

  std::string text;
  std::string opcode;               // with its modifiers
  std::vector<std::string> writes;  // registers
  std::vector<std::string> reads;   // registers, variables and labels
};

// Without comments and line numbers.
std::vector<PtxLine> read_ptx_lines(std::string_view ptx);
std::string ptx_text(const std::vector<PtxLine>& lines);

// The chosen lines, and all that write what those read, in any order of execution.
std::vector<bool> with_sources(const std::vector<PtxLine>& lines, std::vector<bool> chosen);

// Without the instructions and labels that no effect depends on, and without the blocks that this empties.
std::vector<PtxLine> without_dead_code(std::vector<PtxLine> lines);

}  // namespace tridiff
