// How far each implementation of Triton may be from the exact result of an op. docs/math.md explains the bounds.
#pragma once

#include <unordered_map>

#include "kernel/model/dot_order.h"
#include "kernel/program/case.h"

namespace tridiff {

struct Accuracy {
  // The largest distance from the correctly rounded result, in units in the last place.
  struct Ulps {
    int fp32 = 0;
    int fp64 = 0;
  };

  std::unordered_map<const Op*, Ulps> bounds;
  // On these ops and types a float result may be off by `tolerance` * (1 + |result|) more, and an integer result is
  // undefined once an operand is beyond `largest_exact_integer`.
  std::unordered_map<const Op*, DTypeSet> tolerated = {};
  double tolerance = 0;
  Int largest_exact_integer = 0;
  // Math functions get room beyond their bounds; see generator_accuracy().
  bool has_margin = false;
  // These dots are summed in just this way. Others may be summed in any.
  std::unordered_map<const Statement*, DotOrder> dot_orders = {};

  // Throws std::logic_error for an op that has no bound.
  int ulps(const Op& op, DType type) const;
  bool tolerates(const Op& op, DType type) const;
};

const Accuracy& nvidia_accuracy();
const Accuracy& ascend_accuracy();

// What a compiled kernel is held to.
const Accuracy& device_accuracy(const Options& options);

// What Triton's interpreter is held to, which computes with NumPy. It allows all that device_accuracy() does.
const Accuracy& interpreter_accuracy(const Options& options);

// Wider than both. A generated case must be defined under this one, so that no backend's rounding, nor a known
// inaccuracy, can change an address or a branch.
const Accuracy& generator_accuracy(const Options& options);

}  // namespace tridiff
