// Names the kinds of error that one op makes over many inputs. docs/commands.md defines them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oracles/operation.h"

namespace tridiff {

enum class ErrorKind : std::uint8_t {
  Tie,
  LostCarry,
  DoubleRounding,
  Direction,
  Saturation,
  Subnormal,
  Nan,
  SignedZero,
  WrongValue,
};

// "tie", "lost carry", ...
std::string_view name_of(ErrorKind kind);

struct Sample {
  Input input{};
  Allowed expected;
  Bits actual = 0;
};

struct ErrorGroup {
  ErrorKind kind = ErrorKind::WrongValue;
  std::int64_t count = 0;
  Sample example;         // the smallest: with the fewest digits, and nearest to 1 or 0
  std::size_t index = 0;  // of the example among the samples
  std::string route;      // for a double rounding: "through fp16", "of the product, then the sum"
  // Of those that miss a range by a number: the one that is the most floats away from it, and how many.
  Sample farthest = {};
  std::uint64_t steps = 0;
};

// Sorts the wrong samples into kinds, the one with the smallest example first. It needs the right
// ones too: an explanation must fit what the op does elsewhere.
std::vector<ErrorGroup> diagnose(const Operation& operation, std::span<const Sample> samples);

}  // namespace tridiff
