#include "backends/simulator/program.h"

#include <algorithm>
#include <map>

#include "backends/simulator/instructions/lists.h"
#include "support/text.h"

namespace tridiff::ptx {
namespace {

using Kind = Declaration::Kind;

// The one whose name is the longest start of the opcode.
const Definition& definition_of(std::string_view opcode) {
  static const auto kAll = [] {
    std::unordered_multimap<std::string_view, const Definition*> all;
    for (const Definitions list :
         {integer_instructions(), bit_instructions(), float_instructions(), comparison_instructions(),
          conversion_instructions(), memory_instructions(), atomic_instructions(), control_instructions(),
          warp_instructions(), barrier_instructions(), copy_instructions(), tensor_map_instructions(),
          mma_instructions(), wgmma_instructions(), tensor_memory_instructions()}) {
      for (const Definition& each : list) all.emplace(each.name, &each);
    }
    return all;
  }();
  const Type* const last = find_type(opcode.substr(opcode.rfind('.') + 1));
  const auto other = last != nullptr && last->is_float() ? Definition::For::Integers : Definition::For::Floats;
  for (std::size_t size = opcode.size(); size != std::string_view::npos; size = opcode.rfind('.', size - 1)) {
    for (auto [each, end] = kAll.equal_range(opcode.substr(0, size)); each != end; ++each) {
      if (each->second->types != other) return *each->second;
    }
  }
  throw Refusal("the PTX instruction {:.120}", opcode);
}

bool has_body(const Declaration& each) { return each.kind == Kind::Function && each.statement >= 0; }

// A function has one set of registers, and so cannot be entered twice at once.
void refuse_recursion(const Module& module, const Declaration& function, std::map<const Declaration*, bool>& is_open,
                      int depth) {
  const auto [found, is_new] = is_open.emplace(&function, true);
  if (depth > 256 || (!is_new && found->second)) throw Refusal("recursion");
  for (int i = function.statement; is_new && i < function.end; ++i) {
    for (const Operand& operand : module.statements[static_cast<std::size_t>(i)].operands) {
      if (operand.declaration >= 0 && has_body(module.declarations[static_cast<std::size_t>(operand.declaration)]))
        refuse_recursion(module, module.declarations[static_cast<std::size_t>(operand.declaration)], is_open,
                         depth + 1);
    }
  }
  found->second = false;
}

}  // namespace

std::string Program::describe(Word statement) const {
  constexpr std::size_t kLongest = 160;
  const Statement& found = module.statements[statement];
  std::string words = fmt::format("{}", fmt::join(split(found.text, " \t\r\n"), " "));
  if (words.size() > kLongest) words = std::string(found.opcode.substr(0, kLongest)) + " ...";
  return fmt::format("`{}` ({}{}line {} of the PTX)", words, found.source, found.source.empty() ? "" : "; ",
                     found.line);
}

std::shared_ptr<const Program> load_program(std::string text, std::string_view entry) {
  const auto program = std::make_shared<Program>();
  program->text = std::move(text);
  const Module& module = program->module = read_module(program->text);
  const auto kernel = std::ranges::find_if(
      module.declarations, [&](const Declaration& each) { return has_body(each) && each.name == entry; });
  if (kernel == module.declarations.end()) throw Refusal("PTX without its entry");
  std::map<const Declaration*, bool> is_open;
  refuse_recursion(module, *kernel, is_open, 0);
  program->entry = static_cast<Word>(kernel->statement);
  program->code.resize(module.statements.size());
  program->dataflow.resize(module.statements.size());
  Layout layout(*program, *kernel);
  for (const Declaration& function : module.declarations) {
    for (int i = function.statement; has_body(function) && i < function.end; ++i) {
      const Definition& definition = definition_of(module.statements[static_cast<std::size_t>(i)].opcode);
      Decoder decoder(layout, static_cast<Word>(i), function, definition.name);
      decoder.finish(definition.decode(decoder));
    }
  }
  return program;
}

}  // namespace tridiff::ptx
