// Passes that bring a case into a normal form: whatever is odd about it afterwards is needed.
#include <algorithm>
#include <set>

#include "fuzzers/generator/choices.h"
#include "fuzzers/generator/values.h"
#include "harness/reduce/passes.h"
#include "kernel/edits/edit_values.h"
#include "kernel/ops/casts.h"
#include "kernel/ops/elementwise.h"

namespace tridiff {
namespace {

using enum DType;

// From the most ordinary on.
constexpr std::array kOrder{I32, I1,  F32, U32,  I64,  U64,  I16,   U16,  I8,
                            U8,  F64, F16, BF16, E5M2, E4M3, E4B15, E4B8, E5B16};

void retype(Case& c, DType from, DType to) {
  const auto converted = [&](Bits bits) {
    const Allowed value = convert(from, bits, to);
    return value.is_unknown() ? 1 : example_of(to, value);
  };
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    if (c.program.type(c.params()[i]) == Type{from}) c.inputs[0].scalars[i] = converted(c.inputs[0].scalars[i]);
  }
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    if (c.buffers[b].dtype != from) continue;
    c.buffers[b].dtype = to;
    std::vector<Bits>& data = c.inputs[0].buffers[b];
    std::ranges::transform(data, data.begin(), converted);
  }
  for (Value& value : c.program.values) {
    if (value.type.dtype != from) continue;
    value.type.dtype = to;
    if (value.constant) value.constant = converted(*value.constant);
  }
  walk(c.program.kernel, [&](Statement& statement) {
    if (!statement.attrs.has("to")) return;
    if (statement.attrs.dtype("to") == from) statement.attrs.items["to"] = std::string(name_of(to));
    const ValueId operand = statement.operands[0];
    if (c.program.type(operand).dtype == statement.attrs.dtype("to"))
      replace_uses(c.program, statement.results[0], operand);
  });
}

// The inputs that went wrong in one type may be harmless in another, so new ones are tried too.
void refill(Case& c, DType retyped, std::uint64_t seed) {
  for (Value& value : c.program.values) {
    // Literals have bugs of their own, but not with ordinary fp32 numbers.
    if (value.constant && value.type.dtype == F32)
      value.constant = draw_value(F32, Fill::Ordinary, mix(seed, *value.constant));
  }
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const DType dtype = c.buffers[b].dtype;
    if (!is_float(dtype) && dtype != retyped) continue;
    const Fill fill = seed % 2 == 1 ? Fill::Ordinary : Fill::Edges;
    std::vector<Bits>& data = c.inputs[0].buffers[b];
    for (std::size_t i = 0; i < data.size(); ++i) data[i] = draw_value(dtype, fill, mix(mix(seed, b), i));
  }
}

void make_data_small(Case& c) {
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    std::vector<Bits>& data = c.inputs[0].buffers[b];
    for (std::size_t i = 0; i < data.size(); ++i) data[i] = draw_value(c.buffers[b].dtype, Fill::Small, mix(b, i));
  }
}

// Of a statement that combines several tiles at once, only the one with this result stays.
void change_op(Case& c, std::size_t number, const Op& op, std::size_t result) {
  Statement& statement = locate(c.program, number).statement();
  statement.op = &op;
  if (statement.results.size() > 1) {
    require(statement.results.size() == statement.operands.size(), "its results are not its operands'");
    statement.operands = {statement.operands[result]};
    statement.results = {statement.results[result]};
  }
  // An op with one operand has too little in common with one that has more.
  if (op.elementwise != nullptr && op.elementwise->arity == 2 && statement.operands.size() == 3)
    statement.operands.pop_back();
  std::erase_if(statement.attrs.items, [&](const auto& item) { return !op.takes(item.first); });
}

}  // namespace

int oddness(DType type) { return static_cast<int>(std::ranges::find(kOrder, type) - kOrder.begin()); }

std::vector<Edit> use_ordinary_types(const Case& c) {
  std::set<DType> used;
  walk_uses(c.program.kernel, [&](ValueId id) { used.insert(c.program.type(id).dtype); });
  // A cast to or from int32 goes away with the other type.
  const bool casts = std::ranges::any_of(list_statements(c.program), [&](const Statement* s) {
    return s->attrs.has("to") && s->attrs.dtype("to") != I32 && c.program.type(s->operands[0]).dtype != I32;
  });
  const bool few = std::ranges::all_of(c.buffers, [](const Buffer& buffer) { return buffer.size < 64; });
  const std::uint64_t refills = few ? 24 : 2;
  std::vector<Edit> edits;
  for (std::uint64_t fill = 1; fill <= refills; ++fill) {
    edits.emplace_back([=](Case& changed) {
      walk(changed.program.kernel, [](Statement& statement) { statement.attrs.items.erase("rounding"); });
      refill(changed, F32, fill);
    });
  }
  for (const DType from : used) {
    for (const DType to : {I32, F32, U32, I16, U16, I8, U8, E5M2}) {
      // Only where ops mean the same: within a kind, or to int32 if nothing is converted.
      const bool akin =
          from != I1 && (is_float(from) ? (is_float(to) && (kFp8.has(from) || !kFp8.has(to))) || (to == I32 && !casts)
                                        : !is_float(to));
      if (!akin || oddness(to) >= oddness(from)) continue;
      for (std::uint64_t fill = 0; fill <= (is_float(from) ? refills : 2); ++fill) {
        edits.emplace_back([=](Case& changed) {
          retype(changed, from, to);
          if (fill != 0) refill(changed, to, fill);
        });
      }
    }
  }
  return edits;
}

std::vector<Edit> use_ordinary_values(const Case& c) {
  std::vector<Edit> edits;
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    if (!c.program.type(c.params()[i]).is(kFloats)) continue;
    edits.emplace_back([i](Case& changed) {
      replace_uses(changed.program, changed.params()[i],
                   changed.program.add_constant(F32, changed.inputs[0].scalars[i]));
    });
  }
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (const ValueId unused : unused_results(c.program)) {
    const auto maker = std::ranges::find_if(
        statements, [&](const Statement* s) { return std::ranges::count(s->results, unused) != 0; });
    const auto number = static_cast<std::size_t>(maker - statements.begin());
    edits.emplace_back(
        [=](Case& changed) { store_after(changed, Trace(changed), number, unused, Indexing::Reshaped); });
  }
  return edits;
}

std::vector<Edit> use_simpler_ops(const Case& c) {
  std::vector<Edit> edits;
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (std::size_t n = 0; n < statements.size(); ++n) {
    const Op* const op = statements[n]->op;
    if (op->family == Family::None || distinctness(c.program, *statements[n]) < 2) continue;
    for (const Op* simpler : all_ops()) {
      if (simpler == op) break;
      if (simpler->family != op->family) continue;
      for (std::size_t result = 0; result < statements[n]->results.size(); ++result) {
        edits.emplace_back([=](Case& changed) { change_op(changed, n, *simpler, result); });
        // What a minimum or a maximum went wrong on may overflow a sum.
        if (op->elementwise != nullptr) continue;
        edits.emplace_back([=](Case& changed) {
          change_op(changed, n, *simpler, result);
          make_data_small(changed);
        });
        // An index has another type than the elements, and so than their sum.
        const DType from = c.program.type(statements[n]->operands[0]).dtype;
        const DType to = c.program.type(statements[n]->results[result]).dtype;
        if (from == to || statements[n]->results.size() != 1) continue;
        edits.emplace_back([=](Case& changed) {
          retype(changed, from, to);
          change_op(changed, n, *simpler, result);
          make_data_small(changed);
        });
      }
    }
  }
  return edits;
}

}  // namespace tridiff
