#include "kernel/program/host_descriptors.h"

#include <algorithm>

#include "kernel/program/op.h"

namespace tridiff {

bool is_made_on_host(const Program& program, const Statement& statement) {
  const auto is_known = [&](ValueId id) {
    return program.is_constant(id) || position_of_param(program, id) < program.kernel.params.size();
  };
  const auto is_this = [&](const Statement& other) { return &other == &statement; };
  if (!statement.attrs.flag("host") || std::ranges::none_of(program.kernel.body, is_this)) return false;
  const std::vector<int> uses = count_uses(program);
  return std::ranges::all_of(statement.operands, is_known) && uses[statement.operands[0]] == 1 &&
         uses[statement.results[0]] != 0;
}

std::map<std::size_t, const Statement*> host_descriptors(const Program& program) {
  std::map<std::size_t, const Statement*> found;
  for (const Statement& statement : program.kernel.body) {
    if (is_made_on_host(program, statement)) found[position_of_param(program, statement.operands[0])] = &statement;
  }
  return found;
}

DescribedTensor described_tensor(const Case& c, const Statement& host_descriptor, std::size_t set) {
  DescribedTensor tensor;
  const std::size_t rank = host_descriptor.attrs.list("shape").size();
  for (const ValueId id : std::span(host_descriptor.operands).subspan(1)) {
    const Bits bits = known_bits(c, id, set).value();
    (tensor.sizes.size() < rank ? tensor.sizes : tensor.strides)
        .push_back(static_cast<std::int64_t>(to_int(DType::I32, bits)));
  }
  tensor.strides.push_back(1);
  return tensor;
}

}  // namespace tridiff
