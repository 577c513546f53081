// Conversions between element types.
#include "kernel/ops/casts.h"

#include <cmath>

#include "kernel/ops/elementwise.h"
#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

// The operand with the element type that "to" names.
Type converted(const TypeQuery& s) {
  s.expect(1);
  require(!s.operands[0].pointer, "does not take a pointer");
  return {s.attrs.dtype("to"), s.operands[0].shape};
}

void print_to(Printer& p, const Statement& s, std::string_view keywords) {
  const std::string_view to = format_of(p.type(s.results[0]).dtype).spelling;
  p.define(s, fmt::format("{}.to({}{})", p.operand(s.operands[0]), to, keywords));
}

constexpr Elementwise kCastLanes{
    .name = "cast",
    .spelling = {},
    .arity = 1,
    .types = kAllTypes,
    .monotone = true,
    .eval = [](Lane& x) { return convert(x.type, x.bits[0], x.result, x.rounding); },
};

// An "implicit" one is left to Triton where it would convert by itself.
constexpr Op kCast{
    .name = "cast",
    .attrs = "to rounding",
    .requests = "implicit",
    .infer = [](const TypeQuery& s) -> Types {
      const Type result = converted(s);
      if (!is_conversion(s.operands[0].dtype, result.dtype, rounding_of(s.attrs))) {
        throw BadInput("Triton has no such conversion from {} to {}", name_of(s.operands[0].dtype),
                       name_of(result.dtype));
      }
      require(!s.attrs.flag("implicit") || !s.attrs.has("rounding"), "an implicit cast has no choice of rounding");
      return {result};
    },
    .run = run_elementwise<kCastLanes>,
    .print =
        [](Printer& p, const Statement& s) {
          print_to(p, s, rounding_of(s.attrs) == Rounding::TowardZero ? ", fp_downcast_rounding=\"rtz\"" : "");
        },
    .layouts = Layouts::Keeps,
};

constexpr Elementwise kBitcastLanes{
    .name = "bitcast",
    .spelling = {},
    .arity = 1,
    .types = kAllTypes,
    .reads_bits = true,
    .eval = [](Lane& x) { return Allowed::exact(x.bits[0]); },
};

constexpr Op kBitcast{
    .name = "bitcast",
    .attrs = "to",
    .infer = [](const TypeQuery& s) -> Types {
      const Type result = converted(s);
      require(width_of(result.dtype) == width_of(s.operands[0].dtype), "the two types differ in width");
      return {result};
    },
    .run = run_elementwise<kBitcastLanes>,
    .print = [](Printer& p, const Statement& s) { print_to(p, s, ", bitcast=True"); },
    .layouts = Layouts::Keeps,
};

constexpr std::array kOps{kCast, kBitcast};

}  // namespace

Attrs cast_to(DType type) { return {{"to", std::string(name_of(type))}}; }

Rounding rounding_of(const Attrs& attrs) {
  return attrs.has("rounding") ? parse_rounding(attrs.text("rounding")) : Rounding::NearestEven;
}

bool is_conversion(DType from, DType to, Rounding rounding) {
  const bool floats = is_float(from) && is_float(to);
  if (rounding == Rounding::TowardZero) return floats && width_of(to) < width_of(from);
  return from != to && (floats || (!kFp8.has(from) && !kFp8.has(to)));
}

Allowed convert(DType from, Bits bits, DType to, Rounding rounding) {
  if (!is_float(from)) {
    const Int value = to_int(from, bits);
    if (to == DType::I1) return Allowed::exact(value != 0 ? 1 : 0);
    return Allowed::exact(is_float(to) ? encode_int(to, value) : wrap(to, value));
  }
  if (format_of(from).encoding == Encoding::Finite && is_nan(from, bits)) return Allowed::any();
  const double value = decode(from, bits);
  if (is_float(to)) return Allowed::computed(to, encode(to, value, rounding));
  if (to == DType::I1) return Allowed::exact(value != 0 ? 1 : 0);
  if (!(std::abs(value) < 0x1p64)) return Allowed::any();
  const Int whole = value < 0 ? -Int{static_cast<Bits>(-value)} : Int{static_cast<Bits>(value)};
  return fits(to, whole) ? Allowed::exact(wrap(to, whole)) : Allowed::any();
}

std::span<const Op> cast_ops() { return kOps; }

}  // namespace tridiff
