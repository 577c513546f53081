#include "kernel/model/accuracy.h"

#include <array>
#include <span>
#include <stdexcept>

#include "kernel/program/op.h"

namespace tridiff {
namespace {

struct Bound {
  std::string_view op;
  int fp32;
  int fp64;
};

// "Guide" is the CUDA C++ Programming Guide, in the tables of its appendix Mathematical Functions. Triton ships an old
// libdevice, so where editions differ the larger bound holds. "PTX" is the PTX ISA, in the notes on the instruction.
constexpr std::array kNvidiaBounds{
    // triton.language. In fp64 `/` and sqrt are IEEE 754's, and the others call libdevice.
    Bound{"fdiv", 2, 0},      // PTX, div.full.f32
    Bound{"fast_div", 2, 0},  // PTX, div.full.f32
    Bound{"sqrt", 2, 0},      // PTX, sqrt.approx.f32: a relative error of 2^-23
    Bound{"exp", 2, 1},       // PTX, ex2.approx.f32, after a rounded multiplication; Guide, exp
    Bound{"exp2", 2, 1},      // PTX, ex2.approx.f32; Guide, exp2
    Bound{"rsqrt", 2, 1},     // Guide, rsqrtf and rsqrt
    Bound{"log", 1, 1},       // Guide, logf and log
    Bound{"log2", 1, 1},      // Guide, log2f and log2
    Bound{"sin", 2, 2},       // Guide, sinf and sin
    Bound{"cos", 2, 2},       // Guide, cosf and cos
    Bound{"erf", 2, 2},       // Guide, erff and erf

    // libdevice, all from the Guide.
    Bound{"libdevice.sqrt", 1, 0},
    Bound{"libdevice.rsqrt", 2, 1},
    Bound{"libdevice.hypot", 3, 2},
    Bound{"libdevice.exp", 2, 1},
    Bound{"libdevice.exp2", 2, 1},
    Bound{"libdevice.expm1", 1, 1},
    Bound{"libdevice.log", 1, 1},
    Bound{"libdevice.log2", 1, 1},
    Bound{"libdevice.log10", 2, 1},
    Bound{"libdevice.log1p", 1, 1},
    Bound{"libdevice.pow", 8, 2},  // 4 in fp32 in CUDA 13
    Bound{"libdevice.sin", 2, 2},
    Bound{"libdevice.cos", 2, 2},
    Bound{"libdevice.tan", 4, 2},
    Bound{"libdevice.asin", 4, 2},  // 2 in fp32 in CUDA 13
    Bound{"libdevice.acos", 3, 2},  // 2 in fp32 in CUDA 13
    Bound{"libdevice.atan", 2, 2},
    Bound{"libdevice.atan2", 3, 2},
    Bound{"libdevice.sinh", 3, 2},
    Bound{"libdevice.cosh", 2, 1},
    Bound{"libdevice.tanh", 2, 1},
    Bound{"libdevice.asinh", 3, 3},
    Bound{"libdevice.acosh", 4, 3},
    Bound{"libdevice.atanh", 3, 2},
    Bound{"libdevice.erf", 2, 2},
    Bound{"libdevice.erfc", 4, 5},
    Bound{"libdevice.erfinv", 2, 5},
    Bound{"libdevice.lgamma", 6, 4},
};

// NumPy accepts vectorized functions that are up to 4 ulp off; its fp32 log reaches 3.83. The interpreter has no
// libdevice.
constexpr std::array kNumPyBounds{
    Bound{"exp", 4, 4},  Bound{"exp2", 4, 4}, Bound{"rsqrt", 4, 4}, Bound{"log", 4, 4},
    Bound{"log2", 4, 4}, Bound{"sin", 4, 4},  Bound{"cos", 4, 4},   Bound{"erf", 4, 4},
};

Accuracy with_bounds(Accuracy accuracy, std::span<const Bound> bounds) {
  for (const auto& [op, fp32, fp64] : bounds) accuracy.bounds[&op_named(op)] = {fp32, fp64};
  return accuracy;
}

Accuracy with_margin(Accuracy accuracy) {
  accuracy.has_margin = true;
  return accuracy;
}

const Accuracy& numpy_accuracy() {
  static const Accuracy kAccuracy = with_bounds(nvidia_accuracy(), kNumPyBounds);
  return kAccuracy;
}

}  // namespace

int Accuracy::ulps(const Op& op, DType type) const {
  const auto found = bounds.find(&op);
  if (found == bounds.end())
    throw std::logic_error(fmt::format("the op {} needs a bound in kernel/model/accuracy.cc", op.name));
  return type == DType::F64 ? found->second.fp64 : found->second.fp32;
}

bool Accuracy::tolerates(const Op& op, DType type) const {
  const auto found = tolerated.find(&op);
  return found != tolerated.end() && found->second.has(type);
}

const Accuracy& nvidia_accuracy() {
  static const Accuracy kAccuracy = with_bounds({}, kNvidiaBounds);
  return kAccuracy;
}

// docs/ascend.md gives the sources. A case that is generated for Ascend runs on the interpreter too.
const Accuracy& ascend_accuracy() {
  static const Accuracy kAccuracy = [] {
    using enum DType;
    Accuracy accuracy = numpy_accuracy();
    accuracy.tolerance = 1e-5;
    accuracy.largest_exact_integer = Int{1} << 24;
    accuracy.tolerated = {{&op_named("fdiv"), {F32}},     {&op_named("fast_div"), {F32}},
                          {&op_named("frem"), {F32}},     {&op_named("sqrt"), {F32}},
                          {&op_named("rem"), {I64, U64}}, {&op_named("cdiv"), {I32, U32, I64, U64}}};
    for (const Op* op : all_ops()) {
      if (op->approximates) accuracy.tolerated[op] = {F32};
    }
    return accuracy;
  }();
  return kAccuracy;
}

const Accuracy& device_accuracy(const Options& options) {
  return options.ascend_tolerance ? ascend_accuracy() : nvidia_accuracy();
}

const Accuracy& interpreter_accuracy(const Options& options) {
  return options.ascend_tolerance ? ascend_accuracy() : numpy_accuracy();
}

const Accuracy& generator_accuracy(const Options& options) {
  static const Accuracy kForAscend = with_margin(ascend_accuracy());
  static const Accuracy kForOthers = with_margin(numpy_accuracy());
  return options.ascend_tolerance ? kForAscend : kForOthers;
}

}  // namespace tridiff
