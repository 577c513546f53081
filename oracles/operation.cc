#include "oracles/operation.h"

#include "kernel/ops/casts.h"

namespace tridiff {
namespace {

Lane lane_of(DType type, const Operation& operation) {
  return {.type = type,
          .result = operation.op->elementwise->gives_bool ? DType::I1 : type,
          .flush_to_zero = operation.flush_to_zero,
          .op = operation.op};
}

}  // namespace

std::string Operation::stem() const {
  std::string text(op->name);
  if (rounding == Rounding::TowardZero) text += " rtz";
  if (wraps) text += " wrap";
  if (!flush_to_zero) text += " no-ftz";
  if (via) text += fmt::format(" via {}", name_of(*via));
  if (changes_type()) text += fmt::format(" {} to", name_of(type));
  return text;
}

std::string Operation::name() const { return fmt::format("{} {}", stem(), name_of(last_type())); }

Allowed computed_in(DType type, const Operation& operation, const Input& input) {
  const Elementwise& op = *operation.op->elementwise;
  Lane lane = lane_of(type, operation);
  for (std::size_t k = 0; k < op.arity; ++k) {
    const Allowed converted = convert(operation.type, input[k], type);
    if (converted.is_unknown()) return converted;
    lane.bits[k] = example_of(type, converted);
  }
  return op.eval(lane);
}

bool is_defined(const Operation& operation, const Input& input) {
  if (operation.via) return !computed_in(*operation.via, operation, input).is_unknown();
  if (operation.op->elementwise == nullptr) {
    return !operation.is_cast() ||
           !convert(operation.type, input[0], operation.result, operation.rounding).is_unknown();
  }
  Lane lane = lane_of(operation.type, operation);
  lane.bits = input;
  try {
    const Allowed result = operation.op->elementwise->eval(lane);
    return !result.is_unknown() && (!lane.overflowed || !is_signed(operation.type) || operation.wraps);
  } catch (const UndefinedBehaviour&) {
    return false;
  }
}

}  // namespace tridiff
