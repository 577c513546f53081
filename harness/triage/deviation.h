// The ways in which a known issue says that its statements go wrong. docs/known-issues.md defines them.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "kernel/program/case.h"
#include "kernel/targets/pattern.h"
#include "oracles/failure.h"

namespace tridiff {

enum class Deviation : std::uint8_t {
  SignedZero,
  NanResult,
  NanOperand,
  DoubleRounding,
  Rounding,
  LostCarry,
  Subnormal,
  Saturation,
  SixDecimals,
  Magnified,
  ByDivision,
  RowOverrun,  // of memory, and not of a statement's result
};

// "signed-zero", "nan-result", ...
std::string_view name_of(Deviation deviation);
// Throws BadInput.
Deviation parse_deviation(std::string_view name);

// An element of a statement's result that the model does not allow.
struct WrongValue {
  DType type;
  Allowed expected;
  Bits actual;
  std::vector<std::pair<DType, Allowed>> operands = {};  // of an op that works element by element
};

bool explains(Deviation deviation, const WrongValue& element);

// How the one statement of a reduced case goes wrong, if one of the patterns matches that statement, and the kernel
// only loads its operands and stores its result. Empty if the case is not of that form, or no deviation describes the
// result.
std::vector<Deviation> deviations_in(const std::vector<Pattern>& patterns, const Case& c, const Failure& failure);

// Whether each wrong element of a case with one input set follows, within the same 16 bytes, one that was stored
// correctly.
bool is_row_overrun(const Case& c, const Mismatch& mismatch);

}  // namespace tridiff
