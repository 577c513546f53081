// Logic, shifts, bit fields and moves.
#include <algorithm>

#include "backends/simulator/instructions/lanewise.h"
#include "backends/simulator/instructions/lists.h"

namespace tridiff::ptx {
namespace {

constexpr std::string_view kLogicTypes = "pred b16 b32 b64";

template <typename T>
constexpr Word kBitsOf = 8 * sizeof(T);

// The low `count` bits, for any count.
template <typename T>
constexpr T low_bits(Word count) {
  return count >= kBitsOf<T> ? static_cast<T>(-1) : static_cast<T>((T{1} << count) - 1);
}

template <typename Make>
Action by_width(Decoder& d, const Make& make) {
  return d.type("b32 b64").bits() == 64 ? make(Bits{}) : make(Word{});
}

Action shift_left(Decoder& d) {
  constexpr auto kShift = []<typename T>(T a, Word count) { return count >= kBitsOf<T> ? 0 : a << count; };
  return d.type("b16 b32 b64").bits() == 64 ? lanewise<Bits, Word>(d, kShift) : lanewise<Word, Word>(d, kShift);
}

Action shift_right(Decoder& d) {
  return by_type(d.type("b16 b32 b64 s16 s32 s64 u16 u32 u64"), [&]<typename T>(T) {
    return lanewise<T, Word>(d, [](T a, Word count) {
      return count >= kBitsOf<T> && std::is_unsigned_v<T> ? 0 : a >> std::min(count, kBitsOf<T> - 1);
    });
  });
}

Action funnel_shift(Decoder& d) {
  const int direction = d.choose("l r");
  const int mode = d.choose("wrap clamp");
  d.type("b32");
  d.require(direction >= 0 && mode >= 0);
  const Compute compute = loop_of<Word, Word, Word, Word>([](Word low, Word high, Word count, Word form) {
    count = (form & 1) != 0 ? std::min(count, 32U) : count & 31;
    return static_cast<Word>((Bits{high} << 32 | low) >> ((form & 2) != 0 ? count : 32 - count));
  });
  const Register result = d.result(32);
  return lanewise(compute, result,
                  {d.source(32), d.source(32), d.source(32), d.constant(static_cast<Word>(2 * direction + mode))});
}

Action lop3(Decoder& d) {
  d.type("b32");
  return lanewise<Word, Word, Word, Word>(d, [](Word a, Word b, Word c, Word table) {
    const auto pick = [](Word by, Word one, Word zero) { return (by & one) | (~by & zero); };
    const auto by_c = [&](int at) { return pick(c, 0 - ((table >> (at + 1)) & 1), 0 - ((table >> at) & 1)); };
    return pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)));
  });
}

Action permute(Decoder& d) {
  d.type("b32");
  return lanewise<Word, Word, Word>(d, [](Word a, Word b, Word selectors) {
    const auto byte = [&](int at) {
      const Word selector = selectors >> (4 * at);
      const Word value = (((selector & 4) != 0 ? b : a) >> (8 * (selector & 3))) & 0xFF;
      return ((selector & 8) != 0 ? (value >> 7) * 0xFF : value) << (8 * at);
    };
    return byte(0) | byte(1) | byte(2) | byte(3);
  });
}

Action extract(Decoder& d) {
  return by_type(d.type("s32 s64 u32 u64"), [&]<typename T>(T) {
    using Plain = std::conditional_t<sizeof(T) == 8, Bits, Word>;
    return lanewise<Plain, Word, Word>(d, [](Plain a, Word start, Word size) {
      constexpr Word kTop = kBitsOf<Plain> - 1;
      start &= 0xFF;
      size &= 0xFF;
      const auto field = low_bits<Plain>(start > kTop ? 0 : std::min(size, kTop + 1 - start));
      const bool is_negative = std::is_signed_v<T> && size != 0 && ((a >> std::min(start + size - 1, kTop)) & 1) != 0;
      return ((a >> (start & kTop)) & field) | (is_negative ? ~field : 0);
    });
  });
}

Action insert(Decoder& d) {
  return by_width(d, [&]<typename T>(T) {
    return lanewise<T, T, Word, Word>(d, [](T a, T b, Word start, Word size) {
      start &= 0xFF;
      if (start >= kBitsOf<T>) return b;
      const T field = low_bits<T>(size & 0xFF) << start;
      return (b & ~field) | ((a << start) & field);
    });
  });
}

Action find_bit(Decoder& d) {
  const bool gives_shift = d.take("shiftamt");
  return by_type(d.type("s32 s64 u32 u64"), [&]<typename T>(T) {
    constexpr auto kFind = [](T a) {
      const auto bits = static_cast<std::make_unsigned_t<T>>(std::cmp_less(a, 0) ? ~a : a);
      return static_cast<Word>(std::bit_width(bits)) - 1;
    };
    if (!gives_shift) return lanewise<T>(d, kFind);
    return lanewise<T>(d, [](T a) {
      const Word place = decltype(kFind){}(a);
      return place == ~0U ? place : kBitsOf<T> - 1 - place;
    });
  });
}

Action reverse(Decoder& d) {
  return by_width(d, [&]<typename T>(T) {
    return lanewise<T>(d, [](T a) {
      T reversed = 0;
      for (Word i = 0; i < kBitsOf<T>; ++i) reversed |= ((a >> i) & 1) << (kBitsOf<T> - 1 - i);
      return reversed;
    });
  });
}

Action select(Decoder& d) {
  constexpr auto kSelect = [](auto a, auto b, bool condition) { return condition ? a : b; };
  const Word bits = d.type().bits();
  d.only_moves();
  const Register result = d.result(bits);
  return lanewise(bits == 64 ? loop_of<Bits, Bits, bool>(kSelect) : loop_of<Word, Word, bool>(kSelect), result,
                  {d.source(bits), d.source(bits), d.source(1)});
}

// Either side may be a vector of parts, the lowest first.
Action move(Decoder& d) {
  const Word bits = d.type().bits();
  d.only_moves();
  const Operand& to = d.operand();
  const Operand& from = d.operand();
  const auto parts = static_cast<Word>(std::max<std::size_t>({to.items.size(), from.items.size(), 1}));
  const Word size = bits / parts;
  d.require(std::has_single_bit(parts) && (parts == 1 || size >= 8));
  if (to.items.size() > 1) {
    const Register whole = d.source(from, bits);
    return [size, whole, results = d.results(to, size, parts)](Warp& warp) {
      const Rows values{warp.rows(whole)[0], warp.rows(whole)[1]};
      for (Word i = 0; i < results.size(); ++i) {
        Row part;
        for (Word lane = 0; lane < kLanes; ++lane) part[lane] = values[i * size / 32][lane] >> (i * size % 32);
        warp.write({results[i].row}, &part);
      }
    };
  }
  const std::vector<Register> sources = d.sources(from, size, parts);
  const Register result{d.results(to, bits, 1)[0].row, bits == 64 ? 2U : 1U};
  if (parts == 1) return [result, source = sources[0]](Warp& warp) { warp.write(result, warp.rows(source)); };
  return [size, result, sources](Warp& warp) {
    Rows whole{};
    const Word mask = low_bits<Word>(size);
    for (Word i = 0; i < sources.size(); ++i) {
      const Row& part = *warp.rows(sources[i]);
      for (Word lane = 0; lane < kLanes; ++lane) whole[i * size / 32][lane] |= (part[lane] & mask) << (i * size % 32);
    }
    warp.write(result, whole.data());
  };
}

constexpr std::array kDefinitions{
    Definition{"and", [](Decoder& d) { return wrapping<2>(d, d.type(kLogicTypes), std::bit_and{}); }},
    Definition{"or", [](Decoder& d) { return wrapping<2>(d, d.type(kLogicTypes), std::bit_or{}); }},
    Definition{"xor", [](Decoder& d) { return wrapping<2>(d, d.type(kLogicTypes), std::bit_xor{}); }},
    Definition{"not", [](Decoder& d) { return wrapping<1>(d, d.type(kLogicTypes), std::bit_not{}); }},
    Definition{"lop3", lop3},
    Definition{"shl", shift_left},
    Definition{"shr", shift_right},
    Definition{"shf", funnel_shift},
    Definition{"prmt", permute},
    Definition{"bfe", extract},
    Definition{"bfi", insert},
    Definition{"bfind", find_bit},
    Definition{"brev", reverse},
    Definition{"popc",
               [](Decoder& d) {
                 return by_width(d,
                                 [&]<typename T>(T) { return lanewise<T>(d, [](T a) { return std::popcount(a); }); });
               }},
    Definition{"clz",
               [](Decoder& d) {
                 return by_width(
                     d, [&]<typename T>(T) { return lanewise<T>(d, [](T a) { return std::countl_zero(a); }); });
               }},
    Definition{"selp", select},
    Definition{"mov", move},
};

}  // namespace

Definitions bit_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
