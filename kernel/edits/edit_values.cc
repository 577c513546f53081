#include "kernel/edits/edit_values.h"

#include <algorithm>
#include <map>
#include <optional>

#include "kernel/model/model.h"
#include "kernel/program/op.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

using Executions = std::vector<Trace::Execution>;

// A buffer with one tile for each execution of a statement.
class Slots {
 public:
  Slots(const Case& c, const Executions& executions, const Type& type) : type_(type), size_(count_of(type.shape)) {
    for (std::size_t axis = 0; axis < 3; ++axis) add(0, c.grid.at(axis) - 1);
    for (std::size_t loop = 0; !executions.empty() && loop < executions[0].loops.size(); ++loop) {
      const auto [lo, hi] =
          std::ranges::minmax(executions, {}, [&](const Trace::Execution& each) { return each.loops[loop]; });
      add(lo.loops[loop], hi.loops[loop]);
    }
  }

  Buffer buffer() const { return {type_.dtype, size_}; }

  std::size_t start_of(const Trace::Execution& execution) const {
    Int start = 0;
    for (std::size_t i = 0; i < axes_.size(); ++i)
      start += ((i < 3 ? execution.program.at(i) : execution.loops[i - 3]) - axes_[i].first) * axes_[i].stride;
    return static_cast<std::size_t>(start);
  }

  ValueId pointers(InsertionPoint& point, ValueId base, Indexing indexing) const {
    const auto scaled = [&](ValueId index, std::int64_t stride) {
      return stride == 1 ? index : point.insert("mul", {index, point.integer(stride)});
    };
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      if (!axes_[i].varies) continue;
      ValueId position =
          i < 3 ? point.insert("program_id", {}, {{"axis", static_cast<std::int64_t>(i)}}) : point.counters[i - 3];
      if (axes_[i].first != 0)
        position = point.insert(
            "sub", {position, point.program->add_constant(point.program->type(position).dtype,
                                                          wrap(point.program->type(position).dtype, axes_[i].first))});
      if (point.program->type(position).dtype != DType::I32)
        position = point.insert("cast", {position}, {{"to", "int32"}});
      base = point.insert("addptr", {base, scaled(position, axes_[i].stride)});
    }
    const Shape& shape = type_.shape;
    if (shape.size() > 1 && indexing == Indexing::Reshaped) {
      const ValueId offsets = point.insert("reshape", {point.arange(count_of(shape))}, {{"shape", shape}});
      return point.insert("addptr", {base, offsets});
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const ValueId line = point.arange(shape[axis], shape.size(), axis);
      base = point.insert("addptr", {base, scaled(line, strides_of(shape)[axis])});
    }
    return base;
  }

 private:
  struct Axis {
    Int first;
    std::int64_t stride;
    bool varies;
  };

  void add(Int lo, Int hi) {
    axes_.push_back({lo, size_, hi > lo});
    require((hi - lo + 1) * size_ <= kMaxCaseElements, "the statement runs too often");
    size_ *= static_cast<std::int64_t>(hi - lo + 1);
  }

  Type type_;
  std::int64_t size_;
  std::vector<Axis> axes_;  // the grid's, then the loops'
};

// Triton loads an int1 by comparing a byte with 0, and its interpreter gives a comparison's result the
// operands' type. Where a scalar is broadcast that shows, unless its users get `True & scalar`.
void shield_flag(Case& c, std::size_t number, ValueId flag) {
  InsertionPoint point = locate(c.program, number);
  const std::size_t index = ++point.index;
  const ValueId yes = c.program.add_constant(DType::I1, 1);
  replace_uses(c.program, flag, point.insert("and", {yes, yes}));
  point.region->body[index].operands[1] = flag;
}

// Gives each variable of the loop a value of its own to start from.
void separate_starts(InsertionPoint& loop) {
  for (std::size_t i = kLoopBounds; i < loop.statement().operands.size(); ++i) {
    const std::span earlier = std::span(loop.statement().operands).subspan(kLoopBounds, i - kLoopBounds);
    const ValueId start = loop.statement().operands[i];
    if (loop.program->type(start).pointer || std::ranges::count(earlier, start) == 0) continue;
    const ValueId copy = loop.insert("where", {loop.program->add_constant(DType::I1, 1), start, start});
    loop.statement().operands[i] = copy;
  }
}

}  // namespace

Trace::Trace(const Case& c) {
  std::map<const Statement*, std::size_t> numbers;
  walk(c.program.kernel, [&](const Statement& statement) { numbers.emplace(&statement, numbers.size()); });
  statements.resize(numbers.size());
  expect(c, 0, [&](const Frame& frame, const Statement& statement) {
    Execution execution{frame.id(), frame.loops, {}};
    for (const ValueId id : statement.results) execution.results.push_back(frame.get(id));
    statements[numbers.at(&statement)].push_back(std::move(execution));
  });
}

void load_operand(Case& c, InsertionPoint& point, std::size_t operand, Bits bits) {
  const ValueId base = c.add_buffer({c.program.type(point.statement().operands[operand]).dtype, 1});
  c.inputs[0].buffers.back() = {bits};
  const ValueId loaded = point.insert("load", {base});
  point.statement().operands[operand] = loaded;
}

void load_result(Case& c, const Trace& trace, std::size_t number, std::size_t result, Indexing indexing) {
  InsertionPoint point = locate(c.program, number);
  const ValueId value = point.statement().results[result];
  const Type type = c.program.type(value);
  require(!type.pointer, "a pointer cannot be loaded");
  const Slots slots(c, trace.statements[number], type);
  const ValueId base = c.add_buffer(slots.buffer());
  std::vector<Bits>& data = c.inputs[0].buffers.back();
  data.resize(static_cast<std::size_t>(slots.buffer().size));
  for (const Trace::Execution& execution : trace.statements[number]) {
    const Tile& tile = *execution.results[result];
    const std::size_t start = slots.start_of(execution);
    for (std::size_t i = 0; i < tile.size(); ++i) data[start + i] = example_of(type.dtype, tile.allowed(i));
  }
  ++point.index;
  replace_uses(c.program, value, point.insert("load", {slots.pointers(point, base, indexing)}));
}

void store_after(Case& c, const Trace& trace, std::size_t number, ValueId value, Indexing indexing) {
  InsertionPoint point = locate(c.program, number);
  ++point.index;
  const Slots slots(c, trace.statements[number], c.program.type(value));
  point.insert("store", {slots.pointers(point, c.add_buffer(slots.buffer()), indexing), value});
}

Case without_statements(const Case& c, const std::vector<std::size_t>& numbers) {
  const Trace trace(c);
  const std::vector<const Op*> makers = find_makers(c.program);
  Case changed = c;
  std::vector<std::size_t> last_first = numbers;
  std::ranges::sort(last_first, std::greater());
  for (const std::size_t number : last_first) {
    InsertionPoint point = locate(changed.program, number);
    const Statement statement = point.statement();
    // Without any, the kernel would leave Gluon, and all of Gluon's bugs would go with it.
    if (statement.op->layouts == Layouts::Chooses) {
      point.statement().attrs = {};
      continue;
    }
    const auto is_number = [&](ValueId id) { return !changed.program.type(id).pointer; };
    const bool stores_window = statement.op->has_effect && statement.op->takes_windows;
    if (stores_window) {
      store_after(changed, trace, number, statement.operands[1], Indexing::ByAxis);
      point.erase();
      continue;
    }
    if (std::ranges::any_of(statement.results, is_number)) {
      for (const ValueId id : statement.operands) {
        if (makers[id] != nullptr && is_number(id)) store_after(changed, trace, number, id, Indexing::ByAxis);
      }
      for (std::size_t r = 0; r < statement.results.size(); ++r) {
        if (changed.program.type(statement.results[r]) == Type{DType::I1})
          shield_flag(changed, number, statement.results[r]);
        if (is_number(statement.results[r])) load_result(changed, trace, number, r, Indexing::ByAxis);
      }
      // A loop or a branch stays, for what else it does.
      if (statement.regions.empty()) {
        point.erase();
        continue;
      }
      if (statement.op->is_loop) separate_starts(point);
    }
    for (std::size_t i = 0; i < statement.operands.size(); ++i) {
      const std::optional<Bits> bits = known_bits(changed, statement.operands[i], 0);
      if (bits && changed.program.type(statement.operands[i]).is(kFloats)) load_operand(changed, point, i, *bits);
    }
  }
  verify(changed);
  return changed;
}

}  // namespace tridiff
