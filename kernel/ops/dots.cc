// Matrix products. The hardware picks the order of the sum, and may keep fewer bits than the result has.
#include <algorithm>
#include <cmath>

#include "kernel/model/float_sum.h"
#include "kernel/model/frame.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"
#include "kernel/printing/source.h"
#include "kernel/program/gluon.h"

namespace tridiff {
namespace {

using enum DType;

// Numbers, each known to lie within its radius of its value. An infinite radius means anything.
struct Operand {
  explicit Operand(std::size_t size) : values(size), radii(size) {}

  // Of each value, `bits` significant ones are sure to be used; 0 means all.
  Operand(DType type, const Tile& tile, int bits) : Operand(tile.size()) {
    for (std::size_t i = 0; i < tile.size(); ++i) {
      const Allowed allowed = tile.allowed(i);
      const auto number = [&](Bits x) {
        return is_float(type) ? decode(type, x) : static_cast<double>(to_int(type, x));
      };
      const double lo = number(allowed.lo);
      const double hi = allowed.is_exact() ? lo : number(allowed.hi);
      const double size = std::max(std::abs(lo), std::abs(hi));
      const bool cut =
          bits != 0 && size != 0 && (lo != hi || size >= lowest_bit(size) * static_cast<double>(Bits{1} << bits));
      // Splitting an fp32 into narrower parts may flush the smaller ones, or overflow.
      const double flushed = bits != 0 && size != 0 && size < 0x1p-100 ? size + 0x1p-126 : 0;
      const bool extreme = bits != 0 && size > 0x1p100;
      const bool known = !allowed.is_unknown() && !allowed.or_nan && std::isfinite(lo) && std::isfinite(hi) && !extreme;
      values[i] = !known ? 0 : lo == hi ? lo : lo / 2 + hi / 2;
      radii[i] = known ? std::max(std::abs(hi - values[i]), std::abs(values[i] - lo)) +
                             (cut ? std::ldexp(size, 1 - bits) : 0) + flushed
                       : HUGE_VAL;
    }
  }

  bool is_exact() const {
    return std::ranges::all_of(radii, [](double radius) { return radius == 0; });
  }

  std::vector<double> values;
  std::vector<double> radii;
};

// [batch,] m x k times [batch,] k x n.
struct Sizes {
  Sizes(const Shape& result, std::int64_t inner)
      : rows(static_cast<std::size_t>(count_of(result) / result.back())),
        m(static_cast<std::size_t>(result[result.size() - 2])),
        n(static_cast<std::size_t>(result.back())),
        k(static_cast<std::size_t>(inner)) {}

  std::size_t rows;  // of all batches
  std::size_t m;
  std::size_t n;
  std::size_t k;
};

std::vector<double> product(const Sizes& sizes, const std::vector<double>& a, const std::vector<double>& b) {
  const auto [rows, m, n, k] = sizes;
  std::vector<double> result(rows * n);
  for (std::size_t row = 0; row < rows; ++row) {
    double* const to = &result[row * n];
    for (std::size_t i = 0; i < k; i += 4) {
      const double* const x = &a[row * k + i];
      const double* const y = &b[(row / m * k + i) * n];
      for (std::size_t j = 0; j < n; ++j)
        to[j] += (x[0] * y[j] + x[1] * y[n + j]) + (x[2] * y[2 * n + j] + x[3] * y[3 * n + j]);
    }
  }
  return result;
}

std::vector<double> magnitudes(const Operand& operand, bool with_radii) {
  std::vector<double> result(operand.values.size());
  for (std::size_t i = 0; i < result.size(); ++i)
    result[i] = std::abs(operand.values[i]) + (with_radii ? operand.radii[i] : 0);
  return result;
}

double quantum_of(double value) { return value == 0 ? HUGE_VAL : lowest_bit(value); }

// The sums of products that a dot adds to its accumulator, of which the hardware keeps `bits`.
class Products {
 public:
  Products(const Sizes& sizes, Operand a, Operand b, DType result, int bits)
      : sizes_(sizes),
        a_(std::move(a)),
        b_(std::move(b)),
        type_(result),
        bits_(bits),
        sums_(product(sizes, a_.values, b_.values)),
        magnitudes_(product(sizes, magnitudes(a_, false), magnitudes(b_, false))),
        largest_(a_.is_exact() && b_.is_exact() ? magnitudes_
                                                : product(sizes, magnitudes(a_, true), magnitudes(b_, true))),
        row_quanta_(sizes.rows, HUGE_VAL),
        column_quanta_(sizes.rows / sizes.m * sizes.n, HUGE_VAL) {
    const auto lower = [](double& quantum, const Operand& of, std::size_t i) {
      quantum = std::min(quantum, of.radii[i] == 0 ? quantum_of(of.values[i]) : 0);
    };
    for (std::size_t row = 0; row < sizes.rows; ++row) {
      for (std::size_t i = 0; i < sizes.k; ++i) lower(row_quanta_[row], a_, row * sizes.k + i);
    }
    for (std::size_t row = 0; row < sizes.rows / sizes.m * sizes.k; ++row) {
      double* const quanta = &column_quanta_[row / sizes.k * sizes.n];
      for (std::size_t i = 0; i < sizes.n; ++i) lower(quanta[i], b_, row * sizes.n + i);
    }
  }

  Tile added_to(const Operand& start) const {
    Tile result(sums_.size());
    for (std::size_t row = 0; row < sizes_.rows; ++row) {
      const double* const quanta = &column_quanta_[row / sizes_.m * sizes_.n];
      for (std::size_t column = 0; column < sizes_.n; ++column) {
        const std::size_t i = row * sizes_.n + column;
        result.set(i, element(row, column, quanta[column], start.values[i], start.radii[i]));
      }
    }
    return result;
  }

 private:
  Element element(std::size_t row, std::size_t column, double column_quantum, double start, double radius) const {
    const std::size_t i = row * sizes_.n + column;
    const double sum = sums_[i] + start;
    const double size = largest_[i] + std::abs(start) + radius;
    if (!is_float(type_))
      return {size < 0x1p31 && radius == 0 && largest_[i] == magnitudes_[i]
                  ? Allowed::exact(wrap(type_, static_cast<Int>(sum)))
                  : Allowed::any()};
    // Products of fp64 may have underflowed to zero here.
    const double by_products = largest_[i] == 0 && type_ != F64 ? HUGE_VAL : row_quanta_[row] * column_quantum;
    const double quantum = std::min(by_products, radius == 0 ? quantum_of(start) : 0);
    const double smallest = decode(type_, Bits{1} << format_of(type_).fraction);
    const bool exact = quantum >= smallest && size < quantum * static_cast<double>(Bits{1} << bits_);
    const auto terms = static_cast<double>(sizes_.k + 1);
    // Tensor cores truncate each term at the largest one's scale, and may flush subnormals.
    const double error =
        exact ? 0 : largest_[i] - magnitudes_[i] + radius + terms * (std::ldexp(size, 2 - bits_) + smallest);
    if (!(size + error <= decode(type_, max_finite(type_)))) return {Allowed::any()};
    Allowed allowed = Allowed::exact(encode(type_, sum == 0 ? 0 : sum));
    if (!exact) allowed = widen(type_, Allowed::range(encode(type_, sum - error), encode(type_, sum + error)), 1);
    if (size == 0 && all_negative(row, column)) allowed = join(type_, allowed, Allowed::exact(sign_bit(type_)));
    // An addition that follows takes the place of an accumulator of zeros.
    if (start != 0) return {allowed};
    return {allowed,
            {size, exact ? quantum : 0, static_cast<std::uint32_t>(sizes_.k), Origin::Kind::Sum,
             static_cast<std::uint8_t>(bits_)}};
  }

  // Zeros add up to -0 only if all of them are.
  bool all_negative(std::size_t row, std::size_t column) const {
    for (std::size_t i = 0; i < sizes_.k; ++i) {
      const double b = b_.values[(row / sizes_.m * sizes_.k + i) * sizes_.n + column];
      if (std::signbit(a_.values[row * sizes_.k + i]) == std::signbit(b)) return false;
    }
    return true;
  }

  Sizes sizes_;
  Operand a_;
  Operand b_;
  DType type_;
  int bits_;
  std::vector<double> sums_;
  std::vector<double> magnitudes_;
  std::vector<double> largest_;  // that the magnitudes can be, given the radii
  std::vector<double> row_quanta_;
  std::vector<double> column_quanta_;
};

// Sets the result of a dot whose operand `accumulator`, if it has that many, is added.
void multiply(Frame& frame, const Statement& s, Operand a, Operand b, std::size_t accumulator, int bits) {
  const Type& type = frame.type(s.results[0]);
  const auto count = static_cast<std::size_t>(count_of(type.shape));
  const Sizes sizes(type.shape, std::ssize(a.values) / (count_of(type.shape) / type.shape.back()));
  frame.count_work(count * sizes.k / 8);
  const Operand start =
      s.operands.size() > accumulator ? Operand(type.dtype, *frame.get(s.operands[accumulator]), 0) : Operand(count);
  Tile result = Products(sizes, std::move(a), std::move(b), type.dtype, bits).added_to(start);
  const auto& orders = frame.launch().accuracy->dot_orders;
  if (const auto order = orders.find(&s); order != orders.end()) {
    sum_in_order(order->second, frame.type(s.operands[0]), *frame.get(s.operands[0]), frame.type(s.operands[1]),
                 *frame.get(s.operands[1]),
                 s.operands.size() > accumulator ? frame.get(s.operands[accumulator]).get() : nullptr, result);
  }
  frame.set(s.results[0], std::move(result));
}

Type infer_product(const TypeQuery& s, DType result, std::size_t accumulator) {
  const Shape& a = s.operands[0].shape;
  const Shape& b = s.operands[1].shape;
  require(a.size() == b.size() && (a.size() == 2 || (a.size() == 3 && a[0] == b[0])),
          "takes two matrices, or two batches of them");
  Type type{result, a};
  type.shape.back() = b.back();
  require(s.operands.size() <= accumulator || s.operands[accumulator] == type,
          "its accumulator is not of its result's type");
  return type;
}

// The significant bits of an fp32 operand that a precision keeps in full; 0 for all.
int kept_bits(const Statement& s) {
  const std::string precision = s.attrs.has("input_precision") ? s.attrs.text("input_precision") : "tf32";
  return precision == "ieee" ? 0 : precision.starts_with("tf32") ? 11 : 8;
}

bool has_small_result(const Program& program, const Statement& s) {
  const Shape& shape = program.type(s.results[0]).shape;
  return std::min(shape.back(), shape[shape.size() - 2]) < 16;
}

// The accumulator keeps its layout, and the operands their k_width, if the instruction allows that.
void print_dot_in_gluon(Printer& p, const Statement& s) {
  KernelLayouts& layouts = p.layouts();
  const bool by_fmas = is_dot_of_fmas(p.program(), s);
  const Shape& shape = p.type(s.results[0]).shape;
  Layout total = layouts.of(s.operands[2]);
  if (!(by_fmas ? total.is_blocked : total.is_mma)) total = by_fmas ? Layout() : layouts.chosen({{"mma", 2}}, shape);
  const std::int64_t in_register = 32 / width_of(p.type(s.operands[0]).dtype);
  const std::int64_t asked = std::max(layouts.of(s.operands[0]).k_width, layouts.of(s.operands[1]).k_width);
  const std::int64_t widest = p.type(s.operands[0]).shape.back() / 8;
  const std::int64_t k_width = by_fmas ? 0 : std::clamp(asked, in_register, widest);
  const auto operand = [&](std::size_t side) {
    const std::string layout =
        fmt::format("gl.DotOperandLayout({}, {}, {})", side, layouts.text(total, shape.size()), k_width);
    return p.in_layout(s.operands[side], {layouts.declare(layout)});
  };
  if (!by_fmas) p.import("from triton.experimental.gluon.language.nvidia.ampere import mma_v2");
  const std::string left = operand(0);
  const std::string right = operand(1);
  p.define(s, fmt::format("{}({}, {}, {})", by_fmas ? "gl.dot_fma" : "mma_v2", left, right,
                          p.in_layout(s.operands[2], total)));
  layouts.of(s.results[0]) = total;
}

// dot(a, b[, accumulator]). With "half" it sums in fp16.
constexpr Op kDot{
    .name = "dot",
    .attrs = "half",
    .requests = "input_precision max_num_imprecise_acc",
    .needs = {Need{"dot.bf16x3", attr_says<"input_precision", "bf16x3">},
              Need{"dot.bf16x6", attr_says<"input_precision", "bf16x6">}, Need{"dot.fp64", works_on<F64>},
              Need{"dot.small", has_small_result}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(2, 3);
      const Type& a = s.operands[0];
      const Type& b = s.operands[1];
      const bool fp8 = a.is({E4M3, E5M2}) && b.is({E4M3, E5M2});
      require(fp8 || (a.is(kStandardFloats | DTypeSet{I8}) && b.is({a.dtype})), "takes int8 or floats of one type");
      s.choice("input_precision", "ieee tf32 tf32x3 bf16x3 bf16x6");
      require(a.dtype == F32 || !s.attrs.has("input_precision"), "only fp32 has an input precision");
      require(fp8 || a.dtype == F16 || !s.attrs.flag("half"), "only fp8 and fp16 sum in fp16");
      const DType result = a.dtype == I8 ? I32 : a.dtype == F64 ? F64 : s.attrs.flag("half") ? F16 : F32;
      const Type type = infer_product(s, result, 2);
      const std::int64_t k = a.shape.back();
      require(k == b.shape[b.shape.size() - 2] && k >= (size_of(a.dtype) == 1 ? 32 : 16),
              "its inner sizes must agree, and be at least 16, or 32 for 8-bit types");
      s.within("max_num_imprecise_acc", 0, fp8 ? k : 0);
      return {type};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const DType from = frame.type(s.operands[0]).dtype;
          const DType to = frame.type(s.results[0]).dtype;
          const auto operand = [&](ValueId id) {
            return Operand(frame.type(id).dtype, *frame.get(id), from == F32 ? kept_bits(s) : 0);
          };
          const int bits = std::min(format_of(to).fraction, kFp8.has(from) ? 13 : 64);
          multiply(frame, s, operand(s.operands[0]), operand(s.operands[1]), 2, bits);
        },
    .print =
        [](Printer& p, const Statement& s) {
          if (p.is_gluon()) {
            print_dot_in_gluon(p, s);
            return;
          }
          const DType to = p.type(s.results[0]).dtype;
          // Triton compares an accumulator's type with out_dtype even where that decides nothing else.
          const bool spelled = to == F16 || (to != F32 && s.operands.size() == 3);
          p.define(s, fmt::format("tl.dot({}{}{}{})", p.arguments(s.operands), text_keyword(s, "input_precision"),
                                  number_keyword(s, "max_num_imprecise_acc"),
                                  spelled ? fmt::format(", out_dtype={}", format_of(to).spelling) : ""));
        },
    .is_dot = true,
    .layouts = Layouts::Multiplies,
};

constexpr std::int64_t kGroup = 32;  // elements that share a scale

// A uint8 holds two e2m1 numbers along the inner axis, the first in its low bits.
std::int64_t packing_of(DType type) { return type == U8 ? 2 : 1; }

std::string_view format_name(DType type) {
  return type == U8 ? "e2m1" : type == E4M3 ? "e4m3" : type == E5M2 ? "e5m2" : name_of(type);
}

// One side of a dot_scaled, unpacked and scaled. Where there is no hardware for it, that is done in bf16.
Operand scaled_operand(const Frame& frame, const Statement& s, std::size_t side) {
  constexpr std::array<double, 8> kE2m1{0, 0.5, 1, 1.5, 2, 3, 4, 6};
  const Type& type = frame.type(s.operands[side]);
  const Operand stored(type.dtype, *frame.get(s.operands[side]), 0);
  const Operand scales(U8, *frame.get(s.operands[2 + side]), 0);
  const auto packing = static_cast<std::size_t>(packing_of(type.dtype));
  const auto outer = static_cast<std::size_t>(type.shape[side]);
  const std::size_t k = stored.values.size() * packing / outer;
  const bool scaled = !s.attrs.has("unscaled") || std::cmp_not_equal(s.attrs.number("unscaled"), side);
  // Beside an operand of fp16, Triton scales in fp16.
  const bool is_half = frame.type(s.operands[0]).dtype == F16 || frame.type(s.operands[1]).dtype == F16;
  Operand result(outer * k);
  for (std::size_t line = 0; line < outer; ++line) {
    for (std::size_t i = 0; i < k; ++i) {
      const std::size_t from = side == 0 ? (line * k + i) / packing : i / packing * outer + line;
      const std::size_t scale = (line * k + i) / kGroup;
      double value = stored.values[from];
      if (packing == 2) {
        const unsigned code = static_cast<unsigned>(value) >> (4 * (i % 2));
        value = (code & 8U) != 0 ? -kE2m1.at(code & 7U) : kE2m1.at(code & 7U);
      }
      const int exponent = scaled ? static_cast<int>(scales.values[scale]) - 127 : 0;
      value = std::ldexp(value, exponent);
      const bool known = stored.radii[from] == 0 && scales.radii[scale] == 0 &&
                         std::max(std::ldexp(1, exponent), std::abs(value)) < (is_half ? 65504 : 0x1p100);
      const bool may_flush = value != 0 && (is_half ? std::min(std::ldexp(1, exponent), lowest_bit(value)) < 0x1p-24
                                                    : std::min(std::ldexp(1, exponent), std::abs(value)) <= 0x1p-100);
      const std::size_t to = side == 0 ? line * k + i : i * outer + line;
      result.values[to] = known ? value : 0;
      result.radii[to] = !known ? HUGE_VAL : may_flush ? std::abs(value) + (is_half ? 0x1p-24 : 0x1p-126) : 0;
    }
  }
  return result;
}

// dot_scaled(a, b, a's scales, b's scales[, accumulator]): each 32 elements along the inner axis are
// multiplied by 2^(scale - 127), except on the side, 0 or 1, that "unscaled" names.
constexpr Op kDotScaled{
    .name = "dot_scaled",
    .attrs = "unscaled",
    .requests = "fast_math",
    .needs = {Need{"dot_scaled.fast_math"}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(4, 5);
      const Type type = infer_product(s, F32, 4);
      const std::int64_t k = s.operands[0].shape.back() * packing_of(s.operands[0].dtype);
      require(type.shape.size() == 2 && k == s.operands[1].shape[0] * packing_of(s.operands[1].dtype) && k >= kGroup,
              "takes two matrices whose inner sizes agree, and are at least 32");
      for (std::size_t side = 0; side < 2; ++side) {
        require(s.operands[side].is({U8, E4M3, E5M2, BF16, F16}), "takes fp8, bf16, fp16, or e2m1 packed in uint8");
        require(s.operands[2 + side] == Type{U8, {type.shape[side], k / kGroup}},
                "needs a uint8 scale for each 32 elements");
      }
      s.within("unscaled", 0, 1);
      s.attrs.flag("fast_math");
      return {type};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          multiply(frame, s, scaled_operand(frame, s, 0), scaled_operand(frame, s, 1), 4, format_of(F32).fraction - 1);
        },
    .print =
        [](Printer& p, const Statement& s) {
          const auto side = [&](std::size_t i) {
            const bool unscaled = s.attrs.has("unscaled") && std::cmp_equal(s.attrs.number("unscaled"), i);
            return fmt::format("{}, {}, \"{}\"", p.argument(s.operands[i]),
                               unscaled ? "None" : p.argument(s.operands[2 + i]),
                               format_name(p.type(s.operands[i]).dtype));
          };
          p.define(s, fmt::format("tl.dot_scaled({}, {}{}{})", side(0), side(1),
                                  s.operands.size() > 4 ? ", " + p.argument(s.operands[4]) : "",
                                  flag_keyword(s, "fast_math")));
        },
    .is_dot = true,
};

constexpr std::array kOps{kDot, kDotScaled};

}  // namespace

std::span<const Op> dot_ops() { return kOps; }

}  // namespace tridiff
