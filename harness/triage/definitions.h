// The values that a module's generic text defines, for putting probes into that text.
#pragma once

#include <string>
#include <vector>

#include "kernel/ttir/syntax.h"

namespace tridiff {

// One result of an op. Its views are of the module's text.
struct Definition {
  const ttir::Operation* op;
  std::string value;  // "%3", or "%3#1"
  std::string_view type;
  std::size_t line_end;  // in the text, of the op's last line
};

// In the order of the text, with an op after those in its regions. Combiners' ops are left out.
std::vector<const ttir::Operation*> list_operations(const ttir::Module& module);

// Of those ops, without constants and poison.
std::vector<Definition> list_definitions(const ttir::Module& module, std::string_view text);

// A tt.print of the value, which the importer turns into an Event with that number.
std::string print_of(const Definition& definition, std::size_t number);

// The text with `probes[i]` after the op of `definitions[i]`. Each shares a line with its op, so the lines keep their
// numbers.
std::string with_probes(std::string_view text, const std::vector<Definition>& definitions,
                        const std::vector<std::string>& probes);

}  // namespace tridiff
