#include "kernel/numbers/tensor_core.h"

#include <array>
#include <cstring>

#include "support/vectorized.h"

namespace tridiff {
namespace {

constexpr std::size_t kColumns = Factors::kPadding;  // that are summed at once
constexpr int kLeastExponent = -133;                 // at which terms are aligned, however small they all are

using Ints = int __attribute__((vector_size(4 * kColumns)));
using Floats = float __attribute__((vector_size(4 * kColumns)));
using Longs = std::int64_t __attribute__((vector_size(8 * kColumns)));
using Doubles = double __attribute__((vector_size(8 * kColumns)));

// Adds one block of one row to kColumns sums, which are left exact. Terms that are not finite give nonsense.
TRIDIFF_VECTORIZED void add_block(const TensorCore& core, const Factors& a, const Factors& b, std::size_t from_a,
                                  std::size_t from_b, std::size_t count, int least_normal, Doubles& sums) {
  Ints largest = __builtin_convertvector((reinterpret_cast<Longs>(sums) >> 52) & 0x7FF, Ints) - 1023;
  largest = largest == -1023 ? kLeastExponent : largest < least_normal ? least_normal : largest;
  Ints exponents;
  for (std::size_t k = 0; k < count; ++k) {
    std::memcpy(&exponents, b.exponents() + from_b + k * b.columns(), sizeof exponents);
    exponents += a.exponents()[from_a + k];
    largest = exponents > largest ? exponents : largest;
  }
  const Longs unit = __builtin_convertvector(largest - core.aligned_bits, Longs);
  Doubles total = __builtin_convertvector(
      __builtin_convertvector(sums * reinterpret_cast<Doubles>((1023 - unit) << 52), Ints), Doubles);
  const Ints bias = 127 + core.aligned_bits - largest;
  // Sixteen terms fit in an int.
  for (std::size_t first = 0; first < count; first += 16) {
    Ints part{};
    for (std::size_t k = first; k < std::min(count, first + 16); ++k) {
      Floats significands;
      std::memcpy(&significands, b.significands() + from_b + k * b.columns(), sizeof significands);
      std::memcpy(&exponents, b.exponents() + from_b + k * b.columns(), sizeof exponents);
      exponents += bias + a.exponents()[from_a + k];
      const auto power = reinterpret_cast<Floats>((exponents < 64 ? 0 : exponents) << 23);
      part += __builtin_convertvector(significands * a.significands()[from_a + k] * power, Ints);
    }
    total += __builtin_convertvector(part, Doubles);
  }
  sums = total * reinterpret_cast<Doubles>((1023 + unit) << 52);
}

float round_sum(const TensorCore& core, DType accumulator, double sum) {
  if (accumulator == DType::F16 ? std::abs(sum) <= 0x1p-25 : std::abs(sum) < 0x1p-149) return 0;  // and never -0
  if (accumulator == DType::F16) return static_cast<float>(decode(accumulator, encode(accumulator, sum)));
  sum = std::bit_cast<double>(std::bit_cast<Bits>(sum) & (~Bits{0} << (52 - core.kept_bits)));
  return static_cast<float>(std::abs(sum) < 0x1p-126 ? std::trunc(sum * 0x1p149) * 0x1p-149 : sum);
}

// The sum of those terms that are not finite; 0 if there are none.
double unbounded_part(const Factors& a, const Factors& b, std::size_t row, std::size_t column, std::size_t first,
                      std::size_t count) {
  double sum = 0;
  for (std::size_t k = first; k < first + count; ++k) {
    const double product = a.value(row, k) * b.value(k, column);
    if (!std::isfinite(product)) sum += product;
  }
  return sum;
}

}  // namespace

TensorCore TensorCore::of(int capability, int operand_bits) {
  const bool before_hopper = capability < 90;
  if (operand_bits <= 8 && capability < 100) return {before_hopper ? 16U : 32U, 13, 13};
  const auto block = static_cast<std::size_t>((before_hopper ? 128 : 256) / std::max(operand_bits, 8));
  return {block, before_hopper ? 24 : 25, 23};
}

double Factors::value(std::size_t row, std::size_t column) const {
  return std::ldexp(double{significands_[row * columns_ + column]}, exponents_[row * columns_ + column]);
}

void Factors::scale(std::size_t row, std::size_t column, double factor) {
  float& significand = significands_[row * columns_ + column];
  int& exponent = exponents_[row * columns_ + column];
  is_finite_ &= std::isfinite(factor);
  if (factor == 0 || !std::isfinite(factor)) {
    significand *= static_cast<float>(factor);
    exponent = kAbsent;
  } else if (exponent != kAbsent) {
    int shift = 0;
    significand *= static_cast<float>(std::frexp(factor, &shift));
    const bool carries = std::abs(significand) >= 1;
    significand *= carries ? 1.0F : 2.0F;
    exponent += carries ? shift : shift - 1;
  }
}

void multiply_accumulate(const TensorCore& core, const Factors& a, const Factors& b, DType accumulator,
                         std::span<float> sums) {
  const int least_normal = 1 - format_of(accumulator).bias;
  const bool is_finite = a.is_finite() && b.is_finite();
  for (std::size_t row = 0; row < a.rows(); ++row) {
    for (std::size_t column = 0; column < b.columns(); column += kColumns) {
      const std::span<float> part = sums.subspan(row * b.columns() + column, std::min(kColumns, b.columns() - column));
      for (std::size_t first = 0; first < a.columns(); first += core.block) {
        const std::size_t count = std::min(core.block, a.columns() - first);
        Doubles exact{};
        for (std::size_t i = 0; i < part.size(); ++i) exact[i] = std::isfinite(part[i]) ? part[i] : 0;
        add_block(core, a, b, row * a.columns() + first, first * b.columns() + column, count, least_normal, exact);
        for (std::size_t i = 0; i < part.size(); ++i) {
          const double unbounded = is_finite ? 0 : unbounded_part(a, b, row, column + i, first, count);
          part[i] = unbounded == 0 && std::isfinite(part[i]) ? round_sum(core, accumulator, exact[i])
                                                             : static_cast<float>(unbounded + part[i]);
        }
      }
    }
  }
}

}  // namespace tridiff
