#include "fuzzers/sweep/sweep.h"

#include "kernel/ops/casts.h"
#include "kernel/ops/lists.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

void add_conversions(const Op& op, std::vector<Operation>& operations) {
  for (const Rounding rounding : {Rounding::NearestEven, Rounding::TowardZero}) {
    for (const DType from : kAllTypes.list()) {
      for (const DType to : kAllTypes.list()) {
        const Operation operation{&op, from, to, rounding};
        const bool reinterprets = rounding == Rounding::NearestEven && from != to && width_of(from) == width_of(to);
        if (operation.is_cast() ? is_conversion(from, to, rounding) : reinterprets) operations.push_back(operation);
      }
    }
  }
}

void add_elementwise(const Op& op, std::vector<Operation>& operations) {
  const auto add = [&](DTypeSet types, bool wraps, std::optional<DType> via) {
    for (const DType type : types.list()) {
      const DType result = op.elementwise->gives_bool ? DType::I1 : type;
      operations.push_back({.op = &op, .type = type, .result = result, .wraps = wraps, .via = via});
    }
  };
  add(op.types, false, {});
  if (!op.elementwise->wrapping.empty()) add(op.types, true, {});
  if (op.elementwise->flushes) {
    add({DType::F32}, false, {});
    operations.back().flush_to_zero = false;
  }
  // Devices have no fp8 arithmetic, so this is how people write it.
  if (op.types.has(DType::F16) && op.needs.empty()) add(kFp8, false, DType::F16);
}

}  // namespace

std::vector<Operation> sweep_operations() {
  std::vector<Operation> operations;
  for (const Op& op : cast_ops()) add_conversions(op, operations);
  for (const Op* op : all_ops()) {
    if (op->elementwise != nullptr) add_elementwise(*op, operations);
  }
  for (const DType type : kAllTypes.list()) operations.push_back({kOpNamed<"where">, type, type});
  return operations;
}

ValueId append(Program& program, std::string_view op, std::vector<ValueId> operands, Attrs attrs) {
  Statement statement{&op_named(op), std::move(operands), std::move(attrs)};
  for (Type& type : infer_results(program, statement)) statement.results.push_back(program.add_value(std::move(type)));
  const ValueId result = statement.results.empty() ? 0 : statement.results.front();
  program.kernel.body.push_back(std::move(statement));
  return result;
}

ValueId append(Program& program, const Operation& operation, std::vector<ValueId> operands) {
  Attrs attrs = operation.changes_type() ? cast_to(operation.result) : Attrs();
  if (operation.rounding == Rounding::TowardZero) attrs.items.emplace("rounding", "rtz");
  if (operation.wraps) attrs.items.emplace("wrap", 1);
  if (operation.via) {
    for (ValueId& operand : operands) operand = append(program, "cast", {operand}, cast_to(*operation.via));
  }
  const ValueId result = append(program, operation.op->name, std::move(operands), std::move(attrs));
  if (program.type(result).dtype == operation.result) return result;
  return append(program, "cast", {result}, cast_to(operation.result));
}

bool takes_tile(const Operation& operation, std::size_t tile) {
  try {
    sweep_case(operation, std::vector<Input>(tile), tile);
  } catch (const BadInput&) {
    return false;
  }
  return true;
}

Case sweep_case(const Operation& operation, std::span<const Input> inputs, std::size_t tile) {
  Case c;
  Program& program = c.program;
  const auto tile_size = static_cast<std::int64_t>(tile);
  c.note = "sweep: " + operation.name();
  c.grid[0] = std::ssize(inputs) / tile_size;
  c.inputs.resize(1);
  c.options.flush_to_zero = operation.flush_to_zero;
  if (tile > 1) c.options.num_warps = 1;

  std::optional<ValueId> index;
  if (tile > 1) index = append(program, "arange", {}, {{"start", 0}, {"shape", Shape{tile_size}}});
  if (c.grid[0] > 1) {
    const ValueId id = append(program, "program_id", {}, {{"axis", 0}});
    const ValueId start = append(program, "mul", {id, program.add_constant(DType::I32, tile)});
    index = index ? append(program, "add", {start, *index}) : start;
  }
  const auto elements = [&](DType type) {
    const ValueId base = c.add_buffer({type, std::ssize(inputs)});
    return index ? append(program, "addptr", {base, *index}) : base;
  };
  std::vector<ValueId> operands;
  for (std::size_t k = 0; k < operation.arity(); ++k) {
    operands.push_back(append(program, "load", {elements(operation.operand_type(k))}));
    std::vector<Bits>& data = c.inputs.front().buffers[k];
    data.reserve(inputs.size());
    for (const Input& input : inputs) data.push_back(input[k]);
  }
  const ValueId result = append(program, operation, std::move(operands));
  append(program, "store", {elements(operation.result), result});
  return c;
}

}  // namespace tridiff
