#include "harness/triage/definitions.h"

#include "support/text.h"

namespace tridiff {
namespace {

void add_operations(const ttir::Operation& op, std::vector<const ttir::Operation*>& list) {
  if (op.name.starts_with("scf.") || op.name.starts_with("ttg.warp_specialize") || op.name == "tt.func") {
    for (const ttir::Blocks& blocks : op.regions) {
      for (const ttir::Block& block : blocks) {
        for (const ttir::Operation& inner : block.operations) add_operations(inner, list);
      }
    }
  }
  list.push_back(&op);
}

}  // namespace

std::vector<const ttir::Operation*> list_operations(const ttir::Module& module) {
  std::vector<const ttir::Operation*> list;
  for (const ttir::Operation& function : module.functions) add_operations(function, list);
  return list;
}

std::vector<Definition> list_definitions(const ttir::Module& module, std::string_view text) {
  std::vector<Definition> definitions;
  for (const ttir::Operation* op : list_operations(module)) {
    if (op->name == "arith.constant" || op->name == "ub.poison") continue;
    const ttir::Words& types = op->result_types;
    for (std::size_t i = 0; i < types.size(); ++i) {
      definitions.push_back({op, types.size() == 1 ? std::string(op->result) : fmt::format("{}#{}", op->result, i),
                             types[i], text.find('\n', static_cast<std::size_t>(types.back().data() - text.data()))});
    }
  }
  return definitions;
}

std::string print_of(const Definition& definition, std::size_t number) {
  return fmt::format(R"("tt.print"({}) <{{hex = false, isSigned = array<i32: 0>, prefix = "#{}#"}}> : ({}) -> ())",
                     definition.value, number, definition.type);
}

std::string with_probes(std::string_view text, const std::vector<Definition>& definitions,
                        const std::vector<std::string>& probes) {
  std::string probed;
  std::size_t copied = 0;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    probed += fmt::format("{} {}", text.substr(copied, definitions[i].line_end - copied), probes[i]);
    copied = definitions[i].line_end;
  }
  return probed += text.substr(copied);
}

}  // namespace tridiff
