// Passes that remove statements.
#include <algorithm>
#include <cmath>
#include <memory>

#include "harness/reduce/passes.h"
#include "kernel/edits/edit_values.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

// Removes the statements with effects, but those that `keep` accepts or whose results are used.
void keep_effects(Region& region, const std::vector<int>& uses, const std::function<bool(const Statement&)>& keep) {
  for (Statement& statement : region.body) {
    for (Region& inner : statement.regions) keep_effects(inner, uses, keep);
  }
  std::erase_if(region.body, [&](const Statement& statement) {
    return statement.op->has_effect && statement.regions.empty() && !keep(statement) &&
           std::ranges::all_of(statement.results, [&](ValueId id) { return uses[id] == 0; });
  });
}

// Whether every spelling of this number surely means it, so that a literal brings no bug of its own.
bool is_harmless_literal(DType type, Bits bits) {
  if (!is_float(type)) return true;
  const double value = decode(type, bits);
  return type == DType::F32 && bits != sign_bit(type) && std::abs(value) < 1024 && value == std::floor(value);
}

Edit replacing(ValueId from, ValueId to) {
  return [=](Case& c) { replace_uses(c.program, from, to); };
}

// The literal, in the value's shape if `broadcast`, before the statement with this number.
Edit replacing_by_literal(std::size_t number, ValueId value, Bits bits, bool broadcast) {
  return [=](Case& c) {
    const Type type = c.program.type(value);
    ValueId literal = c.program.add_constant(type.dtype, bits);
    if (broadcast) literal = locate(c.program, number).insert("broadcast", {literal}, {{"shape", type.shape}});
    replace_uses(c.program, value, literal);
  };
}

}  // namespace

std::vector<Edit> drop_effects(const Case& c) {
  std::vector<Edit> keeps;
  std::vector<Edit> drops;
  const std::vector<const Statement*> statements = list_statements(c.program);
  const std::vector<int> uses = count_uses(c.program);
  for (std::size_t n = 0; n < statements.size(); ++n) {
    const Statement& statement = *statements[n];
    if (statement.op->has_effect) {
      keeps.emplace_back([=](Case& changed) {
        const std::vector<ValueId> operands = locate(changed.program, n).statement().operands;
        // Twice, since dropping a store may leave an atomic's result unused.
        for (int round = 0; round < 2; ++round) {
          keep_effects(changed.program.kernel, count_uses(changed.program),
                       [&](const Statement& each) { return each.operands == operands; });
        }
      });
    }
    if (std::ranges::all_of(statement.results, [&](ValueId id) { return uses[id] == 0; })) {
      drops.emplace_back([=](Case& changed) { locate(changed.program, n).erase(); });
    }
  }
  keeps.insert(keeps.end(), drops.rbegin(), drops.rend());
  return keeps;
}

std::vector<Edit> expose_values(const Case& c) {
  const auto trace = std::make_shared<const Trace>(c);
  std::vector<Edit> edits;
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (std::size_t n = 0; n < statements.size(); ++n) {
    const Statement& statement = *statements[n];
    // An index that goes wrong by itself is rare, and shows in what is computed or loaded from it.
    const bool telling =
        distinctness(c.program, statement) > (statements.size() > 24 ? 1 : 0) || statement.op->reads_memory;
    const bool stores = statement.op->has_effect && statement.results.empty() && statement.operands.size() > 1;
    std::vector<ValueId> values = stores ? std::vector{statement.operands[1]} : statement.results;
    std::erase_if(values, [&](ValueId id) { return c.program.type(id).pointer || (!telling && !stores); });
    std::ranges::copy_if(statement.operands, std::back_inserter(values), [&](ValueId id) {
      return !stores && c.program.is_constant(id) && is_float(c.program.type(id).dtype);
    });
    for (const ValueId value : values) {
      for (const Indexing indexing : {Indexing::Reshaped, Indexing::ByAxis}) {
        if (indexing == Indexing::ByAxis && c.program.type(value).shape.size() < 2) continue;
        edits.emplace_back([=](Case& changed) {
          const auto first_new = static_cast<ValueId>(changed.program.values.size());
          store_after(changed, *trace, n, value, indexing);
          keep_effects(changed.program.kernel, count_uses(changed.program),
                       [&](const Statement& each) { return !each.operands.empty() && each.operands[0] >= first_new; });
        });
      }
    }
  }
  return edits;
}

std::vector<Edit> load_values(const Case& c) {
  const auto trace = std::make_shared<const Trace>(c);
  std::vector<Edit> edits;
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (std::size_t n = statements.size(); n-- > 0;) {
    for (std::size_t r = 0; r < statements[n]->results.size(); ++r) {
      const Type& type = c.program.type(statements[n]->results[r]);
      if (type.pointer) continue;
      edits.emplace_back([=](Case& changed) { load_result(changed, *trace, n, r, Indexing::Reshaped); });
      if (type.shape.size() > 1)
        edits.emplace_back([=](Case& changed) { load_result(changed, *trace, n, r, Indexing::ByAxis); });
    }
  }
  return edits;
}

std::vector<Edit> bypass_values(const Case& c) {
  std::vector<Edit> edits;
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (std::size_t n = statements.size(); n-- > 0;) {
    for (const ValueId value : statements[n]->results) {
      const Type& type = c.program.type(value);
      for (const ValueId operand : statements[n]->operands) {
        if (c.program.type(operand).with_shape({}) == type.with_shape({})) edits.push_back(replacing(value, operand));
      }
      const auto earlier = std::find_if(
          statements.begin(), statements.begin() + static_cast<std::ptrdiff_t>(n), [&](const Statement* other) {
            return other->results.size() == 1 && c.program.type(other->results[0]) == type;
          });
      if (*earlier != statements[n] && !type.pointer) edits.push_back(replacing(value, (*earlier)->results[0]));
    }
  }
  return edits;
}

std::vector<Edit> use_literals(const Case& c) {
  std::vector<Edit> edits;
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    const Bits bits = c.inputs[0].scalars[i];
    if (!type.pointer && is_harmless_literal(type.dtype, bits))
      edits.push_back(replacing_by_literal(0, c.params()[i], bits, false));
  }
  const Trace trace(c);
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (std::size_t n = statements.size(); n-- > 0;) {
    for (std::size_t r = 0; r < statements[n]->results.size(); ++r) {
      const ValueId value = statements[n]->results[r];
      const Type& type = c.program.type(value);
      const auto& executions = trace.statements[n];
      const Bits bits = executions.empty() ? 0 : example_of(type.dtype, executions.back().results[r]->allowed(0));
      if (type.pointer || !is_harmless_literal(type.dtype, bits)) continue;
      edits.push_back(replacing_by_literal(n, value, bits, false));
      if (!type.is_scalar()) edits.push_back(replacing_by_literal(n, value, bits, true));
    }
  }
  return edits;
}

std::vector<Edit> drop_extras(const Case& c) {
  std::vector<Edit> edits;
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (std::size_t n = 0; n < statements.size(); ++n) {
    const Statement& statement = *statements[n];
    // The type rule refuses what was not optional.
    for (std::size_t kept = 1; statement.regions.empty() && kept < statement.operands.size(); ++kept) {
      // A mask does not stay without the `other` after it, which would leave lanes undefined.
      if (statement.op->reads_memory && kept > 1) break;
      edits.emplace_back([=](Case& changed) { locate(changed.program, n).statement().operands.resize(kept); });
    }
    for (const auto& attr : statement.attrs.items) {
      // Another rounding may meet another bug. Only the normal form drops it, so the cause covers both.
      if (attr.first == "rounding") continue;
      edits.emplace_back(
          [n, name = attr.first](Case& changed) { locate(changed.program, n).statement().attrs.items.erase(name); });
    }
  }
  return edits;
}

}  // namespace tridiff
