// Integer arithmetic.
#include <algorithm>
#include <limits>

#include "backends/simulator/instructions/lanewise.h"
#include "backends/simulator/instructions/lists.h"
#include "kernel/numbers/number.h"

namespace tridiff::ptx {
namespace {

__extension__ using UnsignedInt = unsigned __int128;

// Holds the product of two Ts.
template <typename T>
using Doubled =
    std::conditional_t<std::is_signed_v<T>,
                       std::conditional_t<sizeof(T) == 8, Int, std::conditional_t<sizeof(T) == 4, std::int64_t, int>>,
                       std::conditional_t<sizeof(T) == 8, UnsignedInt, std::conditional_t<sizeof(T) == 4, Bits, Word>>>;

template <typename T>
constexpr std::make_unsigned_t<T> high_half(T a, T b) {
  return static_cast<std::make_unsigned_t<T>>((Doubled<T>{a} * b) >> (8 * sizeof(T)));
}

constexpr std::int32_t saturated(std::int64_t value) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX));
}

// On both halves of a .s16x2 or .u16x2.
template <typename Function>
Action packed(Decoder& d, const Type& type, Function) {
  const auto make = [&]<typename T>(T) {
    return lanewise<Word, Word>(d, [](Word a, Word b) {
      const auto half = [&](int at) {
        return static_cast<Word>(Function{}(static_cast<T>(a >> at), static_cast<T>(b >> at))) & 0xFFFF;
      };
      return half(16) << 16 | half(0);
    });
  };
  return type.is_signed() ? make(std::int16_t{}) : make(std::uint16_t{});
}

enum class Term : std::uint8_t { Plain, Negated, LowProduct, HighProduct };

// The forms of add, sub and mad that take or leave a carry. For a subtraction it is the borrow.
Action with_carry(Decoder& d, Term term, bool takes_carry) {
  const bool leaves_carry = d.take("cc");
  const Type& type = d.type("u32 s32 u64 s64");
  const Word bits = type.bits();
  const Register result = d.result(bits);
  const Register a = d.source(bits);
  const Register b = d.source(bits);
  const Register c = term >= Term::LowProduct ? d.source(bits) : b;
  const Register carry = d.layout().hidden("carry");
  return [=, is_signed = type.is_signed()](Warp& warp) {
    const Bits mask = ~Bits{0} >> (64 - bits);
    const auto extended = [&](Bits x) { return is_signed && x > mask / 2 ? Int{x} - mask - 1 : Int{x}; };
    for (const Word lane : EachLane(warp.active)) {
      UnsignedInt sum = warp.bits(a, lane);
      if (term >= Term::LowProduct) {
        sum = static_cast<UnsignedInt>(extended(warp.bits(a, lane))) *
              static_cast<UnsignedInt>(extended(warp.bits(b, lane)));
        sum = (term == Term::HighProduct ? sum >> bits : sum) & mask;
      }
      const UnsignedInt other = UnsignedInt{warp.bits(c, lane)} + (takes_carry && warp.get<bool>(carry, lane) ? 1 : 0);
      sum = term == Term::Negated ? sum - other : sum + other;
      warp.set(result, lane, static_cast<Bits>(sum));
      if (leaves_carry) warp.set(carry, lane, static_cast<Bits>(sum >> bits));
    }
  };
}

Term product_half(Decoder& d) {
  const int half = d.choose("lo hi");
  d.require(half >= 0);
  return half == 0 ? Term::LowProduct : Term::HighProduct;
}

template <Term Second>
Action add(Decoder& d) {
  if (d.has("cc")) return with_carry(d, Second, false);
  constexpr auto kOp = [](auto a, auto b) { return Second == Term::Negated ? a - b : a + b; };
  if (d.take("sat")) {
    d.type("s32");
    return lanewise<int, int>(d, [](std::int64_t a, int b) { return saturated(decltype(kOp){}(a, b)); });
  }
  const Type& type = d.type("s16 s32 s64 u16 u32 u64 s16x2 u16x2");
  return type.count == 2 ? packed(d, type, kOp) : wrapping<2>(d, type, kOp);
}

// mul, or mad if there is an addend.
template <bool HasAddend>
Action multiply(Decoder& d) {
  if (HasAddend && d.has("cc")) return with_carry(d, product_half(d), false);
  const int part = d.choose("lo hi wide");
  const Type& type = d.type(kIntegerTypes);
  d.require(part >= 0 && (part != 2 || type.bits() != 64));
  const auto make = [&]<typename T, typename Sum, typename Product>(T, Sum, Product) {
    if constexpr (HasAddend) {
      return lanewise<T, T, Sum>(
          d, [](T a, T b, Sum c) { return static_cast<Sum>(static_cast<Sum>(Product{}(a, b)) + c); });
    } else {
      return lanewise<T, T>(d, [](T a, T b) { return static_cast<Sum>(Product{}(a, b)); });
    }
  };
  if (part == 0)
    return type.bits() == 64 ? make(Bits{}, Bits{}, std::multiplies{}) : make(Word{}, Word{}, std::multiplies{});
  return by_type(type, [&]<typename T>(T zero) {
    if constexpr (sizeof(T) < 8) {
      if (part == 2) return make(zero, std::make_unsigned_t<Doubled<T>>{}, [](T a, T b) { return Doubled<T>{a} * b; });
    }
    return make(zero, std::make_unsigned_t<T>{}, [](T a, T b) { return high_half(a, b); });
  });
}

// PTX leaves a division by zero open. The hardware gives all ones.
template <bool WantsRemainder>
Action divide(Decoder& d) {
  return by_type(d.type(kIntegerTypes), [&]<typename T>(T) {
    return lanewise<T, T>(d, [](T a, T b) {
      if (b == 0) return static_cast<T>(-1);
      if (std::is_signed_v<T> && b == static_cast<T>(-1))
        return static_cast<T>(WantsRemainder ? 0 : 0 - static_cast<Bits>(a));
      return static_cast<T>(WantsRemainder ? a % b : a / b);
    });
  });
}

template <bool IsMax>
Action extreme(Decoder& d) {
  constexpr auto kOp = [](auto a, auto b) { return (a < b) == IsMax ? b : a; };
  constexpr auto kRectified = [](int a, int b) { return std::max(decltype(kOp){}(a, b), 0); };
  if (d.take("relu")) {
    const Type& type = d.type("s32 s16x2");
    return type.count == 2 ? packed(d, type, kRectified) : lanewise<int, int>(d, kRectified);
  }
  const Type& type = d.type("s16 s32 s64 u16 u32 u64 s16x2 u16x2");
  if (type.count == 2) return packed(d, type, kOp);
  return by_type(type, [&]<typename T>(T) { return lanewise<T, T>(d, kOp); });
}

Action absolute(Decoder& d) {
  return by_type(d.type("s16 s32 s64"), [&]<typename T>(T) {
    using Signed = std::make_signed_t<T>;
    return lanewise<Signed>(
        d, [](Signed a) { return static_cast<T>(a < 0 ? 0 - static_cast<Bits>(a) : static_cast<Bits>(a)); });
  });
}

// Four products of bytes, and an addend.
Action dp4a(Decoder& d) {
  const Word a_sign = d.type("s32 u32").is_signed() ? 0x80 : 0;
  const Word b_sign = d.type("s32 u32").is_signed() ? 0x80 : 0;
  const Compute compute = loop_of<Word, Word, Word, Word>([](Word a, Word b, Word sum, Word signs) {
    const auto byte = [](Word bits, Word sign) { return ((bits & 0xFF) ^ sign) - sign; };
    for (int at = 0; at < 32; at += 8) sum += byte(a >> at, signs >> 8) * byte(b >> at, signs & 0xFF);
    return sum;
  });
  const Register result = d.result(32);
  return lanewise(compute, result, {d.source(32), d.source(32), d.source(32), d.constant(a_sign << 8 | b_sign)});
}

constexpr auto kIntegers = Definition::For::Integers;
constexpr std::array kDefinitions{
    Definition{"add", add<Term::Plain>, kIntegers},
    Definition{"sub", add<Term::Negated>, kIntegers},
    Definition{"addc", [](Decoder& d) { return with_carry(d, Term::Plain, true); }},
    Definition{"subc", [](Decoder& d) { return with_carry(d, Term::Negated, true); }},
    Definition{"madc", [](Decoder& d) { return with_carry(d, product_half(d), true); }},
    Definition{"mul", multiply<false>, kIntegers},
    Definition{"mad", multiply<true>, kIntegers},
    Definition{"div", divide<false>, kIntegers},
    Definition{"rem", divide<true>},
    Definition{"min", extreme<false>, kIntegers},
    Definition{"max", extreme<true>, kIntegers},
    Definition{"abs", absolute, kIntegers},
    Definition{"neg", [](Decoder& d) { return wrapping<1>(d, d.type("s16 s32 s64"), std::negate{}); }, kIntegers},
    Definition{"dp4a", dp4a},
};

}  // namespace

Definitions integer_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
