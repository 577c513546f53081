#include "kernel/program/case.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace tridiff {
namespace {

ValueId add_param(Case& c, Type type, Binding binding) {
  c.program.kernel.params.push_back(c.program.add_value(std::move(type)));
  c.bindings.push_back(binding);
  for (InputSet& input : c.inputs) input.scalars.push_back(0);
  return c.params().back();
}

}  // namespace

ValueId Case::add_scalar(DType dtype) { return add_param(*this, {dtype}, {}); }

ValueId Case::add_buffer(Buffer buffer, std::int64_t offset) {
  buffers.push_back(buffer);
  for (InputSet& input : inputs) input.buffers.emplace_back();
  return add_param(*this, {buffer.dtype, {}, true}, {buffers.size() - 1, offset});
}

Case Case::with_input(std::size_t set) const {
  return {program, grid, options, buffers, bindings, {inputs[set]}, note, source};
}

std::vector<std::size_t> Case::all_sets() const {
  std::vector<std::size_t> sets(inputs.size());
  std::iota(sets.begin(), sets.end(), 0);
  return sets;
}

std::vector<std::string> param_names(const Case& c) {
  std::vector<std::string> names;
  std::map<std::string_view, int> counts;
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    std::string_view stem = is_float(type.dtype) ? "f" : "n";
    if (type.pointer) stem = c.inputs.front().buffers[c.bindings[i].buffer].empty() ? "out" : "in";
    names.push_back(fmt::format("{}{}", stem, counts[stem]++));
  }
  return names;
}

std::size_t position_of_param(const Program& program, ValueId id) {
  return static_cast<std::size_t>(std::ranges::find(program.kernel.params, id) - program.kernel.params.begin());
}

std::optional<Bits> known_bits(const Case& c, ValueId id, std::size_t set) {
  const std::size_t position = position_of_param(c.program, id);
  return position < c.params().size() ? c.inputs[set].scalars[position] : c.program.values[id].constant;
}

std::string buffer_name(const Case& c, std::size_t buffer) {
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    if (c.program.type(c.params()[i]).pointer && c.bindings[i].buffer == buffer) return param_names(c)[i];
  }
  return fmt::format("buffer{}", buffer);
}

IntegerClass class_of(Int value) {
  const DType wide = fits(DType::I64, value) ? DType::I64 : DType::U64;
  return {value == 1, value % 16 == 0, fits(DType::I32, value) ? DType::I32 : wide};
}

}  // namespace tridiff
