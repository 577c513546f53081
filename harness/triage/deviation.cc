#include "harness/triage/deviation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernel/edits/edit.h"
#include "kernel/model/model.h"
#include "kernel/program/op.h"
#include "support/error.h"

namespace tridiff {
namespace {

constexpr std::array<std::string_view, 12> kNames{"signed-zero",  "nan-result", "nan-operand", "double-rounding",
                                                  "rounding",     "lost-carry", "subnormal",   "saturation",
                                                  "six-decimals", "magnified",  "by-division", "row-overrun"};

bool may_be_nan(DType type, const Allowed& allowed) {
  return allowed.is_unknown() || allowed.or_nan || is_nan(type, allowed.lo) || is_nan(type, allowed.hi);
}

// Whether a float operand may have a magnitude above `least` and below `most`, or at an infinite `most`.
bool has_operand_between(const WrongValue& element, double least, double most) {
  return std::ranges::any_of(element.operands, [&](const auto& operand) {
    const auto& [type, allowed] = operand;
    if (!is_float(type) || allowed.kind == Allowed::Kind::Nan) return false;
    if (allowed.is_unknown()) return true;
    const double lo = decode(type, allowed.lo);
    const double hi = decode(type, allowed.hi);
    const double smallest = lo < 0 && hi > 0 ? 0 : std::min(std::abs(lo), std::abs(hi));
    return std::max(std::abs(lo), std::abs(hi)) > least && (smallest < most || std::isinf(most));
  });
}

double smallest_normal(DType type) { return is_float(type) ? decode(type, Bits{1} << format_of(type).fraction) : 0; }

bool is_within_a_step(const WrongValue& element, Bits bits) {
  return is_float(element.type) && allows(element.type, widen(element.type, element.expected, 1), bits);
}

// Empty unless all are exact, since there is then no one result to compare with.
std::vector<double> exact_operands(const WrongValue& element) {
  std::vector<double> values;
  for (const auto& [type, allowed] : element.operands) {
    if (!allowed.is_tight()) return {};
    values.push_back(decode(type, example_of(type, allowed)));
  }
  return values;
}

bool is_actual(const WrongValue& element, double value) {
  return allows(element.type, Allowed::computed(element.type, encode(element.type, value)), element.actual);
}

bool is_rounded_twice(const WrongValue& element) {
  if (element.operands.size() != 3 || !is_float(element.type)) return false;
  const std::vector<double> operands = exact_operands(element);
  if (operands.empty()) return true;
  const double product = decode(element.type, encode(element.type, operands[0] * operands[1]));
  return is_actual(element, product + operands[2]);
}

bool is_remainder_by_division(const WrongValue& element) {
  if (element.operands.size() != 2 || !is_float(element.type)) return false;
  const std::vector<double> operands = exact_operands(element);
  if (operands.empty()) return true;
  const auto fits = [&](auto x, auto y) {
    const auto quotient = std::trunc(x / y);
    // The product is rounded, or fused into the subtraction.
    return is_actual(element, x - std::fma(quotient, y, -decltype(x){0})) ||
           is_actual(element, std::fma(-quotient, y, x));
  };
  return element.type == DType::F64 ? fits(operands[0], operands[1])
                                    : fits(static_cast<float>(operands[0]), static_cast<float>(operands[1]));
}

// The error of a logarithm, times an exponent, grows with the result's distance from 1.
bool is_magnified(const WrongValue& element) {
  if (element.type != DType::F32 || element.expected.kind != Allowed::Kind::Range) return false;
  const int binades = std::clamp(std::ilogb(decode(element.type, element.expected.hi)), -128, 128);
  return std::abs(binades) >= 16 &&
         allows(element.type, widen(element.type, element.expected, std::abs(binades) / 4), element.actual);
}

}  // namespace

std::string_view name_of(Deviation deviation) { return kNames.at(static_cast<std::size_t>(deviation)); }

Deviation parse_deviation(std::string_view name) {
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    throw BadInput("unknown deviation '{}'; the deviations are {}", name, fmt::join(kNames, ", "));
  return static_cast<Deviation>(found - kNames.begin());
}

bool explains(Deviation deviation, const WrongValue& element) {
  const auto& [type, expected, actual, operands] = element;
  switch (deviation) {
    case Deviation::SignedZero:
      return is_float(type) && magnitude(type, actual) == 0 && allows(type, expected, actual ^ sign_bit(type));
    case Deviation::NanResult: return is_nan(type, actual);
    case Deviation::NanOperand:
      return expected.kind == Allowed::Kind::Nan ||
             std::ranges::any_of(operands, [](const auto& each) { return may_be_nan(each.first, each.second); });
    case Deviation::DoubleRounding: return is_rounded_twice(element);
    case Deviation::Rounding: return is_within_a_step(element, actual);
    case Deviation::LostCarry: {
      const Bits unit = is_float(type) ? Bits{1} << format_of(type).fraction : 1;
      return actual % unit == 0 && is_within_a_step(element, (actual + unit) & all_ones(type));
    }
    case Deviation::Subnormal:
      return !operands.empty() &&
             has_operand_between(element, 0, std::max(smallest_normal(type), smallest_normal(operands[0].first)));
    case Deviation::Saturation: {
      const DType limited = is_float(type) ? type : DType::F64;
      return has_operand_between(element, decode(limited, max_finite(limited)), INFINITY);
    }
    case Deviation::SixDecimals:
      return is_within_a_step(element, actual) ||
             (is_float(type) && std::abs(decode(type, actual) - decode(type, expected.lo)) <= 1e-6);
    case Deviation::Magnified: return is_magnified(element);
    case Deviation::ByDivision: return is_remainder_by_division(element);
    case Deviation::RowOverrun: return false;
  }
  return false;
}

std::vector<Deviation> deviations_in(const std::vector<Pattern>& patterns, const Case& c, const Failure& failure) {
  if (failure.kind != FailureKind::WrongResult || !failure.mismatch) return {};
  const Mismatch& mismatch = *failure.mismatch;
  const std::vector<Traits> traits = traits_of(c);
  const std::vector<const Statement*> statements = list_statements(c.program);
  const Statement* own = nullptr;
  for (std::size_t n = 0; n < statements.size(); ++n) {
    if (Pattern{{"op:load|op:store|op:addptr|op:arange"}}.matches(traits[n])) continue;
    const bool by_element = statements[n]->op->elementwise != nullptr || traits[n].contains("op:cast");
    const auto matches = [&](const Pattern& pattern) { return pattern.matches(traits[n]); };
    if (own != nullptr || !by_element || std::ranges::none_of(patterns, matches)) return {};
    own = statements[n];
  }
  if (own == nullptr || c.programs() != 1 || count_of(c.program.type(own->results[0]).shape) != 1 ||
      c.program.type(own->results[0]).dtype != c.buffers[mismatch.buffer].dtype)
    return {};
  WrongValue element{c.buffers[mismatch.buffer].dtype, mismatch.expected, mismatch.actual};
  expect(c, 0, [&](const Frame& frame, const Statement& statement) {
    if (&statement != own) return;
    for (const ValueId id : own->operands)
      element.operands.emplace_back(frame.type(id).dtype, frame.get(id)->allowed(0));
  });
  if (is_op<"frem">(own->op) && explains(Deviation::ByDivision, element)) return {Deviation::ByDivision};
  for (const Deviation deviation :
       {Deviation::SignedZero, Deviation::NanOperand, Deviation::DoubleRounding, Deviation::Subnormal,
        Deviation::Saturation, Deviation::Rounding, Deviation::LostCarry}) {
    if (!explains(deviation, element)) continue;
    // The finding stood for all that the statement gets wrong, and these slips come together.
    if (is_op<"cast">(own->op))
      return {Deviation::Rounding,   Deviation::LostCarry,  Deviation::Subnormal,
              Deviation::Saturation, Deviation::NanOperand, Deviation::SignedZero};
    if (deviation == Deviation::Rounding || deviation == Deviation::LostCarry)
      return {Deviation::Rounding, Deviation::LostCarry};
    if (deviation == Deviation::SignedZero || deviation == Deviation::NanOperand)
      return {Deviation::SignedZero, Deviation::NanOperand};
    return {deviation};
  }
  return {};
}

bool is_row_overrun(const Case& c, const Mismatch& mismatch) {
  const std::vector<bool> written = expect(c, 0).buffers[mismatch.buffer].written;
  const std::int64_t group = 16 / size_of(c.buffers[mismatch.buffer].dtype);
  const auto follows_a_row = [&](std::int64_t index) {
    for (std::int64_t before = index - index % group; index > 0 && before < index; ++before) {
      const auto i = static_cast<std::size_t>(before);
      if (i < written.size() && written[i] && (i >= mismatch.wrong.size() || !mismatch.wrong[i])) return true;
    }
    return false;
  };
  for (std::size_t i = 0; i < mismatch.wrong.size(); ++i) {
    if (mismatch.wrong[i] && !follows_a_row(static_cast<std::int64_t>(i))) return false;
  }
  return follows_a_row(mismatch.index);
}

}  // namespace tridiff
