#include "kernel/edits/edit.h"

#include <algorithm>

#include "kernel/program/op.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

bool find(InsertionPoint& point, std::size_t& left) {
  Region* const region = point.region;
  for (std::size_t i = 0; i < region->body.size(); ++i) {
    point.region = region;
    point.index = i;
    if (left-- == 0) return true;
    Statement& statement = region->body[i];
    for (Region& inner : statement.regions) {
      const bool is_loop = statement.op->is_loop;
      if (is_loop) point.counters.push_back(inner.params[0]);
      point.region = &inner;
      if (find(point, left)) return true;
      if (is_loop) point.counters.pop_back();
    }
  }
  return false;
}

bool same_computation(const Program& program, const Statement& a, const Statement& b) {
  return a.op == b.op && a.attrs.items == b.attrs.items &&
         std::ranges::equal(a.operands, b.operands, [&](ValueId x, ValueId y) {
           return x == y || (program.is_constant(x) && program.values[x].constant == program.values[y].constant &&
                             program.type(x) == program.type(y));
         });
}

void merge_equal(Program& program, const Region& region, std::vector<const Statement*> earlier) {
  for (const Statement& statement : region.body) {
    // What a function shared with its caller would become one more argument.
    const bool apart = statement.op->is_epilogue || is_op<"call">(statement.op);
    for (const Region& inner : statement.regions)
      merge_equal(program, inner, apart ? std::vector<const Statement*>() : earlier);
    if (statement.op->has_effect || !statement.regions.empty() || statement.op->reads_memory) continue;
    const auto annotates_it = [&](const Statement& other) {
      return other.op->annotates && other.operands == statement.results;
    };
    if (std::ranges::any_of(region.body, annotates_it)) continue;
    const auto equal = std::ranges::find_if(
        earlier, [&](const Statement* other) { return same_computation(program, statement, *other); });
    if (equal == earlier.end()) {
      earlier.push_back(&statement);
    } else {
      for (std::size_t i = 0; i < statement.results.size(); ++i)
        replace_uses(program, statement.results[i], (*equal)->results[i]);
    }
  }
}

bool remove_unused(Region& region, const std::vector<int>& uses) {
  bool removed = false;
  for (Statement& statement : region.body) {
    for (Region& inner : statement.regions) removed |= remove_unused(inner, uses);
  }
  return std::erase_if(region.body,
                       [&](const Statement& statement) {
                         return !has_effect(statement) &&
                                std::ranges::all_of(statement.results, [&](ValueId id) { return uses[id] == 0; });
                       }) != 0 ||
         removed;
}

template <typename Item>
void erase_at(std::vector<Item>& items, std::size_t index) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(index));
}

void remove_unused_arguments(Case& c) {
  const std::vector<int> uses = count_uses(c.program);
  std::vector<bool> needed(c.buffers.size());
  for (std::size_t i = c.params().size(); i-- > 0;) {
    if (uses[c.params()[i]] != 0) {
      if (c.program.type(c.params()[i]).pointer) needed[c.bindings[i].buffer] = true;
      continue;
    }
    erase_at(c.program.kernel.params, i);
    erase_at(c.bindings, i);
    for (InputSet& input : c.inputs) erase_at(input.scalars, i);
  }
  for (std::size_t b = needed.size(); b-- > 0;) {
    if (needed[b]) continue;
    erase_at(c.buffers, b);
    for (InputSet& input : c.inputs) erase_at(input.buffers, b);
    for (Binding& binding : c.bindings) binding.buffer -= binding.buffer > b ? 1 : 0;
  }
}

}  // namespace

void InsertionPoint::erase() const { erase_at(region->body, index); }

ValueId InsertionPoint::insert(std::string_view op, std::vector<ValueId> operands, Attrs attrs) {
  Statement made{&op_named(op), std::move(operands), std::move(attrs)};
  for (Type& type : infer_results(*program, made)) made.results.push_back(program->add_value(std::move(type)));
  const ValueId result = made.results.empty() ? 0 : made.results[0];
  region->body.insert(region->body.begin() + static_cast<std::ptrdiff_t>(index++), std::move(made));
  return result;
}

ValueId InsertionPoint::arange(std::int64_t size, std::size_t rank, std::size_t axis) {
  ValueId line = insert("arange", {}, {{"start", 0}, {"shape", Shape{size}}});
  for (std::size_t other = 0; other < rank; ++other) {
    if (other != axis) line = insert("expand_dims", {line}, {{"axis", static_cast<std::int64_t>(other)}});
  }
  return line;
}

InsertionPoint locate(Program& program, std::size_t number) {
  InsertionPoint point{&program, &program.kernel, 0, {}};
  require(find(point, number), "there is no such statement");
  return point;
}

std::vector<const Statement*> list_statements(const Program& program) {
  std::vector<const Statement*> statements;
  walk(program.kernel, [&](const Statement& statement) { statements.push_back(&statement); });
  return statements;
}

std::vector<ValueId> unused_results(const Program& program) {
  const std::vector<int> uses = count_uses(program);
  std::vector<ValueId> unused;
  walk(program.kernel, [&](const Statement& statement) {
    if (statement.op->has_effect) return;
    std::ranges::copy_if(statement.results, std::back_inserter(unused), [&](ValueId id) { return uses[id] == 0; });
  });
  return unused;
}

void replace_uses(Program& program, ValueId from, ValueId to) {
  walk_uses(program.kernel, [&](ValueId& id) { id = id == from ? to : id; });
}

bool has_effect(const Statement& statement) {
  return statement.op->has_effect || std::ranges::any_of(statement.regions, [](const Region& region) {
           return std::ranges::any_of(region.body, [](const Statement& inner) { return has_effect(inner); });
         });
}

void merge_equal(Program& program) { merge_equal(program, program.kernel, {}); }

void remove_unused(Case& c, const std::vector<ValueId>& kept) {
  std::vector<int> uses;
  do {
    uses = count_uses(c.program);
    for (const ValueId id : kept) ++uses[id];
  } while (remove_unused(c.program.kernel, uses));
  remove_unused_arguments(c);
}

}  // namespace tridiff
