// One op on one type, taken alone: what a sweep tests, and what its errors are explained by.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "kernel/numbers/allowed.h"
#include "kernel/ops/elementwise.h"

namespace tridiff {

// The operands of one element. Those that the op does not take are 0.
using Input = std::array<Bits, 3>;

struct Operation {
  const Op* op = nullptr;  // an elementwise op, "cast", "bitcast" or "where"
  DType type = DType::I32;
  DType result = DType::I32;
  Rounding rounding = Rounding::NearestEven;
  bool wraps = false;  // it opts out of the overflow check
  // The operands are widened to this type, and a result that is a number is narrowed again.
  std::optional<DType> via = {};
  bool flush_to_zero = true;  // the launch's option

  bool is_cast() const { return is_op<"cast">(op); }
  bool changes_type() const { return is_op<"cast", "bitcast">(op); }
  bool selects() const { return is_op<"where">(op); }
  std::size_t arity() const { return op->elementwise != nullptr ? op->elementwise->arity : selects() ? 3 : 1; }
  DType operand_type(std::size_t k) const { return selects() && k == 0 ? DType::I1 : type; }

  // All of its name but the last type: "cast rtz fp32 to", "add wrap", "sqrt no-ftz", "fadd via fp16".
  std::string stem() const;
  DType last_type() const { return changes_type() ? result : type; }
  std::string name() const;
};

// False where Triton gives the result no meaning: a division by zero, a signed overflow that is not
// opted out, or anything for which the model allows any result.
bool is_defined(const Operation& operation, const Input& input);

// For an elementwise op on floats: what it allows if the operands are converted to `type` and it
// computes there.
Allowed computed_in(DType type, const Operation& operation, const Input& input);

}  // namespace tridiff
