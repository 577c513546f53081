// Comparisons and selection.
#include <functional>

#include "kernel/ops/elementwise.h"
#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

// Ranges that share no number compare as any two of their patterns do.
template <bool kIfEqual>
Allowed equality_of_ranges(Lane& x, const std::array<Allowed, 3>& operands) {
  const Allowed& a = operands[0];
  const Allowed& b = operands[1];
  if (format_of(x.type).encoding == Encoding::Finite) return Allowed::any();
  const bool apart = a.kind == Allowed::Kind::Nan || b.kind == Allowed::Kind::Nan || is_nan(x.type, a.lo) ||
                     is_nan(x.type, b.lo) || decode(x.type, a.lo) > decode(x.type, b.hi) ||
                     decode(x.type, b.lo) > decode(x.type, a.hi);
  return apart ? Allowed::exact(kIfEqual ? 0 : 1) : Allowed{0, 1, Allowed::Kind::Pair};
}

// As in IEEE 754: the zeros are equal, and only != holds for a NaN.
template <typename Relation>
constexpr Elementwise comparison(std::string_view name, std::string_view spelling, bool ordering) {
  return {
      .name = name,
      .spelling = spelling,
      .types = ordering ? kIntegers | kFloats : kAllTypes,
      .index_types = {DType::I32, DType::I1},
      .literals = Literals::Natural,
      .gives_bool = true,
      .monotone = ordering,
      .eval =
          [](auto& x) {
            if constexpr (requires { x.real(0); }) {
              if (format_of(x.type).encoding == Encoding::Finite &&
                  (is_nan(x.type, x.bits[0]) || is_nan(x.type, x.bits[1]))) {
                return Allowed::any();
              }
              if (is_float(x.type)) return x.wrapped(Relation()(x.real(0), x.real(1)));
            }
            return x.wrapped(Relation()(x.integer(0), x.integer(1)));
          },
      .over_ranges = ordering ? nullptr : equality_of_ranges<Relation()(0, 0)>,
  };
}

constexpr Elementwise kLess = comparison<std::less<>>("lt", "{0} < {1}", true);
constexpr Elementwise kLessEqual = comparison<std::less_equal<>>("le", "{0} <= {1}", true);
constexpr Elementwise kGreater = comparison<std::greater<>>("gt", "{0} > {1}", true);
constexpr Elementwise kGreaterEqual = comparison<std::greater_equal<>>("ge", "{0} >= {1}", true);
constexpr Elementwise kEqual = comparison<std::equal_to<>>("eq", "{0} == {1}", false);
constexpr Elementwise kNotEqual = comparison<std::not_equal_to<>>("ne", "{0} != {1}", false);

// The compiler may still merge either of them with an addition that follows.
Element either_of(DType type, const Element& a, const Element& b) {
  using enum Origin::Kind;
  const Allowed both = join(type, a.allowed, b.allowed);
  if (a.origin.kind != Sum && b.origin.kind != Sum)
    return {both, {.kind = a.origin.kind == None && b.origin.kind == None ? None : UnknownProduct}};
  if (a.origin.kind != None && b.origin.kind != None) return {Allowed::any()};
  return {both, a.origin.kind == None ? b.origin : a.origin};
}

// where(condition, a, b). The element that is not chosen may be undefined.
constexpr Op kWhere{
    .name = "where",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(3);
      const Type& a = s.operands[1];
      const Type& b = s.operands[2];
      require(s.operands[0].is(kBool), "its condition is not an int1");
      require(a.with_shape({}) == b.with_shape({}), "its choices differ in type");
      return {a.with_shape(common_shape(s.operands[0].shape, common_shape(a.shape, b.shape)))};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Type& type = frame.type(s.results[0]);
          const TileRef condition = frame.get(s.operands[0], type.shape);
          const TileRef a = frame.get(s.operands[1], type.shape);
          const TileRef b = frame.get(s.operands[2], type.shape);
          if (condition->is_plain() && a->is_plain() && b->is_plain()) {
            std::vector<Bits> chosen = b->bits();
            for (std::size_t i = 0; i < chosen.size(); ++i)
              chosen[i] ^= (chosen[i] ^ a->bits()[i]) & -(condition->bits()[i] & 1);
            frame.set(s.results[0], Tile(std::move(chosen)));
            return;
          }
          Tile result(a->size());
          for (std::size_t i = 0; i < result.size(); ++i) {
            if (condition->is_exact(i)) {
              result.set(i, (condition->bits()[i] != 0 ? a : b)->at(i));
              continue;
            }
            const bool either = !condition->allowed(i).is_unknown() && !type.pointer;
            result.set(i, either ? either_of(type.dtype, a->at(i), b->at(i)) : Element{Allowed::any()});
          }
          frame.set(s.results[0], std::move(result));
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string choices = p.fill("{0}, {1}", {s.operands[1], s.operands[2]}, Literals::Weak);
          p.define(s, fmt::format("tl.where({}, {})", p.argument(s.operands[0]), choices));
        },
    .layouts = Layouts::Keeps,
};

constexpr std::array kOps{declare<kLess>(),
                          declare<kLessEqual>(),
                          declare<kGreater>(),
                          declare<kGreaterEqual>(),
                          declare<kEqual>(),
                          declare<kNotEqual>(),
                          kWhere};

}  // namespace

std::span<const Op> compare_ops() { return kOps; }

}  // namespace tridiff
