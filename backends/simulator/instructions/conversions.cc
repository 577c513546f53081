// cvt, between any two types, and cvta, between address spaces.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "backends/simulator/instructions/lanewise.h"
#include "backends/simulator/instructions/lists.h"
#include "kernel/numbers/number.h"

namespace tridiff::ptx {
namespace {

Int least_of(const Type& type) { return type.is_signed() ? -(Int{1} << (type.bits() - 1)) : 0; }
Int largest_of(const Type& type) { return (Int{1} << (type.bits() - (type.is_signed() ? 1 : 0))) - 1; }

Int integer_of(const Type& type, Bits bits) {
  const Word unused = 64 - type.bits();
  return type.is_signed() ? Int{static_cast<std::int64_t>(bits << unused) >> unused} : Int{bits << unused >> unused};
}

// A result is extended to the size of its register.
Action between_integers(Decoder& d, const Type& to, const Type& from) {
  const bool saturates = d.take("sat");
  const Register result = d.result(to.bits());
  const Register source = d.source(from.bits());
  const Type& kept = to.bits() <= from.bits() ? to : from;
  if (saturates || (kept.is_signed() && !to.is_signed() && to.bits() < 32 * result.rows)) {
    return [=, &to, &from](Warp& warp) {
      for (const Word lane : EachLane(warp.active)) {
        Int value = integer_of(from, warp.bits(source, lane));
        if (saturates) value = std::clamp(value, least_of(to), largest_of(to));
        warp.set(result, lane, static_cast<Bits>(integer_of(to, static_cast<Bits>(value))));
      }
    };
  }
  if (kept.bits() >= 32 * result.rows) return [=](Warp& warp) { warp.write(result, warp.rows(source)); };
  // The high row is ignored if the result has none.
  const Compute extend =
      loop_of<Word, Word, Word>([](Word a, Word mask, Word sign) { return Bits{(a & mask) ^ sign} - sign; });
  const Bits mask = (Bits{1} << kept.bits()) - 1;
  return lanewise(extend, result, {source, d.constant(mask), d.constant(kept.is_signed() ? mask / 2 + 1 : 0)});
}

Action to_float(Decoder& d, const Type& to, const Type& from, const Narrowing& how) {
  d.require(to.count == 1);
  const Register result = d.result(to.bits());
  const Register source = d.source(from.bits());
  return [=, &to, &from](Warp& warp) {
    Lanes<double> values;
    for (Word lane = 0; lane < kLanes; ++lane) {
      const Int value = integer_of(from, warp.bits(source, lane));
      if (from.bits() < 64) {
        values[lane] = static_cast<double>(static_cast<std::int64_t>(value));
        continue;
      }
      const auto nearest = static_cast<double>(value);
      const auto error = static_cast<double>(value - static_cast<Int>(nearest));
      const bool goes_up = how.round == Round::Up || (how.round == Round::TowardZero && value < 0);
      const bool is_wrong = how.round != Round::NearestEven && (goes_up ? error > 0 : error < 0);
      values[lane] = to.bits() < 64 ? round_to_odd(nearest, error)
                     : is_wrong     ? std::nextafter(nearest, goes_up ? HUGE_VAL : -HUGE_VAL)
                                    : nearest;
    }
    Rows rows{};
    narrow(to, values, how, rows.data(), 0);
    warp.write(result, rows.data());
  };
}

void round_to_integers(Lanes<double>& values, Round round) {
  for (double& value : values) {
    value = round == Round::NearestEven  ? std::nearbyint(value)
            : round == Round::TowardZero ? std::trunc(value)
            : round == Round::Down       ? std::floor(value)
                                         : std::ceil(value);
  }
}

Action to_integer(Decoder& d, const Type& to, const Type& from, Round round, bool flushes) {
  d.require(from.count == 1);
  const Register result = d.result(to.bits());
  const Register source = d.source(from.bits());
  const Bits of_nan = from.bits() == 64 || to.bits() == 64 ? Bits{1} << (to.bits() - 1) : 0;
  return [=, &to, &from](Warp& warp) {
    Lanes<double> values = widen(from, warp.rows(source), 0, flushes);
    round_to_integers(values, round);
    for (const Word lane : EachLane(warp.active)) {
      const double value = values[lane];
      const Int whole = std::isnan(value)          ? integer_of(to, of_nan)
                        : std::abs(value) < 0x1p63 ? Int{static_cast<std::int64_t>(value)}
                                                   : static_cast<Int>(std::clamp(value, -0x1p64, 0x1p64));
      warp.set(result, lane, static_cast<Bits>(std::clamp(whole, least_of(to), largest_of(to))));
    }
  };
}

Action between_floats(Decoder& d, const Type& to, const Type& from, Narrowing how, int integer_rounding) {
  const Register result = d.result(to.bits());
  // Two operands fill a packed result from the top.
  const Register high = d.source(from.bits());
  const Register low = to.count > from.count ? d.source(from.bits()) : high;
  d.require(to.count >= from.count && (to.count == 1 || to.element_bits < 32));
  const bool flushes = how.flushes && from.name == "f32";
  how.flushes &= to.name == "f32";
  if (to.name == "f32" && from.name == "bf16" && !how.flushes && !how.saturates)
    return lanewise(loop_of<Word>([](Word a) { return a << 16; }), {result.row}, {high});
  how.keeps_nans = to.name == "f32" && from.name == "f64" && !how.saturates;
  return [=, &to, &from](Warp& warp) {
    Rows rows{};
    for (Word element = 0; element < to.count; ++element) {
      Lanes<double> values = widen(from, warp.rows(element == 0 ? low : high), element % from.count, flushes);
      if (integer_rounding >= 0) round_to_integers(values, static_cast<Round>(integer_rounding));
      narrow(to, values, how, rows.data(), element);
    }
    warp.write(result, rows.data());
  };
}

Action convert(Decoder& d) {
  const Type& to = d.type();
  const Type& from = d.type();
  for (const Type* const type : {&to, &from})
    d.require(type->is_float() || (type->count == 1 && (type->is_signed() || type->kind == Type::Kind::Unsigned)));
  if (!to.is_float() && !from.is_float()) return between_integers(d, to, from);
  const int integer_rounding = from.is_float() ? d.choose("rni rzi rmi rpi") : -1;
  const Narrowing how{.round = static_cast<Round>(std::max(0, d.choose("rn rz rm rp rna"))),
                      .stays_finite = d.take("satfinite"),
                      .flushes = d.take("ftz"),
                      .saturates = d.take("sat"),
                      .rectifies = d.take("relu")};
  if (!from.is_float()) return to_float(d, to, from, how);
  if (to.is_float()) return between_floats(d, to, from, how, integer_rounding);
  d.require(integer_rounding >= 0);
  return to_integer(d, to, from, static_cast<Round>(integer_rounding), how.flushes);
}

Action convert_address(Decoder& d) {
  const bool from_generic = d.take("to");
  const Space space = d.space();
  d.type("u64");
  d.require(space != Space::Generic);
  const Register result = d.result(64);
  const Register source = d.source(64);
  if (space == Space::Global) return [=](Warp& warp) { warp.write(result, warp.rows(source)); };
  const Bits window = space == Space::Local ? kLocalWindow : space == Space::Param ? kParamWindow : kSharedWindow;
  return lanewise(loop_of<Word, Word>([](Word low, Word high) { return Bits{high} << 32 | low; }), result,
                  {source, d.constant(from_generic ? 0 : window >> 32)});
}

// The same place in the shared memory of another block of the cluster.
Action map_address(Decoder& d) {
  d.take("shared::cluster");
  constexpr auto kMap = []<typename T>(T address, Word rank) {
    return (address & ~(T{0xFF} << kRankShift)) | rank << kRankShift;
  };
  return d.type("u32 u64").bits() == 64 ? lanewise<Bits, Word>(d, kMap) : lanewise<Word, Word>(d, kMap);
}

constexpr std::array kDefinitions{Definition{"cvt", convert}, Definition{"cvta", convert_address},
                                  Definition{"mapa", map_address}};

}  // namespace

Definitions conversion_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
