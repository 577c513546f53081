#include "kernel/ops/unprinted.h"

#include <utility>

#include "kernel/ops/lines.h"

namespace tridiff {
namespace {

Bits byte_address(const Type& type, Bits bits) {
  return type.pointer ? static_cast<Bits>(Address::of(bits).index * size_of(type.dtype)) : bits;
}

void map_exact(Frame& frame, const Statement& s, const auto& map) {
  const TileRef from = frame.get(s.operands[0]);
  Tile result(from->size());
  for (std::size_t i = 0; i < result.size(); ++i)
    result.set(i, {from->is_exact(i) ? map(from->bits()[i]) : Allowed::any()});
  frame.set(s.results[0], std::move(result));
}

// The first operand, with `value` wherever the last may be zero.
void replace_at_zeros(Frame& frame, const Statement& s, const Allowed& value) {
  Tile result = *frame.get(s.operands[0]);
  const TileRef divisors = frame.get(s.operands.back(), frame.type(s.results[0]).shape);
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (!divisors->is_exact(i) || divisors->bits()[i] == 0) result.set(i, {value});
  }
  frame.set(s.results[0], std::move(result));
}

}  // namespace

Allowed PointerOrigin::pointer(Bits address) const {
  const auto size = static_cast<Bits>(size_of(type));
  if (address % size != 0 || address >= Address::kReach) return Allowed::any();
  const std::size_t buffer = param * kTypes + static_cast<std::size_t>(type);
  return Allowed::exact(Address{buffer, static_cast<std::int64_t>(address / size)}.pointer());
}

constexpr Op kRetype{
    .name = "retype",
    .attrs = "to",
    .infer = [](const TypeQuery& s) -> Types { return {{s.attrs.dtype("to"), s.operands[0].shape, true}}; },
    .run =
        [](Frame& frame, const Statement& s) {
          const Type& from = frame.type(s.operands[0]);
          const DType to = frame.type(s.results[0]).dtype;
          map_exact(frame, s, [&](Bits bits) {
            const std::size_t param =
                from.pointer ? PointerOrigin::of(Address::of(bits).buffer).param : PointerOrigin::kNoParam;
            return PointerOrigin{param, to}.pointer(byte_address(from, bits));
          });
        },
};

constexpr Op kAddressOf{
    .name = "address_of",
    .infer = [](const TypeQuery& s) -> Types { return {{DType::I64, s.operands[0].shape}}; },
    .run =
        [](Frame& frame, const Statement& s) {
          map_exact(frame, s, [&](Bits bits) { return Allowed::exact(byte_address(frame.type(s.operands[0]), bits)); });
        },
};

constexpr Op kPack{
    .name = "pack",
    .infer = kAddressOf.infer,
    .run = [](Frame& frame, const Statement& s) { map_exact(frame, s, Allowed::exact); },
};

constexpr Op kUnpack{
    .name = "unpack",
    .attrs = "to buffers",
    .infer = kRetype.infer,
    .run =
        [](Frame& frame, const Statement& s) {
          const std::int64_t buffers = s.attrs.number("buffers");
          map_exact(frame, s, [&](Bits bits) {
            return std::cmp_less(Address::of(bits).buffer, buffers) ? Allowed::exact(bits) : Allowed::any();
          });
        },
};

constexpr Op kClaim{
    .name = "claim",
    .attrs = "multiple_of max_contiguous max_constancy",
    .infer = [](const TypeQuery& s) -> Types {
      const Type& type = s.operands[0];
      require(type.pointer || type.is(kIntegers), "takes integers or pointers");
      for (const auto& [name, sizes] : s.attrs.items) {
        check_shape(s.attrs.list(name));
        require(s.attrs.list(name).size() == std::max<std::size_t>(type.shape.size(), 1), "does not fit its operand");
      }
      return {type};
    },
    .run = [](Frame& frame, const Statement& s) { frame.set(s.results[0], frame.get(s.operands[0])); },
};

constexpr Op kDivisor{
    .name = "divisor",
    .infer = [](const TypeQuery& s) -> Types { return {s.operands[0]}; },
    .run = [](Frame& frame, const Statement& s) { replace_at_zeros(frame, s, Allowed::exact(1)); },
};

constexpr Op kQuotient{
    .name = "quotient",
    .infer = [](const TypeQuery& s) -> Types { return {s.operands[0]}; },
    .run = [](Frame& frame, const Statement& s) { replace_at_zeros(frame, s, Allowed::any()); },
};

constexpr Op kOpaque{
    .name = "opaque",
    .attrs = "why text constraints pack",
    .run =
        [](Frame& frame, const Statement& s) {
          for (const ValueId id : s.results) {
            Tile result(static_cast<std::size_t>(count_of(frame.type(id).shape)));
            for (std::size_t i = 0; i < result.size(); ++i) result.set(i, {Allowed::any()});
            frame.set(id, std::move(result));
          }
        },
};

bool claim_holds(const Frame& frame, const Statement& claim) {
  const Type& type = frame.type(claim.operands[0]);
  const TileRef tile = frame.get(claim.operands[0]);
  if (!tile->is_plain()) return true;
  const Shape shape = type.is_scalar() ? Shape{1} : type.shape;
  const auto value = [&](std::size_t i) {
    return type.pointer ? Int{Address::of(tile->bits()[i]).index} : to_int(type.dtype, tile->bits()[i]);
  };
  const Shape strides = strides_of(shape);
  const auto counts_up = [&](std::size_t axis) {
    return shape[axis] > 1 && value(static_cast<std::size_t>(strides[axis])) == value(0) + 1;
  };
  bool has_runs = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) has_runs |= counts_up(axis);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto hint = [&](std::string_view name) {
      return static_cast<std::size_t>(claim.attrs.has(name) ? claim.attrs.list(name)[axis] : 1);
    };
    const Int multiple = has_runs && !counts_up(axis) ? 1 : Int{hint("multiple_of")};
    const std::size_t contiguous = hint("max_contiguous");
    const std::size_t constant = hint("max_constancy");
    const Lines lines(shape, axis);
    for (std::size_t n = 0; n < tile->size(); ++n) {
      const std::size_t i = n % lines.length;
      const Int here = value(lines.at(n / lines.length, i));
      const Int step = i == 0 ? 0 : here - value(lines.at(n / lines.length, i - 1));
      const bool starts = contiguous > 1 ? i % contiguous == 0 : step != 1;
      if ((starts && here * (type.pointer ? size_of(type.dtype) : 1) % multiple != 0) ||
          (i % contiguous != 0 && step != 1) || (i % constant != 0 && step != 0))
        return false;
    }
  }
  return true;
}

}  // namespace tridiff
