#include "backends/simulator/layout.h"

#include <algorithm>
#include <numeric>

#include "backends/simulator/machine.h"

namespace tridiff::ptx {
namespace {

using Kind = Declaration::Kind;
using Varying = Word (*)(const Warp&, Word);

constexpr Word kMostRows = 1 << 17;

template <std::size_t Axis>
void add_vector_registers(std::map<std::string, Varying, std::less<>>& all) {
  const auto add = [&](std::string_view name, Varying value) { all[fmt::format("%{}.{}", name, "xyz"[Axis])] = value; };
  add("tid", [](const Warp& w, Word lane) { return Axis == 0 ? w.index * kLanes + lane : 0; });
  add("ntid", [](const Warp& w, Word) { return Axis == 0 ? w.launch().threads : 1; });
  add("ctaid", [](const Warp& w, Word) { return w.block.id[Axis]; });
  add("nctaid", [](const Warp& w, Word) { return w.launch().grid[Axis]; });
  add("clusterid", [](const Warp& w, Word) { return w.block.id[Axis] / w.launch().cluster[Axis]; });
  add("nclusterid", [](const Warp& w, Word) { return w.launch().grid[Axis] / w.launch().cluster[Axis]; });
  add("cluster_ctaid", [](const Warp& w, Word) { return w.block.id[Axis] % w.launch().cluster[Axis]; });
  add("cluster_nctaid", [](const Warp& w, Word) { return w.launch().cluster[Axis]; });
}

Varying special_register(std::string_view name) {
  static const auto kAll = [] {
    std::map<std::string, Varying, std::less<>> all{
        {"%laneid", [](const Warp&, Word lane) { return lane; }},
        {"%warpid", [](const Warp& w, Word) { return w.index; }},
        {"%lanemask_eq", [](const Warp&, Word lane) { return 1U << lane; }},
        {"%lanemask_lt", [](const Warp&, Word lane) { return (1U << lane) - 1; }},
        {"%lanemask_le", [](const Warp&, Word lane) { return (2U << lane) - 1; }},
        {"%lanemask_ge", [](const Warp&, Word lane) { return ~0U << lane; }},
        {"%lanemask_gt", [](const Warp&, Word lane) { return ~1U << lane; }},
        {"%cluster_ctarank", [](const Warp& w, Word) { return w.block.rank; }},
        {"%cluster_nctarank", [](const Warp& w, Word) { return count_of(w.launch().cluster); }},
        {"WARP_SZ", [](const Warp&, Word) { return kLanes; }},
    };
    add_vector_registers<0>(all);
    add_vector_registers<1>(all);
    add_vector_registers<2>(all);
    return all;
  }();
  const auto found = kAll.find(name);
  if (found == kAll.end()) throw Refusal("the special register {:.40}", name);
  return found->second;
}

// Appends a variable to a space of this size.
Word place(Word& size, const Declaration& variable) {
  const Word start = (size + variable.alignment - 1) / variable.alignment * variable.alignment;
  if (start + variable.bytes() > kMostVariableBytes)
    throw Refusal("variables of more than {} MiB", kMostVariableBytes >> 20);
  size = start + static_cast<Word>(variable.bytes());
  return start;
}

}  // namespace

Layout::Layout(Program& program, const Declaration& entry)
    : program_(program),
      addresses_(program.module.declarations.size()),
      stretch_(program.module.statements.size() + 1) {
  place_variables(entry);
  for (const Declaration& each : program.module.declarations) note_uses(each.targets, 0);
  for (Word i = 0; i < program.module.statements.size(); ++i) {
    const Statement& statement = program.module.statements[i];
    if (statement.opcode.starts_with("call")) stretch_[i + 1] = 1;
    note_uses(statement.guard, i);
    note_uses(statement.operands, i);
    const bool swaps =
        statement.opcode.starts_with("atom.") && statement.opcode.find(".cas.") != std::string_view::npos;
    if (swaps && statement.operands.size() > 2 && is_register(statement.operands[2]))
      variables_.at(key_of(statement.operands[2])).is_guess = true;
  }
  std::partial_sum(stretch_.begin(), stretch_.end(), stretch_.begin());
}

void Layout::place_variables(const Declaration& entry) {
  const std::vector<Declaration>& all = program_.module.declarations;
  for (const int declared : entry.params) {
    const auto param = static_cast<std::size_t>(declared);
    addresses_[param] = place(program_.param_bytes, all[param]);
    program_.params.push_back({static_cast<Word>(addresses_[param]), static_cast<Word>(all[param].bytes())});
  }
  Word global_end = 0;
  Word shared_end = kSharedStart;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].kind == Kind::Local) addresses_[i] = place(program_.local_bytes, all[i]);
    if (all[i].kind == Kind::Shared && all[i].count != 0) addresses_[i] = place(shared_end, all[i]);
    if (all[i].kind != Kind::Global) continue;
    const Word start = place(global_end, all[i]);
    addresses_[i] = kModuleVariables + start;
    program_.variables.resize(global_end);
    std::ranges::copy(all[i].initial, program_.variables.begin() + start);
  }
  program_.static_shared_bytes = shared_end - kSharedStart;
  // All arrays without a size start at the dynamic shared memory.
  const auto is_dynamic = [](const Declaration& each) { return each.kind == Kind::Shared && each.count == 0; };
  for (const Declaration& each : all) {
    if (is_dynamic(each)) place(shared_end, each);
  }
  program_.dynamic_shared_start = shared_end;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (is_dynamic(all[i])) addresses_[i] = shared_end;
  }
}

const Declaration* Layout::declaration(const Operand& operand) const {
  return operand.declaration < 0 ? nullptr
                                 : &program_.module.declarations[static_cast<std::size_t>(operand.declaration)];
}

bool Layout::is_register(const Operand& operand) const {
  return declaration(operand) != nullptr && declaration(operand)->kind == Kind::Register;
}

Bits Layout::key_of(const Operand& operand) const {
  return static_cast<Bits>(operand.declaration) << 32 | (declaration(operand)->is_range ? operand.number : 0);
}

void Layout::note_uses(const std::vector<Operand>& operands, Word statement) {
  for (const Operand& operand : operands) {
    note_uses(operand.items, statement);
    if (declaration(operand) == nullptr) continue;
    if (declaration(operand)->kind == Kind::Label)
      stretch_[static_cast<std::size_t>(declaration(operand)->statement)] = 1;
    if (declaration(operand)->kind == Kind::Register)
      variables_.try_emplace(key_of(operand), Variable{.first = statement, .last = 0}).first->second.last = statement;
  }
}

// Most registers live for a few instructions. Sharing their rows keeps a warp's registers in the processor's cache.
Layout::Variable& Layout::variable(const Operand& operand, bool overwrites) {
  Variable& found = variables_.at(key_of(operand));
  if (found.reg.rows != 0) return found;
  const Word rows = declaration(operand)->bits == 64 ? 2 : 1;
  std::vector<Word>& free = free_.at(rows - 1);
  found.is_reusable = overwrites && stretch_[found.first] == stretch_[found.last];
  if (found.is_reusable && !free.empty()) {
    found.reg = {free.back(), rows};
    free.pop_back();
  } else {
    found.reg = allocate(rows);
  }
  return found;
}

bool Layout::is_named_after(const Operand& operand, Word statement) const {
  if (!is_register(operand)) return false;
  const Variable& found = variables_.at(key_of(operand));
  return found.last > statement || stretch_[found.first] != stretch_[statement];
}

void Layout::end_statement(const Statement& statement, Word index) {
  free_rows(statement.guard, index);
  free_rows(statement.operands, index);
}

void Layout::free_rows(const std::vector<Operand>& operands, Word statement) {
  for (const Operand& operand : operands) {
    free_rows(operand.items, statement);
    if (!is_register(operand)) continue;
    Variable& found = variables_.at(key_of(operand));
    if (found.last == statement && std::exchange(found.is_reusable, false))
      free_.at(found.reg.rows - 1).push_back(found.reg.row);
  }
}

Register Layout::allocate(Word rows) {
  if (program_.rows > kMostRows) throw Refusal("more than {} registers and literals", kMostRows);
  return {std::exchange(program_.rows, program_.rows + rows), rows};
}

Register Layout::constant(Bits value, Word rows) {
  const auto [found, is_new] = constants_.at(rows - 1).try_emplace(rows == 1 ? static_cast<Word>(value) : value);
  if (!is_new) return found->second;
  found->second = allocate(rows);
  for (Word i = 0; i < rows; ++i)
    program_.presets.push_back({found->second.row + i, static_cast<Word>(value >> (32 * i))});
  return found->second;
}

Register Layout::symbol(const Operand& operand, Word rows) {
  const Declaration* const declared = declaration(operand);
  const Bits value = operand.value + (declared != nullptr ? address(operand.declaration) : 0);
  if (declared != nullptr && declared->kind > Kind::KernelParam) throw Refusal("the address of code");
  if (declared != nullptr && declared->kind != Kind::Shared) return constant(value, rows);
  const auto [found, is_new] = named_.try_emplace({operand.name, value});
  if (is_new) {
    const Varying rank = [](const Warp& warp, Word) { return warp.block.rank << kRankShift; };
    found->second = allocate(2);
    program_.presets.push_back(
        {found->second.row, static_cast<Word>(value), declared != nullptr ? rank : special_register(operand.name)});
    program_.presets.push_back({found->second.row + 1, 0});
  }
  return {found->second.row, rows};
}

Register Layout::hidden(std::string_view name) {
  const auto [found, is_new] = named_.try_emplace({name, ~Bits{0}});
  if (is_new) found->second = allocate(2);
  return found->second;
}

}  // namespace tridiff::ptx
