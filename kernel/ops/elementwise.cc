#include "kernel/ops/elementwise.h"

#include <algorithm>
#include <cmath>

#include "kernel/model/float_sum.h"
#include "kernel/ops/casts.h"

namespace tridiff {
namespace {

using Kind = Allowed::Kind;

// The patterns of an operand at which a monotone op takes its extremes.
struct Points {
  Points(DType type, const Allowed& allowed) {
    if (allowed.or_nan) add(nan_bits(type));
    if (allowed.kind == Kind::Nan) return;
    add(allowed.lo);
    if (allowed.hi != allowed.lo) add(allowed.hi);
    if (allowed.kind != Kind::Range) return;
    // Functions turn at zero, and their domains end there or at 1 or -1.
    for (const double corner : {0.0, -0.0, 1.0, -1.0}) {
      if (allows(type, allowed, encode(type, corner))) add(encode(type, corner));
    }
  }
  void add(Bits point) { bits.at(count++) = point; }

  std::array<Bits, 7> bits{};
  std::size_t count = 0;
};

bool is_exact_product(DType type, double a, double b, double rounded) {
  if (!std::isfinite(a) || !std::isfinite(b) || a == 0 || b == 0) return true;
  if (type != DType::F64) return a * b == rounded;
  // Near the bottom of the range the error term underflows, and proves nothing.
  return std::abs(rounded) > 0x1p-900 && std::fma(a, b, -rounded) == 0;
}

bool is_unit(DType type, const Allowed& allowed) {
  return allowed.is_exact() && std::abs(decode(type, allowed.lo)) == 1;
}

// All that an op may give under the accuracy's tolerance, where it otherwise allows `strict`.
Allowed tolerate(const Lane& x, const Allowed& strict) {
  if (!is_float(x.type)) {
    const Int limit = x.accuracy->largest_exact_integer;
    const auto is_small = [&](Int value) { return value >= -limit && value <= limit; };
    return is_small(x.integer(0)) && is_small(x.integer(1)) ? strict : Allowed::any();
  }
  if (strict.is_unknown() || strict.kind == Kind::Nan) return strict;
  Allowed result = strict;
  for (const Bits end : {strict.lo, strict.hi}) {
    const double value = decode(x.type, end);
    if (!std::isfinite(value)) continue;
    const double error = x.accuracy->tolerance * (1 + std::abs(value));
    result = join(x.type, result, join(x.type, x.rounded(value - error), x.rounded(value + error)));
  }
  return widen(x.type, result);
}

bool is_product(const Origin& origin) {
  return origin.kind == Origin::Kind::Product || origin.kind == Origin::Kind::UnknownProduct;
}

}  // namespace

ElementwiseRun::ElementwiseRun(const Elementwise& op, Frame& frame, const Statement& statement)
    : op_(op),
      frame_(frame),
      statement_(statement),
      lane_{frame.type(statement.operands[0]).dtype, frame.type(statement.results[0]).dtype,
            rounding_of(statement.attrs)},
      tolerated_(frame.launch().accuracy->tolerates(*statement.op, lane_.type)) {
  lane_.op = statement.op;
  lane_.accuracy = frame.launch().accuracy;
  lane_.flush_to_zero = frame.launch().options.flush_to_zero;
  simple_ = (!op.may_multiply() || !frame.launch().options.fp_fusion) && !tolerated_;
  for (std::size_t k = 0; k < op.arity; ++k) {
    operands_.at(k) = frame.get(statement.operands[k], frame.type(statement.results[0]).shape);
    simple_ &= operands_.at(k)->is_plain();
  }
}

void ElementwiseRun::finish(Tile result) {
  if ((overflows_ || may_overflow_) && !op_.checked_as.empty() && !statement_.attrs.flag("wrap")) {
    frame_.overflow(lane_.type, op_.checked_as, overflows_);
  }
  frame_.set(statement_.results[0], std::move(result));
}

Allowed ElementwiseRun::evaluate() {
  const Allowed strict = op_.eval(lane_);
  return tolerated_ ? tolerate(lane_, strict) : strict;
}

Element ElementwiseRun::general(std::size_t i) {
  Operands operands;
  bool product = false;
  bool sum = false;
  for (std::size_t k = 0; k < op_.arity; ++k) {
    operands[k] = operands_[k]->at(i);
    product |= is_product(operands[k].origin);
    // Triton merges an addition with a dot anywhere, and with a reduction only in a loop.
    sum |= operands[k].origin.kind == Origin::Kind::Sum && (operands[k].origin.dot_bits != 0 || !frame_.loops.empty());
  }
  const bool adds = op_.fusion == Fusion::Adds || op_.fusion == Fusion::Subtracts;
  if (sum && op_.fusion == Fusion::Adds) {
    FloatSum total(lane_.type);
    total.add(operands[0]);
    total.add(operands[1]);
    return {total.result(), total.origin()};
  }
  Allowed result = over_all(operands);
  const Origin origin = origin_of(operands, result);
  if (product && adds) result = with_fusion(operands, result);
  // A factor of 1 or -1 lets the compiler turn an fma into an addition.
  if (product && op_.fusion == Fusion::Multiplies && op_.arity == 3 &&
      (is_unit(lane_.type, operands[0].allowed) || is_unit(lane_.type, operands[1].allowed))) {
    result = with_unrounded(operands, result);
  }
  // The functions that are not monotone do not add to their operands, but for making a NaN.
  if (product && op_.fusion == Fusion::Approximates && op_.monotone) result = with_unrounded(operands, result);
  return {result, origin};
}

// Joins the op's results over everything that its operands allow.
Allowed ElementwiseRun::over_all(const Operands& operands) {
  bool exact = true;
  bool ranges = false;
  bool unknown = false;
  for (std::size_t k = 0; k < op_.arity; ++k) {
    const Allowed& allowed = operands[k].allowed;
    exact &= allowed.is_exact();
    ranges |= allowed.kind == Kind::Range;
    unknown |= allowed.is_unknown() || (op_.reads_bits && allowed.or_nan);
    lane_.bits[k] = allowed.lo;
  }
  lane_.overflowed = false;
  if (exact) {
    const Allowed result = evaluate();
    overflows_ |= lane_.overflowed;
    return result;
  }
  // A masked-off lane is undefined and yet no poison, and real kernels mask what they compute from it.
  if (unknown && frame_.launch().options.allow_common_idioms && op_.absorbing) {
    const Allowed deciding = lane_.wrapped(*op_.absorbing);
    if (operands[0].allowed == deciding || operands[1].allowed == deciding) return deciding;
  }
  // As in x != x, the test for a NaN.
  const bool with_itself = statement_.op->family == Family::Compare && statement_.operands[0] == statement_.operands[1];
  const bool by_points = !ranges || op_.monotone || with_itself;
  if (!unknown && !by_points && op_.over_ranges != nullptr && !tolerated_)
    return op_.over_ranges(lane_, {operands[0].allowed, operands[1].allowed, operands[2].allowed});
  if (unknown || !by_points) {
    if (op_.steers) throw UndefinedBehaviour("{} has an undefined operand", op_.name);
    if (op_.divides && (!operands[1].allowed.is_exact() || lane_.integer(1) == 0 || lane_.integer(1) == -1)) {
      throw UndefinedBehaviour("an integer division has an undefined operand, and may be by zero or overflow");
    }
    const bool checked = !op_.checked_as.empty() && !statement_.attrs.flag("wrap");
    for (std::size_t k = 0; checked && k < op_.arity; ++k) {
      require_checkable(frame_.launch().options, lane_.type, operands[k].allowed);
    }
    may_overflow_ = true;
    return Allowed::any();
  }
  const Points a(lane_.type, operands[0].allowed);
  const Points b(lane_.type, operands[1].allowed);
  const Points c(lane_.type, operands[2].allowed);
  Allowed result;
  for (std::size_t n = 0; n < a.count * b.count * c.count; ++n) {
    lane_.bits = {a.bits[n % a.count], b.bits[n / a.count % b.count], c.bits[n / a.count / b.count]};
    if (with_itself) lane_.bits[1] = lane_.bits[0];
    const Allowed one = evaluate();
    result = n == 0 ? one : join(lane_.result, result, one);
  }
  may_overflow_ |= lane_.overflowed;
  // Nothing lies between two neighbouring integers.
  const bool neighbours = !is_float(lane_.result) && result.kind == Kind::Pair &&
                          to_int(lane_.result, result.hi) - to_int(lane_.result, result.lo) == 1;
  return ranges && !neighbours ? widen(lane_.result, result) : result;
}

// Adds what the sum may be if a product enters it unrounded.
Allowed ElementwiseRun::with_fusion(const Operands& operands, const Allowed& unfused) {
  const DType type = lane_.type;
  const std::array<double, 2> signs{1, op_.fusion == Fusion::Subtracts ? -1.0 : 1.0};
  Allowed result = unfused;
  for (std::size_t k = 0; k < 2; ++k) {
    const Origin& origin = operands[k].origin;
    const Allowed& other = operands[1 - k].allowed;
    if (origin.kind == Origin::Kind::Product && other.is_exact()) {
      const Bits fused = fused_multiply_add(type, signs[k] * origin.a, origin.b, signs[1 - k] * decode(type, other.lo));
      result = join(type, result, Allowed::computed(type, fused));
    } else if (is_product(origin)) {
      return with_unrounded(operands, unfused);
    }
  }
  return result;
}

// The same without knowing the factors: an unrounded product is within one step of the rounded one.
Allowed ElementwiseRun::with_unrounded(Operands operands, const Allowed& unfused) {
  for (Element& operand : operands) {
    if (is_product(operand.origin)) operand.allowed = widen(lane_.type, operand.allowed, 1);
  }
  return join(lane_.type, unfused, over_all(operands));
}

// Whether this op's own result is a product that lost something by rounding.
Origin ElementwiseRun::product_of(const Operands& operands, const Allowed& result) const {
  const bool divides = op_.fusion == Fusion::Divides;
  if (!frame_.launch().options.fp_fusion || !op_.may_multiply()) return {};
  if (op_.fusion == Fusion::Approximates)
    return result.is_exact() ? Origin{} : Origin{.kind = Origin::Kind::UnknownProduct};
  // A zero addend lets the compiler turn an fma into a multiplication.
  if (op_.arity == 3 && decode(lane_.type, operands[2].allowed.lo) != 0) return {};
  if (!operands[0].allowed.is_exact() || !operands[1].allowed.is_exact() || !result.is_exact()) {
    return {.kind = Origin::Kind::UnknownProduct};
  }
  const double a = decode(lane_.type, operands[0].allowed.lo);
  double b = decode(lane_.type, operands[1].allowed.lo);
  if (divides) {
    // A correctly rounded division is a multiplication only by the inverse of a power of two.
    if (!std::isnormal(b) || std::abs(b) != std::ldexp(1.0, std::ilogb(b))) return {};
    b = 1 / b;
  }
  if (is_exact_product(lane_.type, a, b, decode(lane_.type, result.lo))) return {};
  return {.a = a, .b = b, .kind = Origin::Kind::Product};
}

Origin ElementwiseRun::origin_of(const Operands& operands, const Allowed& result) const {
  if (result.kind == Kind::Nan || result.is_unknown() || op_.gives_bool) return {};
  Origin origin = product_of(operands, result);
  if (origin.kind == Origin::Kind::UnknownProduct) return origin;
  // Whenever an op returns an operand as it is, or negated, the compiler may have removed the op.
  const bool floats = is_float(lane_.type) && is_float(lane_.result);
  for (std::size_t k = 0; k < op_.arity; ++k) {
    Origin passed = operands[k].origin;
    if (passed.kind == Origin::Kind::None) continue;
    if (!result.is_exact() || !operands[k].allowed.is_exact()) {
      if (is_product(passed)) return {.kind = Origin::Kind::UnknownProduct};
      origin = passed;
      continue;
    }
    const Bits from = operands[k].allowed.lo;
    if (floats ? std::abs(decode(lane_.type, from)) != std::abs(decode(lane_.result, result.lo)) : from != result.lo) {
      continue;
    }
    const bool negated = floats && ((from & sign_bit(lane_.type)) == 0) != ((result.lo & sign_bit(lane_.result)) == 0);
    if (negated && passed.kind == Origin::Kind::Product) passed.a = -passed.a;
    if (is_product(origin) || (origin.kind != Origin::Kind::None && is_product(passed)))
      return {.kind = Origin::Kind::UnknownProduct};
    origin = passed;
  }
  return origin;
}

void require_checkable(const Options& options, DType type, const Allowed& operand) {
  if (options.debug && options.sanitize_overflow && !is_float(type) && width_of(type) < 64 &&
      operand.kind == Kind::Any) {
    throw UndefinedBehaviour("an overflow check looks at an undefined value");
  }
}

Types infer_elementwise(const Elementwise& op, const TypeQuery& query) {
  query.expect(op.arity);
  Type result = query.operands[0];
  for (const Type& operand : query.operands) {
    if (!operand.is(op.types)) throw BadInput("does not take {}", type_text(operand));
    require(operand.dtype == result.dtype, "its operands differ in type");
    result.shape = common_shape(result.shape, operand.shape);
  }
  query.attrs.flag("wrap");
  if (op.gives_bool) result.dtype = DType::I1;
  return {result};
}

void print_elementwise(Printer& printer, const Statement& statement) {
  const Elementwise& op = *statement.op->elementwise;
  if (op.uses_libdevice) printer.import("from triton.language.extra import libdevice");
  if (!op.helper.empty()) printer.helper(std::string(op.helper));
  std::string code =
      printer.fill(statement.attrs.flag("wrap") ? op.wrapping : op.spelling, statement.operands, op.literals);
  if (op.promotes_bf16 && printer.type(statement.results[0]).dtype == DType::BF16) code += ".to(tl.bfloat16)";
  printer.define(statement, std::move(code));
}

}  // namespace tridiff
