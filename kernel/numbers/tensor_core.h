// How NVIDIA's tensor cores add products. docs/simulator.md gives the rule and its sources.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "kernel/numbers/number.h"

namespace tridiff {

// The upper 19 bits of an fp32.
inline constexpr Format kTf32{"tf32", {}, 19, Encoding::Ieee, 10, 127};

// A block of products and the accumulator are cut off at the scale of the largest, added exactly, and cut off again.
struct TensorCore {
  std::size_t block;  // products
  int aligned_bits;   // that each term keeps below the largest exponent
  int kept_bits;      // of the fraction of an fp32 sum

  // For operands of this many bits, on the architecture's own instruction for them.
  static TensorCore of(int capability, int operand_bits);
};

// A matrix of operands in row-major order. A subnormal number keeps its format's least exponent.
class Factors {
 public:
  Factors(std::size_t rows, std::size_t columns)
      : rows_(rows), columns_(columns), significands_(rows * columns + kPadding), exponents_(significands_.size()) {}

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  bool is_finite() const { return is_finite_; }
  const float* significands() const { return significands_.data(); }
  const int* exponents() const { return exponents_.data(); }
  double value(std::size_t row, std::size_t column) const;

  // A format with Encoding::Finite has a number in every pattern.
  void set(std::size_t row, std::size_t column, const Format& format, Bits bits) {
    const Bits top = (Bits{1} << (format.width - 1)) - 1;
    const Bits size = bits & top;
    const Bits unit = Bits{1} << format.fraction;
    const int exponent = std::max(1, static_cast<int>(size >> format.fraction));
    const auto significand = static_cast<int>(size - static_cast<Bits>(exponent - 1) * unit);
    float value = static_cast<float>(significand) / static_cast<float>(static_cast<int>(unit));
    if (format.encoding == Encoding::Ieee ? size > top - unit : format.encoding == Encoding::NanOnly && size == top) {
      value = size == top - unit + 1 ? HUGE_VALF : NAN;
      is_finite_ = false;
    }
    significands_[row * columns_ + column] = (bits & (top + 1)) != 0 ? -value : value;
    exponents_[row * columns_ + column] = size == 0 ? kAbsent : exponent - format.bias;
  }

  // Multiplies an element by a number whose product with it has at most 11 significant bits.
  void scale(std::size_t row, std::size_t column, double factor);

  static constexpr int kAbsent = -4096;  // the exponent of a zero
  static constexpr std::size_t kPadding = 8;

 private:
  std::size_t rows_;
  std::size_t columns_;
  std::vector<float> significands_;
  std::vector<int> exponents_;
  bool is_finite_ = true;
};

// Adds a * b to `sums`, one block after another. The sums are values of `accumulator`, which is fp32 or fp16.
void multiply_accumulate(const TensorCore& core, const Factors& a, const Factors& b, DType accumulator,
                         std::span<float> sums);

}  // namespace tridiff
