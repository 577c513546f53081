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

void add_scalar(Case& c, const Argument& argument) {
  const DType type = argument.type.dtype;
  const DType wide = is_float(type) || type == DType::I64 ? type : DType::I32;
  c.add_scalar(wide);
  c.inputs[0].scalars.back() =
      is_float(type) ? argument.bits : wrap(wide, to_int(type, argument.bits & all_ones(type)));
}

// The buffer has only the part of the allocation from `first` to `last`, and zeros where nothing was ever read.
void add_tensor(Case& c, const Argument& argument, PagedMemory& before, std::optional<std::pair<Bits, Bits>> touched) {
  const DType type = argument.type.dtype;
  const auto size = static_cast<Bits>(size_of(type));
  const auto [first, last] = touched.value_or(std::pair(argument.bits, argument.bits));
  const Bits start = first / kAlignment * kAlignment;
  require(first <= last && (last - start) / size < kMaxCaseElements, "it accesses too much");
  std::vector<Bits> data((last - start) / size + 1);
  for (std::size_t i = 0; touched && i < data.size(); ++i)
    data[i] = before.has_fetched(start + i * size) ? before.element(start + i * size, type) : 0;
  c.add_buffer({type, std::ssize(data)}, static_cast<std::int64_t>(argument.bits - start) / size_of(type));
  c.inputs[0].buffers.back() = std::move(data);
}

}  // namespace

std::shared_ptr<const Case> slice_of(LaunchModel& model, PagedMemory& before, std::int64_t program) try {
  const ScriptLaunch& launch = model.launch();
  const Expected alone = model.run({program}, {});
  Case c;
  c.options = launch.kernel.options;
  c.options.num_warps = launch.kernel.num_warps;
  c.options.num_stages = launch.kernel.num_stages;
  c.options.num_ctas = launch.kernel.num_ctas();
  c.inputs.resize(1);
  std::vector<std::size_t> passed;
  for (const Argument& argument : launch.arguments) {
    passed.push_back(passed.size());
    const auto touched = alone.touched.find(argument.allocation.value_or(Allocation()).address);
    if (argument.type.pointer) {
      add_tensor(c, argument, before, touched == alone.touched.end() ? std::nullopt : std::optional(touched->second));
    } else {
      add_scalar(c, argument);
    }
  }
  c = import_ttir(launch.kernel.ir, c, passed);
  if (launch.programs() > 1) move_to_program(c, launch.grid, program);
  verify(c);
  expect(c, 0);
  attach(c, {.name = launch.kernel.name, .text = "", .params = param_names(c)});
  return std::make_shared<const Case>(std::move(c));
} catch (const BadInput&) {
  return {};
}

}  // namespace tridiff
