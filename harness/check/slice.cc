#include "harness/check/slice.h"

#include "kernel/edits/edit.h"
#include "kernel/model/model.h"
#include "kernel/program/op.h"
#include "kernel/program/own_source.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

constexpr Bits kAlignment = 256;  // of a case's buffers

// The ids become arguments, so that the compiler knows as little of them as before.
void move_to_program(Case& c, const Grid& grid, std::int64_t program) {
  const Grid id = program_id(grid, program);
  for (std::size_t number = list_statements(c.program).size(); number-- > 0;) {
    const Statement statement = locate(c.program, number).statement();
    if (!is_op<"program_id", "num_programs">(statement.op)) continue;
    const auto axis = static_cast<std::size_t>(statement.attrs.number("axis"));
    // The JIT would specialize on 1 and on multiples of 16.
    const ValueId argument = c.add_scalar(DType::I32);
    c.inputs[0].scalars.back() = static_cast<Bits>(4 * (is_op<"program_id">(statement.op) ? id : grid).at(axis) + 2);
    Statement& replaced = locate(c.program, number).statement();
    replaced = {kOpNamed<"shr">, {argument, c.program.add_constant(DType::I32, 2)}, {}, statement.results};
  }
}

// Each buffer keeps only the part that the program accesses.
void trim_buffers(Case& c) {
  const Expectation expected = expect(c, 0);
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const std::int64_t unit = static_cast<std::int64_t>(kAlignment) / size_of(c.buffers[b].dtype);
    const std::int64_t end = std::max<std::int64_t>(expected.buffers[b].last + 1, 1);
    const std::int64_t start = std::min(expected.buffers[b].first, end - 1) / unit * unit;
    std::vector<Bits>& data = c.inputs[0].buffers[b];
    data = {data.begin() + start, data.begin() + end};
    c.buffers[b].size = end - start;
    for (std::size_t i = 0; i < c.params().size(); ++i) {
      if (c.program.type(c.params()[i]).pointer && c.bindings[i].buffer == b) c.bindings[i].offset -= start;
    }
  }
}

}  // namespace

std::shared_ptr<const Case> slice_of(const ScriptLaunch& launch, PagedMemory& before, std::int64_t program) try {
  Case c;
  c.options = launch.kernel.options;
  c.inputs.resize(1);
  std::vector<std::size_t> passed;
  std::int64_t elements = 0;
  for (const Argument& argument : launch.arguments) {
    passed.push_back(passed.size());
    const DType type = argument.type.dtype;
    if (!argument.type.pointer) {
      const DType wide = is_float(type) || type == DType::I64 ? type : DType::I32;
      c.add_scalar(wide);
      c.inputs[0].scalars.back() =
          is_float(type) ? argument.bits : wrap(wide, to_int(type, argument.bits & all_ones(type)));
      continue;
    }
    const Allocation allocation = argument.allocation.value_or(Allocation{argument.bits});
    const Bits start = allocation.address / kAlignment * kAlignment;
    const auto size = static_cast<Bits>(size_of(type));
    std::vector<Bits> data;
    elements += static_cast<std::int64_t>((allocation.end() - start) / size);
    if (elements > kMaxCaseElements) return {};
    for (Bits address = start; address + size <= allocation.end(); address += size)
      data.push_back(allocation.size == 0 ? 0 : before.element(address, type));
    data.resize(std::max<std::size_t>(data.size(), 1));
    c.add_buffer({type, std::ssize(data)}, static_cast<std::int64_t>((argument.bits - start) / size));
    c.inputs[0].buffers.back() = std::move(data);
  }
  c = import_ttir(launch.kernel.ir, c, passed);
  if (launch.programs() > 1) move_to_program(c, launch.grid, program);
  trim_buffers(c);
  verify(c);
  attach(c, {.name = launch.kernel.name, .text = "", .params = param_names(c)});
  return std::make_shared<const Case>(std::move(c));
} catch (const BadInput&) {
  return {};
}

}  // namespace tridiff
