// Ops that rank or count the elements of a line.
#include <algorithm>

#include "kernel/model/frame.h"
#include "kernel/ops/lines.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"
#include "kernel/printing/source.h"

namespace tridiff {
namespace {

constexpr DTypeSet kOrdered = kIntegers | kStandardFloats;

// Equal for the two zeros.
Int key_of(DType type, Bits bits) {
  if (!is_float(type)) return to_int(type, bits);
  return (bits & sign_bit(type)) != 0 ? -Int{magnitude(type, bits)} : Int{bits};
}

// A line's patterns, or none if it has a NaN or an element that is not exact: nothing says where those go.
std::vector<Bits> ordered_line(DType type, const Tile& tile, const Lines& lines, std::size_t line) {
  std::vector<Bits> bits;
  for (std::size_t i = 0; i < lines.length; ++i) {
    const std::size_t at = lines.at(line, i);
    if (!tile.is_exact(at) || is_nan(type, tile.bits()[at])) return {};
    bits.push_back(tile.bits()[at]);
  }
  return bits;
}

// The index of the first extreme element.
template <bool kLargest>
constexpr Op arg_extreme(std::string_view name) {
  return {
      .name = name,
      .family = Family::Reduction,
      .attrs = "axis keep_dims",
      .infer = [](const TypeQuery& s) -> Types {
        s.expect(1);
        require(s.operands[0].is(kOrdered), "takes integers or floats of 16 bits or more");
        return {{DType::I32, reduced_shape(s)}};
      },
      .run =
          [](Frame& frame, const Statement& s) {
            const Type& type = frame.type(s.operands[0]);
            const Lines lines(type.shape, s.attrs);
            const TileRef input = frame.get(s.operands[0]);
            frame.count_work(input->size());
            Tile result(lines.count);
            for (std::size_t line = 0; line < lines.count; ++line) {
              const std::vector<Bits> bits = ordered_line(type.dtype, *input, lines, line);
              const auto best = std::ranges::min_element(
                  bits, {}, [&](Bits x) { return (kLargest ? -1 : 1) * key_of(type.dtype, x); });
              result.set(line,
                         {bits.empty() ? Allowed::any() : Allowed::exact(static_cast<Bits>(best - bits.begin()))});
            }
            frame.set(s.results[0], std::move(result));
          },
      .print =
          [](Printer& p, const Statement& s) {
            p.define(s, fmt::format("tl.{}({}, {}{})", s.op->name, p.argument(s.operands[0]), s.attrs.number("axis"),
                                    flag_keyword(s, "keep_dims")));
          },
      .may_trap = true,
      .types = kOrdered,
  };
}

// It rises and then falls, or the other way round.
bool is_bitonic(DType type, const std::vector<Bits>& bits) {
  const auto key = [&](Bits x) { return key_of(type, x); };
  const auto turns_once = [&](auto first, auto then) {
    return std::ranges::is_sorted(std::ranges::is_sorted_until(bits, first, key) - 1, bits.end(), then, key);
  };
  return turns_once(std::less(), std::greater()) || turns_once(std::greater(), std::less());
}

// Sorts along the last axis, and keeps as many as the result has room for.
void run_sort(Frame& frame, const Statement& s) {
  const Type& type = frame.type(s.operands[0]);
  const Lines lines(type.shape, type.shape.size() - 1);
  const auto kept = static_cast<std::size_t>(frame.type(s.results[0]).shape.back());
  const int sign = (s.attrs.has("k") && !s.attrs.flag("smallest")) || s.attrs.flag("descending") ? -1 : 1;
  const TileRef input = frame.get(s.operands[0]);
  frame.count_work(8 * input->size());
  Tile result(lines.count * kept);
  for (std::size_t line = 0; line < lines.count; ++line) {
    std::vector<Bits> bits = ordered_line(type.dtype, *input, lines, line);
    if (!bits.empty() && is_op<"bitonic_merge">(s.op) && !is_bitonic(type.dtype, bits)) bits.clear();
    std::ranges::sort(bits, {}, [&](Bits x) { return sign * key_of(type.dtype, x); });
    const bool both_zeros =
        is_float(type.dtype) && std::ranges::count(bits, 0) != 0 && std::ranges::count(bits, sign_bit(type.dtype)) != 0;
    for (std::size_t i = 0; i < kept; ++i) {
      Allowed allowed = bits.empty() ? Allowed::any() : Allowed::exact(bits[i]);
      if (both_zeros && key_of(type.dtype, bits[i]) == 0) allowed = Allowed::range(sign_bit(type.dtype), 0);
      result.set(line * kept + i, {allowed});
    }
  }
  frame.set(s.results[0], std::move(result));
}

Types infer_sort(const TypeQuery& s) {
  s.expect(1);
  Type type = s.operands[0];
  require(type.is(kOrdered) && !type.is_scalar(), "takes a tile of integers, or of floats of 16 bits or more");
  s.attrs.flag("descending");
  s.within("k", 1, type.shape.back());
  if (s.attrs.has("k")) type.shape.back() = s.attrs.number("k");
  return {type};
}

void print_sort(Printer& p, const Statement& s) {
  p.define(s, fmt::format("tl.{}({}{})", s.op->name, p.argument(s.operands[0]), flag_keyword(s, "descending")));
}

constexpr Op kSort{.name = "sort",
                   .family = Family::Sort,
                   .attrs = "descending",
                   .infer = infer_sort,
                   .run = run_sort,
                   .print = print_sort};

// Undefined for a line that is not bitonic.
constexpr Op kBitonicMerge{.name = "bitonic_merge",
                           .family = Family::Sort,
                           .attrs = "descending",
                           .needs = {Need{"bitonic_merge"}},
                           .infer = infer_sort,
                           .run = run_sort,
                           .print = print_sort};

// The k largest, from the largest on, or else the k smallest.
constexpr Op kTopK{
    .name = "topk",
    .family = Family::Sort,
    .attrs = "k smallest",
    .needs = {Need{"topk"}, Need{"topk.descending", has_attr<"smallest">}},
    .infer =
        [](const TypeQuery& s) {
          s.attrs.number("k");
          s.attrs.flag("smallest");
          return infer_sort(s);
        },
    .run = run_sort,
    .print =
        [](Printer& p, const Statement& s) {
          // It goes through tl.max, which widens narrow types.
          p.define(s, fmt::format("tl.topk({}, {}{}){}", p.argument(s.operands[0]), s.attrs.number("k"),
                                  s.attrs.flag("smallest") ? ", descending=False" : "",
                                  narrowing(p.type(s.operands[0]).dtype)));
        },
};

bool has_mask(const Program& /*program*/, const Statement& s) { return s.operands.size() == 2; }

bool has_other_than_32_bits(const Program& program, const Statement& s) {
  return width_of(program.type(s.operands[0]).dtype) != 32;
}

// histogram(values[, mask]). Nothing says what becomes of a value that has no bin.
constexpr Op kHistogram{
    .name = "histogram",
    .attrs = "shape",
    .needs = {Need{"histogram.mask", has_mask}, Need{"histogram.any_width", has_other_than_32_bits}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1, 2);
      const Type& values = s.operands[0];
      require(values.is(kIntegers) && values.shape.size() == 1 && s.attrs.list("shape").size() == 1,
              "counts a line of integers into a line of bins");
      require(s.operands.size() == 1 || s.operands[1] == Type{DType::I1, values.shape},
              "its mask is not an int1 of its values' shape");
      return {{DType::I32, s.attrs.list("shape")}};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const DType dtype = frame.type(s.operands[0]).dtype;
          const TileRef values = frame.get(s.operands[0]);
          const TileRef mask = s.operands.size() > 1 ? frame.get(s.operands[1]) : nullptr;
          frame.count_work(values->size());
          std::vector<Bits> counts(static_cast<std::size_t>(s.attrs.list("shape")[0]));
          for (std::size_t i = 0; i < values->size(); ++i) {
            if (mask && mask->allowed(i) == Allowed::exact(0)) continue;
            const Int value = to_int(dtype, values->bits()[i]);
            if ((mask && !mask->is_exact(i)) || !values->is_exact(i) || value < 0 || value >= std::ssize(counts))
              throw UndefinedBehaviour("a histogram has no bin for one of its values");
            ++counts[static_cast<std::size_t>(value)];
          }
          frame.set(s.results[0], Tile(std::move(counts)));
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string arguments = fmt::format("{}, {}{}", p.argument(s.operands[0]), s.attrs.list("shape")[0],
                                                    s.operands.size() > 1 ? ", mask=" + p.argument(s.operands[1]) : "");
          p.define(s, p.new_tile("histogram", arguments, s));
        },
    .layouts = Layouts::Makes,
};

constexpr std::array kOps{
    arg_extreme<false>("argmin"), arg_extreme<true>("argmax"), kSort, kBitonicMerge, kTopK, kHistogram};

}  // namespace

std::span<const Op> order_ops() { return kOps; }

}  // namespace tridiff
