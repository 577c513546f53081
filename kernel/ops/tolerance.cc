#include "kernel/ops/tolerance.h"

#include <cmath>

namespace tridiff {
namespace {

constexpr double kTolerance = 1e-5;            // in fp32, both absolute and relative
constexpr Int kLargestOperand = Int{1} << 24;  // of cdiv, and of % on int64

}  // namespace

bool is_tolerated(const Elementwise& op, DType type) {
  if (op.name == "cdiv" || op.name == "rem") return width_of(type) >= (op.name == "rem" ? 64 : 32);
  const bool divides = op.name == "fdiv" || op.name == "fast_div" || op.name == "frem";
  return type == DType::F32 && (op.fusion == Fusion::Approximates || divides || op.name == "sqrt");
}

Allowed tolerate(const Lane& x, const Allowed& strict) {
  if (!is_float(x.type)) {
    const auto is_small = [](Int value) { return value >= -kLargestOperand && value <= kLargestOperand; };
    return is_small(x.integer(0)) && is_small(x.integer(1)) ? strict : Allowed::any();
  }
  if (strict.is_unknown() || strict.kind == Allowed::Kind::Nan) return strict;
  Allowed result = strict;
  for (const Bits end : {strict.lo, strict.hi}) {
    const double value = decode(x.type, end);
    if (!std::isfinite(value)) continue;
    const double error = kTolerance * (1 + std::abs(value));
    result = join(x.type, result, join(x.type, x.rounded(value - error), x.rounded(value + error)));
  }
  return widen(x.type, result);
}

}  // namespace tridiff
