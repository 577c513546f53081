#include "harness/triage/title.h"

#include <algorithm>

#include "harness/triage/subject.h"
#include "kernel/model/model.h"
#include "kernel/ops/elementwise.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

// The subject's text, with an elementwise op as a kernel spells it.
std::string as_in_source(const std::string& text) {
  const std::string_view name = std::string_view(text).substr(0, text.find(' '));
  const auto op = std::ranges::find(all_ops(), name, &Op::name);
  if (op == all_ops().end() || (*op)->elementwise == nullptr || (*op)->family == Family::Custom) return text;
  return fmt::format(fmt::runtime((*op)->elementwise->spelling), "x", "y", "z") + text.substr(name.size());
}

// Empty unless the inputs are a few single numbers.
std::string inputs_text(const Case& c) {
  constexpr std::size_t kMostInputs = 3;
  const std::vector<std::string> names = param_names(c);
  std::vector<std::string> inputs;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    const std::vector<Bits> data =
        type.pointer ? c.inputs[0].buffers[c.bindings[i].buffer] : std::vector{c.inputs[0].scalars[i]};
    if (data.size() > 1) return {};
    if (!data.empty()) inputs.push_back(fmt::format("{} = {}", names[i], number_text(type.dtype, data[0])));
  }
  return inputs.empty() || inputs.size() > kMostInputs ? "" : fmt::format(", for {}", fmt::join(inputs, " and "));
}

std::string result_text(const Case& c, const Failure& failure) {
  if (failure.kind == FailureKind::StrayWrite) return "writes memory that it must leave alone";
  if (failure.kind == FailureKind::AtomicOrder) return "gives results that no order of its updates explains";
  if (failure.kind == FailureKind::Race) return "has a " + failure.signature;
  if (failure.kind == FailureKind::Hang) return "never ends";
  if (failure.kind == FailureKind::OverflowCheck) return fmt::format("has a {} with debug=True", failure.signature);
  if (!failure.mismatch) return "fails with " + failure.signature;
  const std::size_t buffer = failure.mismatch->buffer;
  if (c.inputs[0].buffers[buffer].empty() &&
      failure.mismatch->actual == initial_bits(c, 0, {buffer, failure.mismatch->index}))
    return "leaves elements unwritten";
  const DType type = c.buffers[buffer].dtype;
  const Allowed& allowed = failure.mismatch->expected;
  if (is_nan(type, failure.mismatch->actual) && is_nan(type, example_of(type, allowed)))
    return "changes the bits of a NaN";
  return fmt::format("gives {} instead of {}{}", number_text(type, failure.mismatch->actual),
                     allowed.is_tight() ? "" : "about ", number_text(type, example_of(type, allowed)));
}

}  // namespace

std::string title_of(const Case& reduced, const Failure& failure, const Optimizer* cure) {
  return fmt::format("{} {}{}{}", as_in_source(subject_of(reduced, failure.kind, cure == nullptr, false).text),
                     result_text(reduced, failure), inputs_text(reduced),
                     cure != nullptr ? fmt::format(", under {}", cure->name) : "");
}

}  // namespace tridiff
